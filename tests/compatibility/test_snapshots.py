"""Current output has the names, folds and cache keys in `snapshots/`."""

import json
from functools import cache

import pytest

from .collect_snapshots import COLLECTORS, SNAPSHOT_DIRECTORY

# The `schema` scenario runs no pipeline step, and only `whisper` loads pretrained models.
MARKERS_BY_SCENARIO = {scenario: [pytest.mark.slow] for scenario in COLLECTORS} | {
    "schema": [],
    "whisper": [pytest.mark.slow, pytest.mark.network],
}


def parametrize_snapshots(category):
    """Run the test once for each entry of `category` in each scenario's snapshot."""
    parameters = []
    for scenario in COLLECTORS:
        snapshot = json.loads((SNAPSHOT_DIRECTORY / f"{scenario}.json").read_text())
        markers = MARKERS_BY_SCENARIO[scenario]
        for name, expected in snapshot.get(category, {}).items():
            parameters.append(
                pytest.param(scenario, name, expected, id=f"{scenario}-{name}", marks=markers)
            )
    return pytest.mark.parametrize(("scenario", "name", "expected"), parameters)


@pytest.fixture(scope="module")
def get_snapshot(tmp_path_factory):
    """Return a function that runs each scenario at most once."""
    return cache(lambda scenario: COLLECTORS[scenario](tmp_path_factory.mktemp(scenario)))


@parametrize_snapshots("json_fields")
def test_json_fields_match_snapshot(get_snapshot, scenario, name, expected):
    assert get_snapshot(scenario)["json_fields"][name] == expected


@parametrize_snapshots("csv_columns")
def test_csv_output_keeps_its_columns(get_snapshot, scenario, name, expected):
    assert get_snapshot(scenario)["csv_columns"][name] == expected


@parametrize_snapshots("folds")
def test_clips_keep_their_folds(get_snapshot, scenario, name, expected):
    assert get_snapshot(scenario)["folds"][name] == expected


@parametrize_snapshots("cache_keys")
def test_cache_keeps_its_keys(get_snapshot, scenario, name, expected):
    assert get_snapshot(scenario)["cache_keys"][name] == expected


@parametrize_snapshots("array_names")
def test_new_file_keeps_its_array_names(get_snapshot, scenario, name, expected):
    assert get_snapshot(scenario)["array_names"][name] == expected


@parametrize_snapshots("header_keys")
def test_new_file_keeps_its_header_keys(get_snapshot, scenario, name, expected):
    assert get_snapshot(scenario)["header_keys"][name] == expected


@parametrize_snapshots("schema")
def test_schema_entry_matches_snapshot(get_snapshot, scenario, name, expected):
    assert get_snapshot(scenario)["schema"][name] == expected
