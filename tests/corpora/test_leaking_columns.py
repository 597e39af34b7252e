"""Columns of a feature table that encode the label, the speaker or the row index."""

import numpy as np
import pandas as pd
import pytest

from slidcli.corpora.leaking_columns import find_leaking_columns
from tests.corpora.builders import parse_corpus, run_extract
from tests.helpers import create_table_project, load_npz, make_synthetic_table, write_table

NOISE_TABLE = make_synthetic_table(informative_count=0, feature_count=8)
LABEL_CODES = pd.factorize(NOISE_TABLE["label"])[0]
SPEAKER_CODES = pd.factorize(NOISE_TABLE["speaker"])[0]
LEAKING_COLUMNS = {
    "integer_label_code": {"code": LABEL_CODES},
    "float_label_code": {"code": np.array([0.7, -3.2, 11.5])[LABEL_CODES]},
    "speaker_code": {"subject": 100 * LABEL_CODES + SPEAKER_CODES},
    "one_hot_label": {f"is_{code}": (code == LABEL_CODES).astype(int) for code in range(3)},
    "label_group": {"language_family": LABEL_CODES // 2},
    "scaled_speaker_code": {"scaled": SPEAKER_CODES / 7},
    "label_code_with_one_mismatch": {"code": np.where(NOISE_TABLE.index == 0, 1, LABEL_CODES)},
    "label_subclass": {"variety": 2 * LABEL_CODES + NOISE_TABLE.index // 120},
    "speaker_code_with_collision": {"spk_no": np.maximum(SPEAKER_CODES, 1)},
}
VALID_FEATURES = {
    "feathers": LABEL_CODES // 2,
    "gender": SPEAKER_CODES % 2,
    "constant": 0 * LABEL_CODES,
    "strong": LABEL_CODES + NOISE_TABLE["x0"] / 100,
    "mean_f0": 150 + 50 * np.sin(SPEAKER_CODES),
    "vote": np.where(NOISE_TABLE.index % 20 == 0, 0, LABEL_CODES),
}
ROW_COUNTERS = {
    "ascending": np.arange(60),
    "descending": np.arange(60)[::-1] + 1000,
    "quadratic": np.arange(60) ** 2,
    "cyclic": np.arange(60) % 15,
    "shuffled": np.random.default_rng(0).permutation(60) * 10,
    "shuffled_subset": np.random.default_rng(0).permutation(150)[:60],
    "fractional": np.arange(60) / 10,
}


def find_dropped_columns(directory, added_columns):
    NOISE_TABLE.assign(**added_columns).to_csv(directory / "table.csv", index=False)
    corpus = parse_corpus(directory / "table.csv", "table")
    return set(added_columns) - set(corpus.content.feature_names)


def extract_table(directory, rows, **settings):
    rows.to_csv(directory / "table.csv", index=False)
    return run_extract(directory, "table", "table.csv", **settings)


@pytest.fixture(scope="module", params=ROW_COUNTERS)
def row_counter_result(request, tmp_path_factory):
    """The extraction result for a table with a row counter in the column `nr`."""
    columns = {
        "label": ["a", "b"] * 30,
        "nr": ROW_COUNTERS[request.param],
        "frames": np.random.default_rng(1).integers(0, 1000, 60),
        "constant": 1,
    }
    return extract_table(tmp_path_factory.mktemp("row_counter"), pd.DataFrame(columns))


@pytest.fixture(scope="module")
def rank_table_result(tmp_path_factory):
    """The extraction result for five rank-transformed features and two shuffled row counters."""
    rows = make_synthetic_table(feature_count=5).sort_values("label")
    rows[rows.columns[2:]] = rows.iloc[:, 2:].rank(pct=True)
    rows = rows.assign(row=range(240), duplicate=range(240)).sample(frac=1, random_state=0)
    return extract_table(tmp_path_factory.mktemp("ranks"), rows)


@pytest.fixture(scope="module")
def label_code_evaluation(tmp_path_factory):
    """The evaluation result for noise features and the label code in the column `label_id`."""
    directory = tmp_path_factory.mktemp("label_code")
    project = create_table_project(directory, NOISE_TABLE.assign(label_id=LABEL_CODES))
    return project.run_command("evaluate")


@pytest.mark.parametrize("leak", LEAKING_COLUMNS)
def test_leaking_column_is_dropped(tmp_path, leak):
    assert find_dropped_columns(tmp_path, LEAKING_COLUMNS[leak]) == set(LEAKING_COLUMNS[leak])


@pytest.mark.parametrize("column_name", VALID_FEATURES)
def test_valid_feature_is_kept(tmp_path, column_name):
    assert find_dropped_columns(tmp_path, {column_name: VALID_FEATURES[column_name]}) == set()


def test_keep_columns_overrides_leak_detection(tmp_path):
    rows = NOISE_TABLE.assign(code=LABEL_CODES)
    assert extract_table(tmp_path, rows, corpus__keep_columns=["code"])["columns"] == 9


def test_row_counter_is_dropped(row_counter_result):
    assert load_npz(row_counter_result["features"])["columns"].tolist() == ["frames", "constant"]


def test_row_counter_is_reported_in_notes(row_counter_result):
    assert "'nr' numbers the rows" in row_counter_result["notes"][0]


def test_rank_transformed_features_are_kept(rank_table_result):
    assert rank_table_result["columns"] == 5


def test_row_counter_is_detected_among_rank_transformed_features(rank_table_result):
    assert "'row' numbers the rows" in rank_table_result["notes"][0]


@pytest.mark.slow
def test_label_code_does_not_inflate_accuracy(label_code_evaluation):
    assert label_code_evaluation["accuracy"] < 0.5


@pytest.mark.slow
def test_label_code_is_reported_in_notes(label_code_evaluation):
    expected = "The column 'label_id' encodes the label, so it is not used as a feature."
    assert expected in label_code_evaluation["notes"]


@pytest.mark.slow
def test_small_test_table_uses_training_feature_columns(table_project):
    rows = NOISE_TABLE.assign(label_id=LABEL_CODES)
    write_table(table_project, rows[6:])
    rows[:6].assign(speaker=list("uvwxyz")).to_csv(
        table_project.directory / "test.csv", index=False
    )
    result = table_project.run_command("evaluate", test={"layout": "table", "path": "test.csv"})
    assert result["protocol"] == "test corpus"


def test_label_code_with_missing_values_is_dropped():
    codes = np.arange(30.0) % 3
    clips = pd.DataFrame({"label": codes.astype(str)})
    codes[:2] = np.nan
    assert list(find_leaking_columns(codes[:, None], ["code"], clips)) == ["code"]


def test_factor_that_cycles_through_five_values_is_kept():
    clips = pd.DataFrame({"label": ["a", "b"] * 25})
    assert find_leaking_columns(np.arange(50.0)[:, None] % 5, ["weight"], clips) == {}


@pytest.mark.parametrize(("name", "is_dropped"), [("patient_id", True), ("lipid", False)])
def test_distinct_integers_are_dropped_if_named_like_an_id(name, is_dropped):
    values = np.random.default_rng(0).integers(0, 9000, (30, 1))
    clips = pd.DataFrame({"label": ["a", "b"] * 15})
    assert (name in find_leaking_columns(values, [name], clips)) == is_dropped
