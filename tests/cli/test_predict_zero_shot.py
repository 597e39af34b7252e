"""The output and the imports of `slid predict` without a trained model."""

import json
import subprocess
import sys

import pytest

from slidcli.inference.languages import LANGUAGE_NAME_BY_CODE
from tests.helpers import invoke_cli, read_demo_rows, run_predict, write_audio
from tests.inference.support import (
    FRENCH_CLIP_PATH,
    SAMPLE_RATE,
    TINY_CHECKPOINT_ARGUMENTS,
    concatenate_demo_clips,
    load_zero_shot_model,
)

pytestmark = [pytest.mark.network, pytest.mark.slow]


@pytest.fixture(scope="module")
def prediction():
    [prediction] = run_predict(*TINY_CHECKPOINT_ARGUMENTS, FRENCH_CLIP_PATH)
    return prediction


@pytest.fixture(scope="module")
def onnx_prediction():
    return load_zero_shot_model(backend="onnx").predict(FRENCH_CLIP_PATH)


@pytest.fixture(scope="module")
def table_lines():
    return invoke_cli("predict", *TINY_CHECKPOINT_ARGUMENTS, FRENCH_CLIP_PATH).stdout.splitlines()


def test_zero_shot_accuracy_on_demo_corpus():
    clips = read_demo_rows(3)
    predictions = run_predict(*TINY_CHECKPOINT_ARGUMENTS, *clips["path"])
    predicted_labels = [prediction["label"] for prediction in predictions]
    assert (clips["label"] == predicted_labels).mean() > 0.7


def test_json_identifies_language(prediction):
    assert prediction["label"] == "fr"
    assert prediction["language"] == "French"


def test_zero_shot_prediction_is_uncalibrated(prediction):
    assert prediction["calibrated"] is False


def test_probabilities_cover_all_checkpoint_languages(prediction):
    assert set(prediction["probabilities"]) == set(LANGUAGE_NAME_BY_CODE) - {"yue"}


def test_probabilities_sum_to_one(prediction):
    assert sum(prediction["probabilities"].values()) == pytest.approx(1)


def test_runners_up_are_ranks_two_to_four(prediction):
    ranked_probabilities = sorted(prediction["probabilities"].values(), reverse=True)
    assert list(prediction["runners_up"].values()) == ranked_probabilities[1:4]


def test_python_api_matches_cli_probabilities(prediction, onnx_prediction):
    assert onnx_prediction.probabilities == prediction["probabilities"]


def test_table_header_lists_zero_shot_columns(table_lines):
    header, _ = table_lines
    assert header.split() == ["path", "label", "language", "probability", "runners-up", "note"]


def test_table_row_identifies_language(table_lines):
    _, row = table_lines
    assert row.split()[1:3] == ["fr", "French"]


def test_table_row_contains_runner_up_language_name(table_lines, prediction):
    _, row = table_lines
    runner_up_code = next(iter(prediction["runners_up"]))
    assert LANGUAGE_NAME_BY_CODE[runner_up_code] in row


@pytest.fixture(scope="module")
def long_recording_output(tmp_path_factory):
    """The predictions and the HTML page for a recording that exceeds Whisper's 30 s window."""
    directory = tmp_path_factory.mktemp("long_recording")
    samples = concatenate_demo_clips(100, 18)
    assert len(samples) > 31 * SAMPLE_RATE
    audio_path = write_audio(directory / "long.wav", samples, SAMPLE_RATE)
    page_path = directory / "predictions.html"
    predictions = run_predict(*TINY_CHECKPOINT_ARGUMENTS, audio_path, "--html", page_path)
    return predictions, page_path.read_text()


def test_long_recording_has_single_prediction(long_recording_output):
    predictions, _ = long_recording_output
    assert [prediction["label"] for prediction in predictions] == ["fr"]


def test_page_identifies_language(long_recording_output):
    _, page_html = long_recording_output
    assert "<b>fr</b> French" in page_html


# The fixture caches the ONNX graphs, because building them imports the onnx package.
@pytest.mark.usefixtures("onnx_prediction")
def test_predict_imports_no_training_dependencies():
    script = (
        "import atexit, json, sys\n"
        "from slidcli.cli import main\n"
        "atexit.register(lambda: print(json.dumps(list(sys.modules))))\n"
        "main()"
    )
    arguments = ["predict", *TINY_CHECKPOINT_ARGUMENTS, FRENCH_CLIP_PATH]
    stdout = subprocess.check_output([sys.executable, "-c", script, *arguments])
    imported_modules = set(json.loads(stdout.splitlines()[-1]))
    assert "onnxruntime" in imported_modules
    assert not imported_modules & {"torch", "pandas", "librosa", "sklearn", "onnx", "ml_dtypes"}
