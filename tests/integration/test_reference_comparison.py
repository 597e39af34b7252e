"""`compare` with a reference system: statistics, publication output, and a relocated rerun."""

import re
import shutil
from collections import defaultdict
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from slidcli import Experiment
from slidcli.report import plots
from tests.helpers import (
    Project,
    create_table_project,
    load_npz,
    make_synthetic_table,
    read_csv,
    read_report_table,
)
from tests.plugins import PLUGIN_KIND, write_plugin

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

REFERENCE_SYSTEM = "Window (count=1)"  # selects one of the four informative features
UNINFORMATIVE_SYSTEM = "Window (offset=10)"
CORPUS_FILE_NAMES = ("one.csv", "two.csv")


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """A comparison of three plugin variants and harmony search, on two corpora."""
    directory = tmp_path_factory.mktemp("comparison")
    for seed, file_name in enumerate(CORPUS_FILE_NAMES):
        rows = make_synthetic_table(row_count=480, seed=seed)
        rows.assign(speaker=rows.index % 120).to_csv(directory / file_name, index=False)
    (directory / "second set.yaml").write_text("corpus: {layout: table, path: two.csv}")
    write_plugin(directory)
    methods = [
        {"kind": PLUGIN_KIND, "count": 1},
        PLUGIN_KIND,
        {"kind": PLUGIN_KIND, "offset": 10},
        "hs",
    ]
    compare = {
        "vary": {"select.method": methods},
        "repeats": 2,
        "also": "second set.yaml",
        "reference": REFERENCE_SYSTEM,
    }
    project = Project(directory, corpus={"layout": "table", "path": "one.csv"}, compare=compare)
    colours_by_system = defaultdict(set)
    original_add_legend = plots._add_legend

    def record_colours(figure, handles, names):
        for handle, name in zip(handles, names):
            colours_by_system[name].add(handle.get_color())
        original_add_legend(figure, handles, names)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(plots, "_add_legend", record_colours)
        result = project.run_command("compare")
    return SimpleNamespace(
        project=project,
        result=result,
        output_directory=Path(result["report"]).parent,
        colours_by_system=dict(colours_by_system),
    )


@pytest.fixture(scope="module")
def reference_rows(comparison):
    return pd.DataFrame(comparison.result["reference"])


@pytest.fixture(scope="module")
def corpus_scores(comparison):
    return read_report_table(comparison.result, "by_corpus").set_index("system")


@pytest.fixture(scope="module")
def latex_rows(comparison):
    return (comparison.output_directory / "tables/by_corpus.tex").read_text().splitlines()[5:-2]


def test_ranking_is_independent_of_reference(comparison):
    assert comparison.result["winner"] != REFERENCE_SYSTEM


def test_every_row_uses_configured_reference(reference_rows):
    assert set(reference_rows["reference"]) == {REFERENCE_SYSTEM}


def test_each_baseline_has_one_outcome_per_corpus(reference_rows):
    outcomes = reference_rows.groupby("against")["outcome"].agg(list).to_dict()
    expected = {"Window": ["loss"] * 2, "hs": ["loss"] * 2, UNINFORMATIVE_SYSTEM: ["win"] * 2}
    assert outcomes == expected


def test_gap_field_equals_score_difference(reference_rows, corpus_scores):
    difference = reference_rows.set_index(["corpus", "against"])["gap"]["second set", "hs"]
    scores = corpus_scores["second set %"]
    assert 100 * difference == pytest.approx(scores[REFERENCE_SYSTEM] - scores["hs"])


def test_corpus_table_has_win_tie_loss_column(corpus_scores):
    assert corpus_scores["W-T-L"]["hs"] == "0\N{EN DASH}0\N{EN DASH}2"


def test_win_tie_loss_table_counts_outcomes(comparison):
    counts = read_report_table(comparison.result, "wins_ties_losses").set_index("against")
    assert counts.loc[UNINFORMATIVE_SYSTEM, ["wins", "ties", "losses"]].tolist() == [2, 0, 0]


def test_latex_scores_include_standard_deviation(latex_rows):
    cell_pattern = r"(\\textbf\{)?\d\d\.\d \$\\pm\$ \d+\.\d\}?"
    for row in latex_rows:
        assert re.match(rf".* & {cell_pattern} & {cell_pattern} & ", row)


def test_latex_table_has_one_row_per_system(latex_rows):
    assert len(latex_rows) == 5


def test_latex_table_ends_with_all_features_baseline(latex_rows):
    assert latex_rows[-1].startswith("(all features) & ")


def test_only_highest_latex_score_is_bold(latex_rows, corpus_scores):
    first_corpus_cells = [row.split(" & ")[1] for row in latex_rows]
    bold_indices = [index for index, cell in enumerate(first_corpus_cells) if "textbf" in cell]
    assert bold_indices == [corpus_scores["config %"].argmax()]


@pytest.mark.parametrize("figure_name", ["box_plot_second_set", "convergence_config", "pareto"])
def test_figure_file_is_written(comparison, figure_name):
    figure_paths = (comparison.output_directory / "figures").iterdir()
    assert figure_name in {path.stem for path in figure_paths}


def test_system_colour_is_constant_across_figures(comparison):
    assert len(comparison.colours_by_system["hs"]) == 1


def test_systems_have_distinct_colours(comparison):
    assert comparison.colours_by_system["hs"] != comparison.colours_by_system["Window"]


def test_report_header_states_provenance(comparison):
    header = Path(comparison.result["report"]).read_text().partition("<nav>")[0]
    assert re.search(rf"{date.today():%Y}-\d\d-\d\d.*two.csv, 480 clips.*30 features", header)


def test_masks_are_saved_per_repeat_per_fold(comparison):
    masks = load_npz(comparison.output_directory / "masks/second_set/hs.npz")["mask"]
    assert masks.shape == (2, 5, 30)


def test_clip_table_lists_every_fold(comparison):
    assert read_csv(comparison.output_directory / "clips/config.csv")["fold"].nunique() == 5


@pytest.fixture(scope="module")
def rerun(comparison, tmp_path_factory):
    """A rerun from a copy of the output directory, while the original project is absent."""
    root = tmp_path_factory.mktemp("rerun")
    project_directory = comparison.project.directory
    config_directory = shutil.copytree(comparison.output_directory, root / "copied output")
    (root / "data").mkdir()
    for file_name in CORPUS_FILE_NAMES:
        shutil.copy(project_directory / file_name, root / "data")
    backup_directory = project_directory.rename(root / "backup")
    try:
        settings = {"moved": {project_directory: root / "data"}, "compute.jobs": 1}
        result = Experiment(config_directory / "config.yaml", settings).compare()
        is_project_recreated = project_directory.exists()
    finally:
        backup_directory.rename(project_directory)
    return SimpleNamespace(
        result=result, config_directory=config_directory, is_project_recreated=is_project_recreated
    )


def test_rerun_does_not_recreate_original_directory(rerun):
    assert not rerun.is_project_recreated


def test_rerun_writes_below_its_config_directory(rerun):
    assert rerun.result.run.is_relative_to(rerun.config_directory)


@pytest.mark.parametrize("table_name", ["by_corpus", "reference"])
def test_rerun_reproduces_table(comparison, rerun, table_name):
    relative_path = f"tables/{table_name}.csv"
    expected = (comparison.output_directory / relative_path).read_text()
    assert (rerun.result.report.parent / relative_path).read_text() == expected


def test_rerun_reproduces_masks(comparison, rerun):
    relative_path = "masks/second_set/hs.npz"
    expected = load_npz(comparison.output_directory / relative_path)["mask"]
    assert_array_equal(load_npz(rerun.result.report.parent / relative_path)["mask"], expected)


@pytest.fixture(scope="module")
def reconstruction_comparison(tmp_path_factory):
    """A comparison with the reconstructed optimiser `bga`. Two classifiers share each search."""
    project = create_table_project(tmp_path_factory.mktemp("reconstruction"))
    compare = {"vary": {"select.method": ["hs", "bga"]}, "repeats": 1, "reference": "hs"}
    legends = []
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(
            plots, "_add_legend", lambda figure, handles, names: legends.append(names)
        )
        result = project.run_command("compare", compare=compare, classifiers=["lda", "nb"])
    return SimpleNamespace(result=result, legends=legends)


def test_corpus_table_marks_reconstructed_optimisers(reconstruction_comparison):
    system_names = read_report_table(reconstruction_comparison.result, "by_corpus")["system"]
    marked_names = sorted(name for name in system_names if name.endswith("*"))
    assert marked_names == ["bga, lda *", "bga, nb *"]


def test_reference_table_marks_reconstructed_optimisers(reconstruction_comparison):
    baseline_names = read_report_table(reconstruction_comparison.result, "reference")["against"]
    assert baseline_names.tolist().count("bga, lda *") == 1


def test_shared_search_is_plotted_once(reconstruction_comparison):
    assert reconstruction_comparison.legends[-1] == ["hs, lda", "bga, lda"]
