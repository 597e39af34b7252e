"""The escaping of labels that contain HTML, LaTeX or spreadsheet syntax."""

import re
from pathlib import Path

import pytest

from tests.helpers import create_table_project, make_synthetic_table

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

LABELS = ["<b>", "=1+1", "a_b & $c$", "$\\frac{$", "_x"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    project = create_table_project(tmp_path_factory.mktemp("table"), make_synthetic_table(LABELS))
    return project.run_command("evaluate", evaluate__tsne=[LABELS])


@pytest.fixture(scope="module")
def report_html(result):
    return Path(result["report"]).read_text()


@pytest.fixture(scope="module")
def run_directory(result):
    return Path(result["run"])


def test_html_contains_no_unescaped_label(report_html):
    assert "<b>" not in report_html


def test_html_contains_escaped_label(report_html):
    assert "&lt;b&gt;" in report_html


def test_html_references_no_external_resource(report_html):
    assert not re.search(r'(src|href)="(?!data:|#)', report_html)


def test_csv_files_contain_no_formula(run_directory):
    paths = list(run_directory.rglob("*.csv"))
    assert paths
    for path in paths:
        assert not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE), path


@pytest.mark.parametrize(
    "escaped_label",
    [r"a\_b \& \$c\$", r"\textless{}b\textgreater{}"],
    ids=["special_characters", "angle_brackets"],
)
def test_latex_table_contains_escaped_label(run_directory, escaped_label):
    assert escaped_label in (run_directory / "tables" / "per_label.tex").read_text()


def test_figure_renders_with_invalid_mathtext_label(run_directory):
    assert (run_directory / "figures" / "confusion.pdf").read_bytes().startswith(b"%PDF")
