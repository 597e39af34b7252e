"""The version numbers that invalidate cached results."""

import pytest

from slidcli.models import CLASSIFIERS


@pytest.mark.parametrize(
    "version_name",
    [
        "crossval.FIT_VERSION",
        "crossval.REJECTION_VERSION",
        "crossval.SEARCH_VERSION",
        "extraction.feature_cache.FEATURE_CACHE_VERSION",
        "extraction.source.EXTRACTION_VERSION",
    ],
)
def test_step_version_changes_run_directory(table_project, monkeypatch, version_name):
    original_directory = table_project.run_command("status")["run"]
    monkeypatch.setattr(f"slidcli.{version_name}", 99)
    assert table_project.run_command("status")["run"] != original_directory


def test_tuner_version_changes_classifier_cache_identity(monkeypatch):
    classifier = CLASSIFIERS.parse_component(
        {"kind": "svm", "tune": {"method": "goa", "space": {"C": [1, 9]}}}
    )
    original_identity = classifier.get_cache_identity()
    monkeypatch.setattr(type(classifier.tune.method), "version", 99)
    assert classifier.get_cache_identity() != original_identity
