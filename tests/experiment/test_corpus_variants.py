"""A comparison whose variants override the `corpus` section."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import create_table_project

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def compare_result(tmp_path_factory):
    project = create_table_project(tmp_path_factory.mktemp("corpus_variants"))
    shutil.copy(project.directory / "table.csv", project.directory / "other.csv")
    corpora = [{"layout": "table", "path": name} for name in ("table.csv", "other.csv")]
    return project.run_command("compare", compare={"vary": {"corpus": corpora}, "repeats": 1})


def test_corpus_column_keeps_config_name(compare_result):
    assert set(pd.read_csv(compare_result["table"])["corpus"]) == {"config"}


def test_corpus_override_has_separate_column(compare_result):
    assert pd.read_csv(compare_result["table"])["corpus_override"].nunique() == 2


def test_corpus_sweep_figure_is_written(compare_result):
    assert (Path(compare_result["report"]).parent / "figures/sweep_corpus.pdf").exists()
