"""Bachate et al. (2022): Tables 2 to 8, Fig. 2, and the demo of Figs. 3 and 4."""

from functools import partial

import pandas as pd

from reproduce.corpora import Config, build_manifest_config
from reproduce.study import IS_SAMPLE_RUN, Study, find_leaky_rows, load_published_results
from slidcli import EvaluateResult, load_model
from slidcli.report import plots
from slidcli.report.page import Plot
from slidcli.report.prediction_pages import write_prediction_page
from slidcli.report.tables import Table

PARTITION_COUNT = 2 if IS_SAMPLE_RUN else 6
MAX_DEMO_CLIPS = 20
TUNED_CLASSIFIERS = ("goa_rnn", "goa_gated", "exhaustive_rnn")
PLOTTED_METRICS = ["recall", "specificity", "fpr", "fnr", "mcc"]
METRIC_COLUMNS = ["protocol", "classifier", "accuracy %", "one-vs-rest accuracy %"]
METRIC_COLUMNS += PLOTTED_METRICS
SAMPLE_REDUCTIONS = [
    "Arabic Speech Commands (20 words, 30 speakers), in 2 partitions",
    "hidden sizes in steps of 10, so the exhaustive search has 6 candidates",
    "a tuning budget of 30",
]


def build_sample_settings() -> Config:
    settings: Config = {"corpus": build_manifest_config("arabic_words")}
    for name in TUNED_CLASSIFIERS:
        settings[f"classifiers.{name}.tune.space.hidden"] = list(range(5, 56, 10))
        settings[f"classifiers.{name}.tune.budget"] = 30
    return settings


def add_error_rate_section(study: Study, results: list[EvaluateResult]) -> None:
    """Add Table 2 and the tuned hidden sizes. `results` has one evaluation per partition."""
    error_rates = results[0].tables["metrics"][["protocol", "classifier"]].copy()
    tuning_tables = []
    for partition_number, result in enumerate(results, 1):
        error_rates[f"part {partition_number} %"] = result.tables["metrics"]["WER %"]
        tuning_tables.append(result.tables["tuning"].assign(part=partition_number))
    published_rates = load_published_results("bachate").rename(
        columns=lambda column: f"part {column} %" if column.isdigit() else column
    )
    all_rates = pd.concat([error_rates, published_rates.assign(protocol="paper")])
    study.add_section(
        "Word error rate",
        Table("table2", "Table 2: WER", all_rates),
        Table("sizes", "Tuned hidden sizes", pd.concat(tuning_tables).drop(columns="fold")),
    )


def add_partition_section(study: Study, partition_number: int, metrics: pd.DataFrame) -> None:
    """Add Fig. 2 and the metrics table (one of Tables 3 to 8) of one partition."""
    held_out_metrics = metrics[~find_leaky_rows(metrics)].set_index("classifier")[PLOTTED_METRICS]
    series = dict(held_out_metrics.iterrows())
    draw_function = partial(plots.draw_bars, PLOTTED_METRICS, series, "macro mean")
    table_number = partition_number + 2
    frame = metrics[METRIC_COLUMNS]
    study.add_section(
        f"Partition {partition_number}",
        Plot(f"fig2_{partition_number}", "Fig. 2", draw_function),
        Table(f"table{table_number}", f"Table {table_number}", frame, is_collapsed=True),
    )


def write_demo_page(study: Study, training_settings: Config, test_result: EvaluateResult) -> None:
    """Train the final models on `training_settings`, and show predictions for `test_result` clips.

    The two must be different partitions, because a final model is trained on its whole partition.
    """
    model_paths = study.create_experiment("models", "bachate", training_settings).train().models
    models = [load_model(path) for path in model_paths.values()]
    clip_paths = test_result.predictions.groupby("label").head(1)["path"].head(MAX_DEMO_CLIPS)
    predictions_by_file = {path: [[model.predict(path)] for model in models] for path in clip_paths}
    page_path = study.output_directory / "demo.html"
    write_prediction_page(
        page_path,
        [str(path) for path in model_paths.values()],
        predictions_by_file,
        is_timeline=False,
        label_names={},
        embed_audio=False,
    )
    study.add_section("Demo", text=f"{page_path} has audio players and each model's predictions.")


def evaluate_default_networks(study: Study) -> None:
    """Evaluate slid's untuned networks and LDA on the whole substitute corpus."""
    settings = {
        "corpus": build_manifest_config("arabic_words"),
        "split.folds": 3,
        "classifiers": ["cnn", {"kind": "lstm", "bidirectional": True}, "lda"],
        "evaluate.as_published": False,
    }
    result = study.run_evaluation("the whole corpus", "bachate", settings)
    table = Table("whole", "All speakers, three folds", result.tables["headline"])
    study.add_section("With slid's default networks", table)


def run_experiments(study: Study) -> None:
    base_settings = build_sample_settings() if IS_SAMPLE_RUN else {}
    partition_settings = [
        base_settings | {"corpus.part": f"{partition_number}/{PARTITION_COUNT}"}
        for partition_number in range(1, PARTITION_COUNT + 1)
    ]
    results = [
        study.run_evaluation(f"partition {partition_number}", "bachate", settings)
        for partition_number, settings in enumerate(partition_settings, 1)
    ]
    add_error_rate_section(study, results)
    for partition_number, result in enumerate(results, 1):
        add_partition_section(study, partition_number, result.tables["metrics"])
    write_demo_page(study, partition_settings[0], results[-1])
    if IS_SAMPLE_RUN:
        evaluate_default_networks(study)


def main() -> None:
    study = Study("bachate", "Bachate et al. (2022): isolated words", SAMPLE_REDUCTIONS)
    study.run_steps(run_experiments)


if __name__ == "__main__":
    main()
