"""A cascade from whisper-tiny to an inner layer and the last layer of a costlier whisper-tiny."""

import json
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import slidcli
from slidcli.extraction import worker
from slidcli.features import cascade_stages
from slidcli.features.neural.whisper_network import WhisperNetwork
from slidcli.features.whisper import Whisper
from slidcli.inference.model_file import read_model
from tests.features.embeddings import enable_gpu
from tests.helpers import (
    MANIFEST_CORPUS,
    WHISPER_TINY_OPTIONS,
    create_speech_project,
    invoke_cli,
    load_npz,
    read_csv,
    read_demo_rows,
    read_report_table,
    run_predict,
    write_manifest,
)

pytestmark = [pytest.mark.network, pytest.mark.slow]

ENCODER_LAYER_COUNT = 4
EXIT_LAYER = 1
LAST_STAGE_NUMBER = 3
TEST_ROWS = read_demo_rows(3, offset=30)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cascade")
    rows = read_demo_rows(9)
    # Calibration needs speakers to hold out, so each gets three ids.
    rows["speaker"] += (rows.index % 3).astype(str)
    write_manifest(directory / "test.csv", TEST_ROWS)
    return create_speech_project(
        directory,
        rows,
        features=[WHISPER_TINY_OPTIONS | {"pad": 10}],
        cascade={
            "checkpoints": WHISPER_TINY_OPTIONS["checkpoint"],
            "exits": EXIT_LAYER,
            "max_accuracy_loss": 0.2,
        },
        test=MANIFEST_CORPUS | {"path": "test.csv", "separate_speakers": True},
        select={},
        augment=[],
        audio={"speech_only": False},
        evaluate={"audit": False, "importance": False, "heard_voices": False},
    )


@pytest.fixture(scope="module")
def evaluation(project):
    return project.run_command("evaluate")


@pytest.fixture(scope="module")
def model_path(project, evaluation):
    return project.run_command("train")["models"]["lda"]


@pytest.fixture(scope="module")
def predictions(model_path):
    return pd.DataFrame(run_predict("--model", model_path, *TEST_ROWS["path"]))


def get_probabilities(predictions):
    return pd.DataFrame(predictions["probabilities"].tolist()).to_numpy()


def test_clips_leave_at_the_first_and_at_the_last_stage(predictions):
    assert {1, LAST_STAGE_NUMBER} <= set(predictions["exit_stage"])


def test_evaluate_reports_the_probabilities_of_predict(evaluation, predictions):
    expected = read_csv(evaluation["predictions"]).filter(like="p:").to_numpy()
    assert get_probabilities(predictions) == pytest.approx(expected, abs=1e-4)


def test_report_has_the_share_of_each_stage_in_predict(evaluation, predictions):
    counts = np.bincount(predictions["exit_stage"])[1:]
    shares = read_report_table(evaluation, "cascade")["share of clips %"][:-1]
    assert shares.tolist() == pytest.approx(100 * counts / counts.sum(), abs=0.06)


def test_evaluate_measures_a_lower_cost_than_the_last_stage(evaluation):
    assert 0 < evaluation["inference_cost"] < 1


def test_train_describes_the_cascade_and_the_estimate(project, model_path):
    output = invoke_cli(*project.build_arguments("train")).stdout
    assert "a clip can leave early after whisper-tiny" in output
    assert "as if the model lacked its label" in output


def test_saved_cascade_scores_as_in_training(project, evaluation, model_path):
    arguments = project.build_arguments("evaluate")
    result = invoke_cli(*arguments, "--model", model_path)
    assert f"Accuracy: {evaluation['accuracy']:.1%}" in result.stdout
    assert "of the clips left early" in result.stdout


@pytest.mark.parametrize(
    ("exit_stage", "expected_layer_count"),
    [(1, ENCODER_LAYER_COUNT), (LAST_STAGE_NUMBER, 2 * ENCODER_LAYER_COUNT)],
)
def test_each_layer_runs_once_and_only_if_needed(
    monkeypatch, model_path, predictions, exit_stage, expected_layer_count
):
    layer_indices = []
    run_encoder_layer = WhisperNetwork.run_encoder_layer

    def record_call(network, index, *tensors):
        layer_indices.append(index)
        return run_encoder_layer(network, index, *tensors)

    monkeypatch.setattr(WhisperNetwork, "run_encoder_layer", record_call)
    path = predictions["path"][predictions["exit_stage"] == exit_stage].iloc[0]
    slidcli.load_model(model_path).predict(path)
    assert len(layer_indices) == expected_layer_count


def test_batched_backend_gives_the_same_exits(monkeypatch, model_path):
    enable_gpu(monkeypatch)
    options = ["--model", model_path, "--precision=float32", *TEST_ROWS["path"][::6]]
    batched, unbatched = (
        pd.DataFrame(run_predict(f"--backend={backend}", *options)) for backend in ("cuda", "onnx")
    )
    assert batched["exit_stage"].tolist() == unbatched["exit_stage"].tolist()


def test_only_the_last_stage_decides_that_a_clip_has_no_requested_label(model_path, predictions):
    early_exit = predictions[predictions["exit_stage"] == 1].iloc[0]
    other_labels = sorted(set(TEST_ROWS["label"]) - {early_exit["label"]})
    prediction = slidcli.load_model(model_path, labels=other_labels).predict(early_exit["path"])
    assert prediction.exit_stage == LAST_STAGE_NUMBER


def test_diarize_accepts_a_cascade(model_path):
    stretches = slidcli.load_model(model_path, decline=0).diarize(TEST_ROWS["path"][0])
    assert {stretch.label for stretch in stretches} == {TEST_ROWS["label"][0]}


@pytest.mark.usefixtures("evaluation")
def test_cascade_false_reuses_the_features_of_the_last_stage(project):
    cascade_arrays = load_npz(project.run_command("extract")["features"])
    result = project.run_command("extract", cascade=False)
    assert result["extracted"] == 0
    assert np.array_equal(load_npz(result["features"])["X"], cascade_arrays["X"])


def test_model_without_a_useful_stage_needs_no_other_checkpoint(project):
    path = project.run_command("train", cascade__max_accuracy_loss=0)["models"]["lda"]
    assert read_model(path).cascade_feature_sets == []
    assert run_predict("--model", path, TEST_ROWS["path"][0])[0]["exit_stage"] is None


def test_report_has_the_accuracy_of_the_model_without_a_cascade(project, evaluation):
    accuracies = read_report_table(evaluation, "cascade")["accuracy %"]
    expected = 100 * project.run_command("evaluate", cascade=False)["accuracy"]
    assert accuracies[LAST_STAGE_NUMBER - 1] == pytest.approx(expected, abs=0.06)


def test_all_stages_are_extracted_from_one_decoding(monkeypatch, project):
    decode_audio = Mock(wraps=worker.decode_audio)
    monkeypatch.setattr(worker, "decode_audio", decode_audio)
    settings = {"corpus__per_label": 1, "audio__sample_rate": 8000, "test": None}
    assert project.run_command("extract", runs="cold", **settings)["clips"] == 3
    assert decode_audio.call_count == 3


def test_exit_after_the_last_layer_is_rejected(project):
    message = project.get_cli_error("train", cascade__exits=ENCODER_LAYER_COUNT)
    assert "cascade.exits: 4 must be under 4" in message


def test_automatic_cascade_is_omitted_if_its_checkpoint_is_unavailable(
    monkeypatch, caplog, project
):
    monkeypatch.setattr(Whisper, "is_cascade_default", True)
    monkeypatch.setattr(cascade_stages, "MIN_HIDDEN_SIZE_BY_CHECKPOINT", {"/missing": 1})
    with project.open_run(cascade="auto") as run:
        assert run.dataset_source.cascade_feature_sets == []
    assert "no cascade" in caplog.text


def test_exit_rule_without_a_detector_is_a_corrupt_model(model_path, tmp_path):
    arrays = load_npz(model_path)
    header = json.loads(str(arrays["header"]))
    header["early_stages"][0]["novelty_limit"] = None
    np.savez(tmp_path / "edited.npz", **arrays | {"header": json.dumps(header)})
    with pytest.raises(slidcli.InputError, match="no in-set p-value"):
        slidcli.load_model(tmp_path / "edited.npz")


def test_missing_checkpoint_names_the_key_and_the_alternative(project):
    message = project.get_cli_error("train", cascade__checkpoints="./missing")
    assert "cascade.checkpoints" in message
    assert "cascade: false" in message
