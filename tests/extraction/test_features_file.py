"""The features file and the manifest that `extract` writes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import create_speech_project, extract_arrays, load_npz, read_csv

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module", autouse=True)
def cold_cache_result(project):
    return project.run_command("extract")


@pytest.fixture(scope="module")
def arrays(cold_cache_result):
    return load_npz(cold_cache_result["features"])


@pytest.fixture(scope="module")
def filtered_result(project):
    return project.run_command("extract", corpus__per_label=6, corpus__seconds=[2, 3])


def test_result_reports_counts(cold_cache_result):
    expected = {"clips": 48, "columns": 1113, "extracted": 48, "skipped": []}
    assert {field: cold_cache_result[field] for field in expected} == expected


def test_features_file_contains_metadata(arrays):
    names = {"columns", "id", "path", "label", "speaker", "recording", "start", "end", "version"}
    assert names < set(arrays)


def test_features_are_float32(arrays):
    assert arrays["X"].dtype == np.float32


def test_end_times_span_clips(arrays):
    assert (arrays["end"] >= 2).all()


def test_features_are_independent_of_job_count(project, arrays):
    parallel_arrays = extract_arrays(project, runs="parallel", compute__jobs=2)
    assert_array_equal(parallel_arrays["X"], arrays["X"])


def test_feature_sets_are_concatenated_in_config_order(project, arrays):
    lpc_features = extract_arrays(project, features="mfcc_lpc")["X"]
    combined_features = extract_arrays(project, features=["mfcc_lpc", "mel_rasta_plp"])["X"]
    assert_array_equal(combined_features, np.hstack([lpc_features, arrays["X"]]))


def test_saved_manifest_lists_filtered_clips(filtered_result):
    assert read_csv(filtered_result["manifest"]).groupby("label").size().tolist() == [6, 6, 6]


def test_saved_manifest_reproduces_features(project, filtered_result):
    expected = load_npz(filtered_result["features"])["X"]
    features = extract_arrays(project, corpus__path=filtered_result["manifest"])["X"]
    assert_array_equal(features, expected)


def test_features_file_loads_as_table_corpus(project, cold_cache_result, arrays):
    corpus = {"layout": "table", "path": cold_cache_result["features"]}
    table_arrays = extract_arrays(project, corpus=corpus)
    for name in ("X", "columns", "speaker"):
        assert_array_equal(table_arrays[name], arrays[name], err_msg=name)
