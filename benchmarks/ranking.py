"""Rank the published searches and the filters at an equal budget, on eight disjoint corpora."""

from pathlib import Path

from benchmarks.commands import write_config
from benchmarks.experiments import (
    LAST_LAYER_OPTIONS,
    UNPROCESSED_AUDIO_CONFIG,
    WHISPER_TINY_FEATURES,
)
from benchmarks.harness import print_table
from reproduce.corpora import (
    LANGUAGE_SETS,
    REPOSITORY_ROOT,
    Config,
    build_common_voice_config,
    build_manifest_config,
)
from slidcli import CompareResult, Experiment
from slidcli.selection.options import SELECTION_METHODS

WHISPER_FEATURES = (
    WHISPER_TINY_FEATURES | LAST_LAYER_OPTIONS | {"precision": "float32", "keep_silence": True}
)
WHISPER_LANGUAGE_SETS = {
    **{name: LANGUAGE_SETS[name] for name in ("europe6", "indic5", "unseen6")},
    "other6": ["el", "fi", "hu", "ja", "nl", "zh-CN"],
}
# Without feature groups, multiple durations or select.keep, these equal other methods.
EXCLUDED_METHODS = ("dnfs", "length_free", "random_subset")
# selection_accuracy.py measures the default search, which includes the nca ranking.
EXCLUDED_METHODS += ("seeded_hs", "nca")
SUMMARY_HEADER_BY_COLUMN = {
    "system": "Method",
    "balanced %": "Balanced accuracy %",
    "rank": "Rank by score",
    "rank by fitness": "Rank by fitness",
    "selected %": "Selected features %",
}


def build_corpus_configs() -> dict[str, Config]:
    """Return the config of each corpus, by name."""
    demo_manifest_path = REPOSITORY_ROOT / "data/demo/manifest.csv"
    configs: dict[str, Config] = {
        "words": {"corpus": build_manifest_config("arabic_words")},
        "digits": {"corpus": build_manifest_config("spoken_digits")},
        # This corpus has one speaker, so split it by sentence.
        "phones": {
            "corpus": build_manifest_config("arctic_phones") | {"per_label": 25},
            "features": ["phoneme_frames"],
            "split": {"by": "recording", "folds": 3},
        },
        "demo": {"corpus": {"layout": "manifest", "path": str(demo_manifest_path)}},
    }
    for name, labels in WHISPER_LANGUAGE_SETS.items():
        configs[name] = {
            "corpus": build_common_voice_config(labels),
            "features": [WHISPER_FEATURES],
            **UNPROCESSED_AUDIO_CONFIG,
        }
    return {name: {"split": {"folds": 3}} | config for name, config in configs.items()}


def write_comparison_config() -> Path:
    """Write all configs, and return the path of the first, which lists the rest in compare.also."""
    configs = build_corpus_configs()
    main_name, *other_names = configs
    variants = {
        method: {"select.method": method}
        for method in SELECTION_METHODS.entries
        if method not in EXCLUDED_METHODS
    }
    variants["hs_nmr from stepwise"] = {"select.method": "hs_nmr", "select.start": "stepwise"}
    variants["forest"] = {"select.method": {"kind": "forest", "bins": None}}
    other_paths = [str(write_config(name, configs[name])) for name in other_names]
    comparison_config = {
        "select": {"budget": 600},
        "compare": {"variants": variants, "repeats": 1, "also": other_paths},
    }
    return write_config(main_name, configs[main_name] | comparison_config)


def print_summary(result: CompareResult) -> None:
    summary = result.tables["summary"][list(SUMMARY_HEADER_BY_COLUMN)]
    rows = (
        [system_name.replace("*", "\\*"), *(f"{value:.1f}" for value in values)]
        for system_name, *values in summary.to_numpy()
    )
    print_table(list(SUMMARY_HEADER_BY_COLUMN.values()), rows)
    print("", result.verdict, result.tables["rank_tests"], result.report, sep="\n\n")


def print_whisper_summary(result: CompareResult) -> None:
    """Print the accuracy, mask size and search time of three methods on the Whisper corpora."""
    score_columns = [f"{name} %" for name in WHISPER_LANGUAGE_SETS]
    scores = result.tables["by_corpus"].set_index("system")[score_columns]
    whisper_folds = result.table[result.table["corpus"].isin(WHISPER_LANGUAGE_SETS)]
    rows = []
    for method in ("all", "hs_nmr", "stepwise"):
        method_scores = scores[scores.index.str.rstrip(" *") == method]
        method_folds = whisper_folds[whisper_folds["variant"] == method]
        rows.append(
            [
                method,
                f"{method_scores.mean(axis=None):.1f}",
                f"{method_folds['selected'].mean():.0f}",
                str(method_folds["selected"].max()),
                f"{method_folds['search_seconds'].mean():.2f}",
            ]
        )
    header = [
        "On the Whisper corpora",
        "Balanced accuracy %",
        "Features, mean",
        "Features, maximum",
        "CPU s per fold",
    ]
    print_table(header, rows)


def main() -> None:
    result = Experiment(write_comparison_config()).compare()
    print_summary(result)
    print_whisper_summary(result)


if __name__ == "__main__":
    main()
