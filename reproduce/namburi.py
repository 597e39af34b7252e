"""Namburi and Satya Sai Ram (2022): Tables 2 and 3, and Figs. 3 to 6."""

from functools import partial

import pandas as pd

from reproduce.corpora import Config, build_manifest_config
from reproduce.study import IS_SAMPLE_RUN, Study, load_published_results
from slidcli import EvaluateResult
from slidcli.report import plots
from slidcli.report.page import Plot
from slidcli.report.tables import Table

TUNED_CLASSIFIERS = ("mbo", "ombo", "cmbo", "mmbo", "random", "grid")
METRIC_COLUMNS = [
    "protocol",
    "classifier",
    "accuracy %",
    "one-vs-rest accuracy %",
    "recall",
    "specificity",
]
SAMPLE_REDUCTIONS = [
    "the six speakers of the Free Spoken Digit Dataset, 40 clips each",
    "a tuning budget of 32",
]


def build_sample_corpus_config() -> Config:
    return build_manifest_config("spoken_digits") | {"target": "speaker"}


def build_confusion_plot(name: str, title: str, predictions: pd.DataFrame) -> Plot:
    """Plot the confusion matrix of the columns `label` and `predicted` of `predictions`."""
    labels = sorted({*predictions["label"], *predictions["predicted"]})
    counts = pd.crosstab(predictions["label"], predictions["predicted"])
    matrix = counts.reindex(index=labels, columns=labels, fill_value=0).to_numpy()
    draw_function = partial(
        plots.draw_heat_map, matrix / matrix.max(), matrix, labels, labels, ("true", "predicted")
    )
    return Plot(name, title, draw_function)


def build_architecture_table(result: EvaluateResult) -> pd.DataFrame:
    """Join each classifier's accuracy with its tuned architecture and the published result."""
    tuning = result.tables["tuning"]
    tuning = tuning.assign(classifier=tuning["system"].str.split(",").str[0])
    accuracies = result.tables["headline"].drop(columns=["selection", "columns", "balanced %"])
    return (
        accuracies.merge(tuning[["classifier", "hyperparameters", "distinct"]], how="left")
        .merge(load_published_results("namburi"), how="left")
        .astype({"distinct": "Int64"})
    )


def evaluate_architectures(study: Study) -> None:
    """Add Tables 2 and 3, and Figs. 3 to 6."""
    settings: Config = {}
    if IS_SAMPLE_RUN:
        settings["corpus"] = build_sample_corpus_config() | {"per_label": 40}
        settings |= {f"classifiers.{name}.tune.budget": 32 for name in TUNED_CLASSIFIERS}
    result = study.run_evaluation("architectures", "namburi", settings)

    architectures = build_architecture_table(result)
    classifier_names = architectures["classifier"].tolist()
    # The second column is the accuracy under the main protocol, whose title is its header.
    series = {"": architectures.iloc[:, 1]}
    metrics = result.tables["metrics"][METRIC_COLUMNS]
    mbo_path = result.run / "predictions/main-mbo-all.csv"
    mbo_predictions = pd.read_csv(mbo_path, dtype=str, keep_default_na=False)
    study.add_section(
        "Architectures",
        Table("table2", "Table 2: tuned architectures", architectures),
        Table("table3", "Table 3: metrics averaged over speakers", metrics, is_collapsed=True),
        Plot("fig3", "Fig. 3", partial(plots.draw_bars, classifier_names, series, "accuracy %")),
        build_confusion_plot("confusion_mbo", "Fig. 5: MBO", mbo_predictions),
        build_confusion_plot("confusion_mmbo", "Fig. 6: MMBO", result.predictions),
        text="Fig. 4, the convergence plot, is figures/fig4.pdf.",
    )
    study.copy_figures(result, {"tuning": "fig4"})


def evaluate_untuned_classifiers(study: Study) -> None:
    """Evaluate the default network and LDA on the whole substitute corpus."""
    settings = {
        "corpus": build_sample_corpus_config(),
        "split.folds": 5,
        "classifiers": ["lm_network", "lda"],
        "evaluate.as_published": False,
    }
    result = study.run_evaluation("the whole corpus", "namburi", settings)
    study.add_section("Untuned", Table("whole", "All clips, five folds", result.tables["headline"]))


def main() -> None:
    steps = [evaluate_architectures]
    if IS_SAMPLE_RUN:
        steps.append(evaluate_untuned_classifiers)
    title = "Namburi and Satya Sai Ram (2022): speaker identification"
    Study("namburi", title, SAMPLE_REDUCTIONS).run_steps(*steps)


if __name__ == "__main__":
    main()
