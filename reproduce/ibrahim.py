"""Ibrahim et al. (2020): Tables 3 to 7, and the figures of features, confusions and groups."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reproduce.corpora import REPOSITORY_ROOT, Config, build_manifest_config
from reproduce.study import IS_SAMPLE_RUN, Study, load_published_results, summarise_variants
from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd
from slidcli.audio.preprocessing import normalise_rms
from slidcli.features.phoneme_frames import compute_unscaled_features
from slidcli.report import plots
from slidcli.report.page import Plot
from slidcli.report.tables import Table

ATTRIBUTE_DIRECTORY = REPOSITORY_ROOT / "data/attributes"
SAMPLE_ATTRIBUTES = ["vowel", "voiced", "fricative", "nasal", "front"]
FEATURE_COUNT = 4096
TARGET_PLOTTED_CLIPS = 200
MLP_CONFIG = {"kind": "mlp", "hidden": [100, 100], "early_stopping": True, "patience": 5}
METRIC_COLUMNS = ["protocol", "classifier", "selection", "accuracy %", "auc", "g_mean", "f1"]
SAMPLE_REDUCTIONS = [
    "the English phones of one CMU ARCTIC speaker, with 30% of the sentences held out",
    "LDA fitness, with a budget of 56",
    f"five attributes ({', '.join(SAMPLE_ATTRIBUTES)}), which cannot distinguish 40 phones",
]


def build_base_settings() -> Config:
    """Return the settings that all steps share, which are empty except in a sample run."""
    if not IS_SAMPLE_RUN:
        return {}
    return {
        "corpus": build_manifest_config("arctic_phones"),
        "split": {"by": "recording", "test_size": 0.3},
        "select.fitness.classifier": "lda",
        "select.budget": 56,
        "evaluate.tsne": [["s", "z"], ["hh", "s"]],
    }


def draw_box_plots(values_by_family: dict[str, np.ndarray], figure: Any) -> None:
    """Draw a box plot for each feature family on separate axes of the Matplotlib `figure`."""
    subplots = figure.subplots(1, len(values_by_family))
    for axes, (family, values) in zip(subplots, values_by_family.items()):
        axes.boxplot(values, showfliers=False, tick_labels=[family], widths=0.5)


def add_feature_section(study: Study, features_path: Path) -> None:
    """Add Figs. 2 to 9: feature distributions before and after scaling, and one feature vector."""
    with np.load(features_path) as arrays:
        row_stride = max(1, len(arrays["label"]) // TARGET_PLOTTED_CLIPS)
        X = arrays["X"][::row_stride]
        feature_families = arrays["column_family"]
        first_label = arrays["label"][0]
        span_fields = [arrays[name][::row_stride].tolist() for name in ("path", "start", "end")]
    clip_features = []
    for path, start, end in zip(*span_fields):
        samples = next(FrontEnd().segment_audio(decode_audio(path, start, end))).samples
        clip_features.append(compute_unscaled_features(normalise_rms(samples - samples.mean())))

    unscaled_values = {}
    scaled_values = {}
    example_series = {}
    for family in clip_features[0]:
        is_in_family = feature_families == family
        family_values = [features[family].ravel() for features in clip_features]
        unscaled_values[family] = np.concatenate(family_values)
        scaled_values[family] = X[:, is_in_family].ravel()
        example_series[family] = (np.flatnonzero(is_in_family), X[0, is_in_family])
    draw_example = partial(plots.draw_curves, example_series, "feature index", "value")
    study.add_section(
        "Features (Figs. 2-9)",
        Plot("before_scaling", "Before scaling", partial(draw_box_plots, unscaled_values)),
        Plot("after_scaling", "After scaling", partial(draw_box_plots, scaled_values)),
        Plot("example", f"One feature vector of {first_label}", draw_example),
    )


def evaluate_phonemes(study: Study) -> None:
    """Add the feature figures, Tables 3 to 5, and Figs. 13 and 14."""
    settings = build_base_settings() | {"classifiers": [MLP_CONFIG]}
    experiment = study.create_experiment("features", "ibrahim", settings)
    add_feature_section(study, experiment.extract().features)
    tsne_label_pairs = experiment.config["evaluate"]["tsne"]

    result = study.run_evaluation("phonemes", "ibrahim", settings)
    comparison_settings = settings | {"evaluate.as_published": False}
    comparison = study.run_comparison("GA variants", "ibrahim", comparison_settings)
    assert result.accuracy_all_features is not None
    baseline_row = {
        "variant": "all features",
        "accuracy %": 100 * result.accuracy_all_features,
        "columns": FEATURE_COUNT,
    }
    variants = pd.concat([pd.DataFrame([baseline_row]), summarise_variants(comparison)])
    variants = variants.merge(load_published_results("ibrahim"))
    metrics = result.tables["metrics"][METRIC_COLUMNS]
    study.add_section(
        "Phonemes",
        Table("table3_5", "Tables 3 and 5: all features and GA-selected features", metrics),
        Table("table4", "Table 4: GA variants", variants, result.protocol),
        text="Figs. 13 and 14, the confusion matrix and t-SNE plots, are in figures/.",
    )
    confusable_figure, separable_figure = (f"tsne_{'_'.join(pair)}" for pair in tsne_label_pairs)
    figure_names = {"confusion": "fig13", confusable_figure: "fig14a", separable_figure: "fig14b"}
    study.copy_figures(result, figure_names)


def evaluate_attributes(study: Study) -> None:
    """Add Tables 6 and 7, and Figs. 15 to 17."""
    classifier: Config = {"kind": "attributes", "classifier": MLP_CONFIG}
    if IS_SAMPLE_RUN:
        classifier["table"] = str(ATTRIBUTE_DIRECTORY / "english_arpabet.csv")
        classifier["only"] = SAMPLE_ATTRIBUTES
    else:
        classifier["table"] = str(ATTRIBUTE_DIRECTORY / "arabic_dpf.csv")
    settings = build_base_settings() | {"classifiers": [classifier], "evaluate.tsne": []}
    result = study.run_evaluation("attributes", "ibrahim", settings)

    # The last two rows are averages.
    label_metrics = result.tables["per_label"].iloc[:-2]
    series = {"": 100 * label_metrics["recall"]}
    draw_function = partial(plots.draw_bars, label_metrics["label"].tolist(), series, "accuracy %")
    note = "The paper's means over 30 attributes: accuracy 90%, AUC 0.85, G-mean 0.84, F 0.78."
    group_masks = result.tables["group_bits"]
    study.add_section(
        "Attributes",
        Table("table6", "Table 6: metrics by attribute", result.tables["attributes"], note),
        Table("table7", "Table 7: selected feature groups", group_masks, is_collapsed=True),
        Table("decoded", "Phonemes decoded from attributes", result.tables["headline"]),
        Plot("fig17", "Fig. 17: decoding accuracy by phoneme", draw_function),
        text="The attribute table is model-labelled. Figs. 15 and 16 are in figures/.",
    )
    study.copy_figures(result, {"groups": "fig15", "confusion": "fig16"})


def main() -> None:
    title = "Ibrahim et al. (2020): phonemes and their attributes"
    Study("ibrahim", title, SAMPLE_REDUCTIONS).run_steps(evaluate_phonemes, evaluate_attributes)


if __name__ == "__main__":
    main()
