"""`evaluate --model` on audio and on feature tables: required corpora, leakage and intervals."""

import json

import numpy as np
import pytest
import soundfile

import slidcli
from slidcli import Experiment
from tests.helpers import (
    MODEL_V2_PATH,
    create_speech_project,
    create_table_project,
    get_cli_error,
    invoke_cli,
    load_npz,
    make_synthetic_table,
    read_demo_rows,
    write_audio,
    write_manifest,
)


def evaluate_model(project, model_path, rows, **settings):
    write_manifest(project.directory / "other.csv", rows)
    arguments = project.build_arguments("evaluate", corpus__path="other.csv", **settings)
    result = invoke_cli(*arguments, "--model", model_path, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("saved_model"))


@pytest.fixture(scope="module")
def model_path(project):
    return project.run_command("train")["models"]["lda"]


@pytest.fixture(scope="module")
def reencoded_rows(project):
    """Twelve training clips, attenuated and encoded as MP3."""
    rows = read_demo_rows(2)
    paths = [project.directory / f"{index}.mp3" for index in rows.index]
    for source_path, path in zip(rows["path"], paths):
        write_audio(path, 0.5 * soundfile.read(source_path)[0])
    return rows.assign(path=paths)


@pytest.mark.slow
def test_reencoded_training_clips_are_reported_as_leaky(project, model_path, reencoded_rows):
    result = evaluate_model(project, model_path, reencoded_rows)
    assert "leaky: it was trained on 12 of these clips" in result["protocol"]


@pytest.mark.slow
def test_model_without_fingerprints_reports_unknown_overlap(project, model_path, reencoded_rows):
    arrays = {key: array for key, array in load_npz(model_path).items() if "signature" not in key}
    legacy_path = project.directory / "legacy.npz"
    np.savez(legacy_path, **arrays)
    assert "re-encoded clips" in evaluate_model(project, legacy_path, reencoded_rows)["protocol"]


@pytest.mark.slow
def test_speaker_model_has_confidence_interval(project):
    model_path = project.run_command("train", corpus__target="speaker")["models"]["lda"]
    rows = read_demo_rows(4, offset=8)
    result = evaluate_model(project, model_path, rows, corpus__target="speaker")
    assert result["interval"] is not None


@pytest.mark.slow
def test_evaluation_does_not_require_training_corpus(table_project):
    model_path = table_project.run_command("train", select__method="all")["models"]["lda"]
    settings = {"corpus.path": "missing.csv", "test": {"layout": "table", "path": "table.csv"}}
    assert Experiment(table_project.config_path, settings).evaluate(model_path).accuracy > 0.7


@pytest.fixture(scope="module")
def table_model_path(tmp_path_factory):
    project = create_table_project(tmp_path_factory.mktemp("training"))
    return project.run_command("train", select__method="all")["models"]["lda"]


@pytest.fixture(scope="module")
def table_evaluation(table_model_path, tmp_path_factory):
    project = create_table_project(
        tmp_path_factory.mktemp("evaluation"), make_synthetic_table(seed=1)
    )
    return slidcli.Experiment(project.config_path).evaluate(table_model_path)


def test_saved_model_accuracy_on_independent_table(table_evaluation):
    assert table_evaluation.accuracy > 0.8


def test_coverage_is_none_for_feature_table(table_evaluation):
    assert table_evaluation.answered is None


def test_feature_mismatch_is_rejected(table_model_path, tmp_path):
    project = create_table_project(tmp_path, make_synthetic_table(feature_count=9))
    message = get_cli_error(*project.build_arguments("evaluate"), "--model", table_model_path)
    assert "The features of the corpus differ from those of" in message


def test_audio_model_is_rejected_for_feature_table(table_project):
    message = get_cli_error(*table_project.build_arguments("evaluate"), "--model", MODEL_V2_PATH)
    assert "trained on audio" in message
