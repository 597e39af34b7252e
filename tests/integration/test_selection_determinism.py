"""The dependence of `slid select` on the seed, and its independence of the job count."""

import pytest
from numpy.testing import assert_array_equal

from tests.helpers import create_table_project, load_npz

pytestmark = pytest.mark.slow


def select_masks(project, **settings):
    return load_npz(project.run_command("select", **settings)["masks"])


@pytest.fixture(scope="module")
def serial_masks(tmp_path_factory):
    return select_masks(create_table_project(tmp_path_factory.mktemp("table")), compute__jobs=1)


def test_archive_has_one_mask_per_fold(serial_masks):
    assert serial_masks["mask"].shape == (3, 30)


def test_archive_has_one_history_per_search(serial_masks):
    assert serial_masks["history"].shape == (4, 60)


@pytest.mark.parametrize("job_count", [2, 3])
def test_masks_are_independent_of_job_count(table_project, serial_masks, job_count):
    parallel_masks = select_masks(table_project, compute__jobs=job_count)
    for name in ("mask", "final", "history"):
        assert_array_equal(parallel_masks[name], serial_masks[name], err_msg=name)


def test_final_mask_depends_on_seed(table_project, serial_masks):
    assert (select_masks(table_project, seed=1)["final"] != serial_masks["final"]).any()
