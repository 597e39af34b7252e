"""Speaker and recording ids that differ only in Unicode form, case or whitespace are equal."""

import pytest

from tests.helpers import create_table_project, make_synthetic_table, read_csv, write_table

EQUIVALENT_IDS = [
    "Zo\u00eb\u00a0K",
    "zoe\u0308  k",
    "Zo\u200b\u00eb K\u200e",
    "\uff3ao\u00eb\u2009K\ufe0f",
    "Zo\u00ad\u00eb\tK",
]
TEST_CORPUS = {"layout": "table", "path": "test.csv"}


def write_corpora_with_shared_id(project, column):
    """Write training and test tables whose only common id is in the first row of `column`."""
    for index, file_name in enumerate(("table.csv", "test.csv")):
        rows = make_synthetic_table(seed=index)
        rows["speaker"] = file_name + rows["speaker"]
        rows["recording"] = rows["speaker"]
        rows.loc[0, column] = EQUIVALENT_IDS[index]
        write_table(project, rows, file_name)


@pytest.fixture(scope="module")
def folds_by_speaker(tmp_path_factory):
    """Leave-one-speaker-out folds by original id, after s0 is replaced by `EQUIVALENT_IDS`."""
    rows = make_synthetic_table()
    original_speakers = rows["speaker"].copy()
    rows.loc[original_speakers == "s0", "speaker"] = EQUIVALENT_IDS * 2
    project = create_table_project(tmp_path_factory.mktemp("table"), rows)
    result = project.run_command("evaluate", select__method="all", split__folds="each_speaker")
    return read_csv(result["predictions"])["fold"].set_axis(original_speakers)


@pytest.mark.slow
def test_equivalent_speaker_ids_share_one_fold(folds_by_speaker):
    assert folds_by_speaker["s0"].nunique() == 1


@pytest.mark.slow
def test_equivalent_speaker_ids_count_as_one_speaker(folds_by_speaker):
    assert folds_by_speaker.nunique() == 24


@pytest.mark.parametrize("column", ["speaker", "recording"])
def test_equivalent_id_in_test_corpus_is_rejected(table_project, column):
    write_corpora_with_shared_id(table_project, column)
    assert f"test shares {column}s with corpus" in table_project.get_cli_error(
        "evaluate", test=TEST_CORPUS
    )


@pytest.mark.parametrize("column", ["speaker", "recording"])
def test_separate_option_permits_equivalent_id(table_project, column):
    write_corpora_with_shared_id(table_project, column)
    assert table_project.run_command("select", test=TEST_CORPUS | {f"separate_{column}s": True})[
        "selected"
    ]
