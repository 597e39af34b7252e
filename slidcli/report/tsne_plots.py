"""t-SNE plots of the label sets in `evaluate.tsne`."""

from functools import partial

import numpy as np

from slidcli.models.inputs import ModelInputs, Scaler
from slidcli.report import plots
from slidcli.report.page import Plot, Section
from slidcli.store.files import make_unique_stems

MAX_CLIPS_PER_LABEL = 400
MAX_PERPLEXITY = 30


def build_sections(
    inputs: ModelInputs, labels: np.ndarray, label_sets: list[list[str]]
) -> list[Section]:
    """Build a t-SNE plot for each of `label_sets`. `labels` has the label of each input row."""
    label_sets_by_title = {", ".join(label_set): label_set for label_set in label_sets}
    items = []
    for title, stem in make_unique_stems(label_sets_by_title).items():
        from sklearn.manifold import TSNE

        rng = np.random.default_rng(0)
        label_set = label_sets_by_title[title]
        shuffled_indices = [rng.permutation(np.flatnonzero(labels == name)) for name in label_set]
        row_indices = np.concatenate(
            [indices[:MAX_CLIPS_PER_LABEL] for indices in shuffled_indices]
        )
        _, features = Scaler.fit_transform(inputs.select_rows(row_indices))
        tsne = TSNE(
            perplexity=min(MAX_PERPLEXITY, (len(row_indices) - 1) / 3),
            init="pca" if min(features.shape) > 1 else "random",
            random_state=0,
        )
        points = tsne.fit_transform(features)
        series = {name: tuple(points[labels[row_indices] == name].T) for name in label_set}
        items.append(Plot(f"tsne_{stem}", title, partial(plots.draw_scatter, series)))
    return [Section("t-SNE", items, "All features, standardised.")] if items else []
