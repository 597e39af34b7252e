"""`slid clean`: the files that it deletes, and the files and results that it preserves."""

from pathlib import Path

import numpy as np
import pytest

from slidcli.store.locks import register_job
from tests.helpers import (
    Project,
    create_table_project,
    get_cli_error,
    invoke_cli,
)


def run_clean(project, *arguments):
    result = invoke_cli("clean", "--config", project.config_path, "--yes", *arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def features_path(table_project):
    return Path(table_project.run_command("extract")["features"])


def test_clean_requires_confirmation(table_project, features_path):
    assert (
        "Nothing was removed" in invoke_cli("clean", "--config", table_project.config_path).stdout
    )
    assert features_path.exists()


def test_clean_fails_while_job_is_running(table_project, features_path):
    with register_job(table_project.runs_directory):
        message = get_cli_error("clean", "--config", table_project.config_path, "--yes")
    assert "is in use by 1 job." in message


@pytest.mark.usefixtures("features_path")
def test_clean_lists_removed_directories(table_project):
    assert "cache/features" in run_clean(table_project)


def test_clean_empties_cache_directory(table_project):
    table_project.run_command("select")
    run_clean(table_project)
    assert not list(table_project.runs_directory.glob("cache/*"))


def test_clean_preserves_results(table_project):
    masks_path = Path(table_project.run_command("select")["masks"])
    run_clean(table_project)
    assert masks_path.exists()


def test_clean_rejects_foreign_runs_directory(tmp_path, monkeypatch):
    (tmp_path / "runs/cache/other_program").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert "is not a slid runs directory" in get_cli_error("clean", "--yes")


def test_clean_rejects_overrides_without_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "--set requires --config" in get_cli_error("clean", "--set", "runs=other")


def test_clean_preserves_user_files_in_cache_directory(table_project):
    cache_directory = table_project.directory / "cache"
    text_paths = [cache_directory / name for name in ("notes.txt", "features/x.npz", "old/y.wav")]
    # These have the file name of a cache entry, but not its content or directory.
    archive_paths = [
        cache_directory / subdirectory / f"{'0' * 32}.npz"
        for subdirectory in ("features", "features/user", "files", "shards/user")
    ]
    for path in text_paths:
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text("user data")
    for path in archive_paths:
        path.parent.mkdir(exist_ok=True, parents=True)
        np.savez(path, X=np.zeros(3))
    table_project.run_command("select", runs=".")
    run_clean(table_project, "--set=runs=.")
    remaining_paths = {path for path in cache_directory.rglob("*") if path.is_file()}
    assert remaining_paths == {*text_paths, *archive_paths}


def test_clean_skips_unreadable_file(table_project, features_path, monkeypatch):
    def raise_permission_error(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("slidcli.experiment.clean.open_archive", raise_permission_error)
    assert "Freed" in run_clean(table_project)
    assert features_path.exists()


class TestFeaturesFileUsedAsCorpus:
    @pytest.fixture
    def corpus(self, features_path):
        return {"layout": "table", "path": str(features_path)}

    @staticmethod
    def assert_clean_keeps_only(project, features_path):
        run_clean(project)
        assert list(features_path.parent.glob("*.npz")) == [features_path]

    def test_clean_preserves_corpus_of_config(self, table_project, corpus, features_path):
        self.assert_clean_keeps_only(Project(table_project.directory, corpus=corpus), features_path)

    def test_clean_preserves_corpus_of_additional_config(
        self, table_project, corpus, features_path
    ):
        (table_project.directory / "also.yaml").write_text(f"corpus: {corpus}")
        compare = {"also": ["also.yaml", "missing.yaml"]}
        project = Project(table_project.directory, corpus={"path": "x"}, compare=compare)
        self.assert_clean_keeps_only(project, features_path)

    def test_clean_preserves_corpus_of_legacy_run(self, table_project, corpus, features_path):
        table_project.run_command("extract", corpus=corpus)
        features_path.with_suffix(".corpus").unlink()  # release 0.1.0 wrote no marker file
        self.assert_clean_keeps_only(table_project, features_path)

    def test_clean_preserves_corpus_of_other_runs_directory(
        self, table_project, corpus, features_path
    ):
        table_project.run_command("extract", corpus=corpus, runs="other")
        self.assert_clean_keeps_only(table_project, features_path)

    @pytest.mark.slow
    def test_clean_preserves_corpus_of_comparison(self, table_project, corpus, features_path):
        (table_project.directory / "also.yaml").write_text(f"corpus: {corpus}")
        compare = {"also": ["also.yaml"], "vary": {"select.method": ["all"]}}
        table_project.run_command("compare", compare=compare)
        self.assert_clean_keeps_only(table_project, features_path)


@pytest.fixture(scope="module")
def evaluation_counts(tmp_path_factory):
    """The number of masks that each command evaluates after `clean`."""
    project = create_table_project(tmp_path_factory.mktemp("clean"))
    one_repeat = {"vary": {"select.method": ["hs", "random"]}, "repeats": 1}
    two_repeats = one_repeat | {"repeats": 2}
    results = {}
    with pytest.MonkeyPatch.context() as monkeypatch:
        project.run_command("train")
        project.run_command("compare", compare=one_repeat)
        run_clean(project)
        results["added_classifier"] = project.run_command("train", classifiers=["lda", "nb"])
        results["added_repeat"] = project.run_command("compare", compare=two_repeats)
        run_clean(project)
        # Any further fit raises TypeError.
        monkeypatch.setattr("slidcli.crossval.tasks.ScoreTask.compute_result", None)
        results["renamed"] = project.run_command("compare", compare=two_repeats, name="renamed")
    return {name: result["evaluations"] for name, result in results.items()}


@pytest.mark.slow
def test_train_reuses_searches_after_clean(evaluation_counts):
    assert evaluation_counts["added_classifier"] == 0


@pytest.mark.slow
def test_compare_searches_only_added_repeat_after_clean(evaluation_counts):
    method_count = 2
    fold_count = 3
    budget = 60
    assert evaluation_counts["added_repeat"] == method_count * fold_count * budget


@pytest.mark.slow
def test_compare_reuses_fits_after_clean(evaluation_counts):
    assert evaluation_counts["renamed"] == 0
