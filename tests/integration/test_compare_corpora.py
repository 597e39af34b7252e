"""`slid compare` on the additional corpora of `compare.also`."""

import json

import pytest

from tests.helpers import (
    create_table_project,
    invoke_cli,
    make_synthetic_table,
    read_csv,
    read_report_table,
    write_table,
)

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

TWO_CORPUS_OPTIONS = {
    "vary": {"select.method": ["hs", "anova"]},
    "repeats": 1,
    "also": ["second.yaml"],
}


def add_corpus(project, name, seed, **config):
    """Write a synthetic table to `name`.csv, and a config for it to `name`.yaml."""
    write_table(project, make_synthetic_table(seed=seed), f"{name}.csv")
    config["corpus"] = {"layout": "table", "path": f"{name}.csv"}
    (project.directory / f"{name}.yaml").write_text(json.dumps(config))


@pytest.fixture(scope="module")
def two_corpus_project(tmp_path_factory):
    project = create_table_project(tmp_path_factory.mktemp("table"))
    add_corpus(project, "second", seed=1, split={"folds": 2})
    return project


@pytest.fixture(scope="module")
def cold_cache_stderr(two_corpus_project):
    arguments = two_corpus_project.build_arguments("compare", compare=TWO_CORPUS_OPTIONS)
    return invoke_cli(*arguments).stderr


@pytest.fixture(scope="module")
def two_corpus_result(two_corpus_project, cold_cache_stderr):
    """The JSON result. It depends on `cold_cache_stderr`, which must run on an empty cache."""
    return two_corpus_project.run_command("compare", compare=TWO_CORPUS_OPTIONS)


@pytest.fixture(scope="module")
def three_corpus_result(tmp_path_factory):
    project = create_table_project(tmp_path_factory.mktemp("table"))
    add_corpus(project, "second", seed=1)
    add_corpus(project, "third", seed=2)
    variants = {
        "all_features": {"select.method": "all"},
        "random_feature": {"select.method": "random_subset", "select.keep": 1},
    }
    compare = {"variants": variants, "also": ["second.yaml", "third.yaml"]}
    return project.run_command("compare", compare=compare)


def test_insufficient_corpus_count_logs_warning(cold_cache_stderr):
    assert "Too few corpora" in cold_cache_stderr


def test_uncached_searches_log_time_estimate(cold_cache_stderr):
    assert "Estimate: about" in cold_cache_stderr


def test_each_corpus_uses_its_configured_fold_count(two_corpus_result):
    row_counts = read_csv(two_corpus_result["table"])["corpus"].value_counts().to_dict()
    assert row_counts == {"config": 6, "second": 4}


def test_report_has_one_column_per_corpus(two_corpus_result):
    columns = list(read_report_table(two_corpus_result, "by_corpus"))
    assert columns == ["system", "config %", "second %"]


def test_large_difference_on_three_corpora_is_significant(three_corpus_result):
    assert three_corpus_result["separated"] == [["all_features", "random_feature"]]


def test_conclusion_is_limited_to_evaluated_corpora(three_corpus_result):
    assert "better than every other system on these corpora" in three_corpus_result["verdict"]


def test_rank_test_on_three_corpora_is_not_significant(three_corpus_result):
    assert "does not rank significantly higher" in three_corpus_result["verdict"]
