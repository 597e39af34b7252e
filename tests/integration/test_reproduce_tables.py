"""`make reproduce-tables`: the search for its data, its systems and the exhaustive optimum."""

from itertools import product

import numpy as np
import pytest

from reproduce import tables
from reproduce.optimum import measure_distances, summarise_distances
from slidcli.crossval.train_set import WHOLE_CLIPS
from tests.helpers import Project
from tests.miniatures import write_benchmark_tables


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    write_benchmark_tables(directory / "tables")
    return directory


@pytest.fixture(scope="module")
def config(data_directory):
    return {
        "runs": str(data_directory / "runs"),
        "corpus": {"layout": "table", "path": str(data_directory / "tables/uci/table6.csv")},
        "split": {"folds": 2},
        "select": {"budget": 20},
        "compare": {"vary": {"select.method": ["random", "anova", "all"]}, "repeats": 2},
        "compute": {"jobs": 1},
    }


@pytest.fixture(scope="module")
def distances(config):
    return measure_distances(config)


@pytest.mark.parametrize("subdirectory", ["", "tables"])
def test_tables_are_found_with_or_without_parent_directory(data_directory, subdirectory):
    paths = tables.find_tables(data_directory / subdirectory, "uci")
    assert [path.name for path in paths] == ["table5.csv", "table6.csv"]


def test_missing_data_exits_with_download_source(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "DATA_DIRECTORY", tmp_path)
    with pytest.raises(SystemExit, match=r"github\.com/jundongl/scikit-feature"):
        tables.main()


def test_experiment_covers_every_table(data_directory, tmp_path):
    experiment = tables.create_experiment(tables.find_tables(data_directory, "uci"), tmp_path)
    assert experiment.config["name"] == "table5"
    assert experiment.config["compare"]["also"] == [str(tmp_path / "table6.yaml")]


def test_optimum_is_the_lowest_fitness_of_all_masks(config, distances, tmp_path):
    with Project(tmp_path, **config).open_run() as run:
        plan = run.make_plan()
        options = run.config.select
    train_set = plan.fold_train_sets[plan.fold_protocol.name, WHOLE_CLIPS][0]
    problem = train_set.make_selection_problem(options.fitness.folds, None)
    masks = np.array(list(product([False, True], repeat=6)))[1:]
    expected_optimum = problem.build_fitness_function(options, 0)(masks).min()
    assert distances[distances["fold"] == 0]["optimum"].tolist() == [expected_optimum] * 6


def test_no_selection_beats_the_optimum(distances):
    assert (distances[["best found", "returned"]] >= 0).all(axis=None)


def test_all_features_is_farthest_from_the_optimum(distances):
    assert summarise_distances(distances)["system"].iloc[-1] == "all"


def test_wide_table_has_no_distances(config, data_directory):
    corpus = {"layout": "table", "path": str(data_directory / "tables/wide/wide.mat")}
    assert measure_distances(config | {"corpus": corpus}).empty
