"""The number of folds for each `split` option."""

import numpy as np
import pytest

from tests.helpers import load_npz, make_synthetic_table, write_table


@pytest.mark.parametrize(
    ("split", "expected_fold_count"),
    [
        pytest.param({"folds": "each_speaker"}, 24, id="leave_one_speaker_out"),
        pytest.param({"test_size": 0.25}, 1, id="hold_out"),
        pytest.param({"by": "room", "folds": 9}, 4, id="fewer_groups_than_folds"),
        pytest.param({"by": "given"}, 1, id="predefined"),
    ],
)
def test_split_option_determines_fold_count(table_project, split, expected_fold_count):
    rows = make_synthetic_table()
    partitions = np.where(rows.index % 4, "Train", "test")
    write_table(table_project, rows.assign(room=rows.index % 4, split=partitions))
    result = table_project.run_command(
        "select",
        split=split,
        corpus__metadata=["room"],
        select__method="all",
        evaluate__heard_voices=False,
    )
    assert load_npz(result["masks"])["mask"].shape == (expected_fold_count, 30)
