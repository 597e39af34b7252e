"""Guha et al. (2020): Tables 2 to 17, and the CSS10 model tested on VoxForge.

Tables 18 and 19 quote earlier systems, and are not rerun.
"""

from functools import partial
from typing import NamedTuple

import pandas as pd

from reproduce.corpora import LANGUAGE_SETS, Config, build_common_voice_config
from reproduce.study import IS_SAMPLE_RUN, Study, load_published_results, summarise_variants
from slidcli.report import plots
from slidcli.report.page import Plot
from slidcli.report.tables import Table
from slidcli.scoring.rank_tests import run_friedman_test


class PaperCorpus(NamedTuple):
    """One of the paper's corpora.

    Attributes:
        config_name: The stem of its file in configs/.
        language_set: The key in `LANGUAGE_SETS` of its substitute in a sample run.
        first_table_number: The number of the first of its four tables in the paper.
        tree_count: The size of the paper's random forest for this corpus.
    """

    config_name: str
    language_set: str
    first_table_number: int
    tree_count: int


CORPORA = {
    "CSS10": PaperCorpus("css10", "css10", first_table_number=3, tree_count=100),
    "VoxForge": PaperCorpus("voxforge", "europe6", first_table_number=7, tree_count=50),
    "Indic TTS": PaperCorpus("indic_tts", "indic5", first_table_number=11, tree_count=100),
}
BUDGET_DIVISOR = 5 if IS_SAMPLE_RUN else 1
SAMPLE_REDUCTIONS = [
    "Common Voice clips in each corpus's languages (five of the Indian languages), split by "
    "speaker",
    f"each budget is divided by {BUDGET_DIVISOR}",
]

# The number of fitness evaluations that the paper's population sizes and iteration counts imply.
BUDGET_BY_METHOD = {
    "hs_nmr": 1160,
    "bga": 470,
    "bnmr": 560,
    "bkha": 440,
    "abbsf": 1640,
    "rths": 305,
    **dict.fromkeys(["bpso", "bgsa", "bcs", "bdfa", "bffa", "bba", "bgwo", "bwo"], 520),
    **dict.fromkeys(["bmfo", "balo"], 420),
}
# These methods define their own binarisation, so the paper's transfer function does not apply.
SELF_BINARISING_METHODS = ("bga", "bpso", "bgsa", "bdfa", "bba", "rths")
HS_NMR_POPULATION_SIZE = 20
HS_NMR_EVALUATIONS_PER_GENERATION = 38

# Swept values by (classifier kind, option).
CLASSIFIER_SWEEPS = {
    ("rf", "trees"): [10, 25, 50, 100, 200],
    ("knn", "neighbours"): [1, 3, 5, 10, 20, 30],
    ("mlp", "hidden"): list(range(20, 201, 20)),
}
SEARCH_SWEEPS: dict[str, list] = {
    "population": [10, 20, 30, 40],
    "breeding_probability": [0.1, 0.3, 0.5, 0.7, 0.9],
    "transfer": ["s", "v"],
}
SWEPT_GENERATION_COUNTS = (10, 20, 30, 40)
# Where there are three values, they are for CSS10, Indic TTS and VoxForge.
PUBLISHED_BEST_VALUES = {
    "trees": "100, 100, 50",
    "neighbours": "10, 10, 5",
    "hidden": "100, 120, 80",
    "generations": "30",
    "population": "20",
    "breeding_probability": "0.5",
    "transfer": "s",
}


def build_base_settings(corpus_name: str) -> Config:
    """Return the settings of all steps on `corpus_name`, which are empty except in a sample run."""
    if not IS_SAMPLE_RUN:
        return {}
    return {
        "corpus": build_common_voice_config(LANGUAGE_SETS[CORPORA[corpus_name].language_set]),
        "split.by": "speaker",
        "select.budget": BUDGET_BY_METHOD["hs_nmr"] // BUDGET_DIVISOR,
    }


def compare_on_all_corpora(study: Study, step_name: str, settings: Config) -> pd.DataFrame:
    """Run a comparison with the paper's random forest, and return a row per corpus and variant."""
    summaries = []
    for corpus_name, corpus in CORPORA.items():
        forest_settings = {"classifiers": [{"kind": "rf", "trees": corpus.tree_count}]}
        result = study.run_comparison(
            f"{step_name} on {corpus_name}",
            corpus.config_name,
            build_base_settings(corpus_name) | settings | forest_settings,
        )
        summary = summarise_variants(result)
        summary.insert(0, "corpus", corpus_name)
        summaries.append(summary)
    return pd.concat(summaries, ignore_index=True)


def evaluate_classifiers(study: Study) -> None:
    """Add Tables 3 to 14: classifier accuracies, confusion matrices and per-language metrics."""
    published_accuracies = load_published_results("guha_classifiers").melt(
        id_vars=["corpus", "classifier"], var_name="selection", value_name="paper %"
    )
    for corpus_name, corpus in CORPORA.items():
        result = study.run_evaluation(
            f"classifiers on {corpus_name}", corpus.config_name, build_base_settings(corpus_name)
        )
        published_rows = published_accuracies[published_accuracies["corpus"] == corpus_name]
        accuracies = result.tables["headline"].merge(published_rows.drop(columns="corpus"))
        table_number = corpus.first_table_number
        titles_by_table_name = {
            "confusion_all": f"Table {table_number + 1}: RF confusion matrix, all features",
            "confusion": f"Table {table_number + 2}: RF confusion matrix, selected features",
            "per_label": f"Table {table_number + 3}: RF by language, selected features",
            "per_label_all": f"Table {table_number + 3}: RF by language, all features",
        }
        detail_tables = [
            Table(
                f"{corpus.config_name}_{table_name}",
                title,
                result.tables[table_name],
                result.protocol,
                is_collapsed=True,
            )
            for table_name, title in titles_by_table_name.items()
        ]
        study.add_section(
            corpus_name,
            Table(f"table{table_number:02d}", f"Table {table_number}: {corpus_name}", accuracies),
            *detail_tables,
        )


def compare_implementations(study: Study) -> None:
    """Compare HS-NMR as the paper's text defines it with HS-NMR as its authors implemented it."""
    variants = {
        "text": {},
        "code": {"select.method": {"kind": "hs_nmr", "follows": "code"}},
        "all": {"select.method": "all"},
    }
    settings = {"compare": {"variants": variants, "repeats": 3}}
    summary = compare_on_all_corpora(study, "text and code", settings)
    title = "HS-NMR as defined in the paper's text and in its authors' code"
    note = "Random forest, mean of three searches. Both variants use k-NN fitness with k = 30."
    study.add_section("Text and code", Table("text_and_code", title, summary, note))


def build_sweep_variants() -> dict[str, Config]:
    """Return the settings of each variant, by a name of the form "<option>=<value>"."""
    variants: dict[str, Config] = {}
    for (kind, option), values in CLASSIFIER_SWEEPS.items():
        for value in values:
            classifier = {"kind": kind, option: value}
            variants[f"{option}={value}"] = {"classifiers": [classifier], "select.method": "all"}
    for option, values in SEARCH_SWEEPS.items():
        for value in values:
            variants[f"{option}={value}"] = {f"select.method.{option}": value}
    for generation_count in SWEPT_GENERATION_COUNTS:
        budget = HS_NMR_POPULATION_SIZE + HS_NMR_EVALUATIONS_PER_GENERATION * generation_count
        variants[f"generations={generation_count}"] = {"select.budget": budget // BUDGET_DIVISOR}
    return variants


def sweep_hyperparameters(study: Study) -> None:
    """Add Table 2 and Figs. 8 to 10: accuracy by the value of each hyperparameter."""
    settings = {
        "compare": {"variants": build_sweep_variants(), "repeats": 1},
        "evaluate.as_published": False,
    }
    summary = compare_on_all_corpora(study, "sweeps", settings)
    summary[["option", "value"]] = summary["variant"].str.split("=", expand=True)
    sweep_plots = []
    for option, option_rows in summary.groupby("option", sort=False):
        series = {
            corpus_name: (corpus_rows["value"], corpus_rows["accuracy %"])
            for corpus_name, corpus_rows in option_rows.groupby("corpus")
        }
        draw_function = partial(plots.draw_curves, series, option, "accuracy %", show_markers=True)
        sweep_plots.append(Plot(f"sweep_{option}", option, draw_function))

    best_indices = summary.groupby(["option", "corpus"], sort=False)["accuracy %"].idxmax()
    best_rows = summary.loc[best_indices]
    best_values = best_rows.pivot(index="option", columns="corpus", values="value").reset_index()
    best_values["paper"] = best_values["option"].map(PUBLISHED_BEST_VALUES)
    note = "These values are selected on the test clips, so the other tables use the paper's."
    table = Table("table02", "Table 2: best hyperparameter values", best_values, note)
    study.add_section("Sweeps (Figs. 8-10)", table, *sweep_plots)


def build_published_variants() -> dict[str, Config]:
    """Return each optimiser's settings with the paper's transfer function, weight and budget."""
    variants = {}
    for method, budget in BUDGET_BY_METHOD.items():
        is_self_binarising = method in SELF_BINARISING_METHODS
        variants[method] = {
            "select.method": method if is_self_binarising else {"kind": method, "transfer": "s"},
            "select.budget": budget // BUDGET_DIVISOR,
            "select.fitness.weight": 0.99 if method in ("bgwo", "bwo") else 0.9,
        }
    return variants


def compare_optimisers(study: Study) -> None:
    """Add Tables 16 and 17 and Fig. 11, with the paper's settings and with equal settings."""
    published_results = load_published_results("guha_rivals").set_axis(
        ["corpus", "variant", "paper %", "paper's columns", "paper's minutes"], axis=1
    )
    published_results["variant"] = published_results["variant"].str.lower().str.replace("-", "_")
    conditions: dict[str, tuple[str, Config]] = {
        "paper": (
            "with the paper's transfer function, weights and budgets",
            {"compare": {"variants": build_published_variants(), "repeats": 1}},
        ),
        "equal": ("with equal settings", {}),
    }
    for condition, (description, settings) in conditions.items():
        summary = compare_on_all_corpora(study, f"baselines {description}", settings)
        summary = summary.merge(published_results, how="left")
        summary = summary.astype({"paper's columns": "Int64", "paper's minutes": "Int64"})
        accuracies = summary.pivot(index="corpus", columns="variant", values="accuracy %")
        mean_ranks, rank_note = compute_mean_ranks(accuracies, published_results)
        series = dict(accuracies.iterrows())
        draw_function = partial(plots.draw_bars, list(accuracies), series, "accuracy %")
        study.add_section(
            f"Baselines {description}",
            Table(f"table16_{condition}", f"Table 16 {description}", summary),
            Table(f"table17_{condition}", f"Table 17 {description}", mean_ranks, rank_note),
            Plot(f"fig11_{condition}", "Fig. 11", draw_function),
            text="The baselines are reconstructions. Each run lists their parameters (Table 15). "
            "Tables 18 and 19 quote earlier systems, and are not rerun.",
        )


def compute_mean_ranks(
    accuracies: pd.DataFrame, published_results: pd.DataFrame
) -> tuple[pd.DataFrame, str]:
    """Run the Friedman test on the measured and on the published accuracies.

    Args:
        accuracies: The measured accuracies, with a row per corpus and a column per variant.
        published_results: A row per corpus and variant, with the accuracy in "paper %".

    Returns:
        A table of each variant's mean ranks, and a note with the test statistics.
    """
    accuracies_by_source = {
        "ours": accuracies,
        "paper": published_results.pivot(index="corpus", columns="variant", values="paper %"),
    }
    mean_ranks = {}
    sentences = []
    for source, table in accuracies_by_source.items():
        result = run_friedman_test(table.to_numpy())
        mean_ranks[f"mean rank, {source}"] = pd.Series(result.mean_ranks, table.columns)
        sentences.append(
            f"{source.capitalize()}: Friedman {result.chi_squared:.2f}, p = {result.p_value:.3f}; "
            f"Nemenyi's critical difference is {result.critical_difference:.1f}."
        )
    rank_table = pd.DataFrame(mean_ranks).sort_values("mean rank, ours").reset_index()
    return rank_table, " ".join(sentences)


def evaluate_across_corpora(study: Study) -> None:
    """Train on CSS10, and test on the VoxForge clips in the languages that both have."""
    test_settings = build_base_settings("VoxForge")
    if IS_SAMPLE_RUN:
        test_settings["corpus.part"] = "1/2"
    test_corpus = study.create_experiment("listing VoxForge", "voxforge", test_settings).extract()
    settings = build_base_settings("CSS10") | {
        "test": {"layout": "manifest", "path": test_corpus.manifest_file},
        "evaluate.as_published": False,
    }
    if IS_SAMPLE_RUN:
        # The two substitute corpora overlap, so exclude the test speakers from training.
        settings["corpus.where.speaker"] = {"not": sorted(set(test_corpus.manifest["speaker"]))}
    result = study.run_evaluation("CSS10 tested on VoxForge", "css10", settings)
    title = f"CSS10's models on VoxForge's shared languages (chance {result.chance:.0%})"
    table = Table("css10_on_voxforge", title, result.tables["headline"])
    study.add_section("Across corpora", table)


def main() -> None:
    study = Study("guha", "Guha et al. (2020): HS-NMR", SAMPLE_REDUCTIONS)
    study.run_steps(
        evaluate_classifiers,
        compare_implementations,
        sweep_hyperparameters,
        compare_optimisers,
        evaluate_across_corpora,
    )


if __name__ == "__main__":
    main()
