"""Errors for invalid config files, which are raised before any output is written."""

from types import SimpleNamespace

import pytest

from tests.config.config_files import MINIMAL_CONFIG
from tests.helpers import get_cli_error

# Twelve levels of nine aliases each, which expand to 9**12 values.
EXPONENTIAL_ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 12)
)
# The text to append to `MINIMAL_CONFIG`, and the expected message.
INVALID_SECTIONS = {
    "unknown_key": (
        "select:\n  methd: hs_nmr",
        "select.methd: unknown key. Did you mean 'method'?",
    ),
    "unknown_kind": (
        "select: {method: hsnmr}",
        "select.method: unknown kind 'hsnmr'. Did you mean 'hs_nmr'?",
    ),
    "unknown_classifier_option": (
        "classifiers: [{kind: rf, tree: 5}]",
        "classifiers.0.tree: unknown key. Did you mean 'trees'?",
    ),
    "invalid_type": (
        "select: {budget: many}",
        "select.budget: should be a valid integer, not 'many'",
    ),
    "below_minimum": ("split: {folds: 1}", "split.folds: should be greater than or equal to 2"),
    "unknown_nested_key": (
        "evaluate: {as_published: {fold: 2}}",
        "evaluate.as_published.fold: unknown key",
    ),
    "unknown_varied_key": (
        "compare: {vary: {select.budgt: [1, 2]}}",
        "select.budgt: unknown key. Did you mean 'budget'?",
    ),
    "unknown_hyperparameter": (
        "classifiers: [{kind: svm, tune: {space: {c: [1, 9]}}}]",
        "Did you mean 'C'?",
    ),
    "invalid_hyperparameter_range": (
        "classifiers: [{kind: knn, tune: {space: {neighbours: [0, 9]}}}]",
        "greater than 0",
    ),
    "duplicate_classifier": ("classifiers: [lda, lda]", "lda is listed twice"),
    "path_as_name": ("name: ../up", "is not a valid directory name"),
    "reserved_name": ("name: cache", "'cache' is reserved"),
    "duplicate_key": (
        "select:\n  budget: 1\nselect:\n  keep: 1",
        "line 6: the key 'select' is repeated from line 4",
    ),
    "tab_indentation": ("select:\n\tmethod: hs", "line 5: YAML does not allow a tab"),
    "unset_variable": ("runs: ${UNSET_DIRECTORY}/runs", "UNSET_DIRECTORY is not set"),
    "python_tag": (
        "seed: !!python/object/apply:os.getpid []",
        "line 4: could not determine a constructor",
    ),
}
# The complete text of the file, and the expected message.
INVALID_CONFIGS = {
    **{
        defect: (MINIMAL_CONFIG + section, expected_message)
        for defect, (section, expected_message) in INVALID_SECTIONS.items()
    },
    "missing_corpus": ("seed: 1", "corpus: is required"),
    "empty_file": ("", "must contain a YAML mapping"),
    "exponential_aliases": (EXPONENTIAL_ALIASES, "exceeds the limit of 50000 values"),
    "recursive_alias": ("a: &a [*a]", "refers to itself"),
    "deep_nesting": ("a: " + "[" * 5000, "nesting depth exceeds the limit"),
    "oversized_file": ("#" * 2**21, "exceeds the size limit of 1 MB"),
}


@pytest.fixture(scope="module", params=INVALID_CONFIGS)
def failure(request, tmp_path_factory):
    """The outcome of `slid extract` on an invalid config."""
    text, expected_message = INVALID_CONFIGS[request.param]
    directory = tmp_path_factory.mktemp("invalid")
    config_path = directory / "example.yaml"
    config_path.write_text(text)
    return SimpleNamespace(
        message=get_cli_error("extract", "--config", config_path),
        expected_message=expected_message,
        runs_directory=directory / "runs",
    )


def test_invalid_config_error_names_cause(failure):
    assert failure.expected_message in failure.message


def test_invalid_config_creates_no_runs_directory(failure):
    assert not failure.runs_directory.exists()
