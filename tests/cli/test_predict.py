"""`slid predict` with saved models: arguments, file discovery and multi-model output."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import (
    MODEL_V1_PATH,
    MODEL_V2_PATH,
    get_cli_error,
    invoke_cli,
    read_csv,
    read_demo_clip,
    run_predict,
    write_audio,
)
from tests.inference.support import FRENCH_CLIP_PATH, TINY_CHECKPOINT_ARGUMENTS
from tests.recordings import make_recording

MODEL_ARGUMENTS = ("--model", MODEL_V1_PATH)
FILE_NAMES = ["a b.flac", "é.flac"]
# Has a byte order mark, CRLF line endings, a blank line and surrounding whitespace.
FILE_LIST = "\ufeffa b.flac\r\n\r\n é.flac \r\n"


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file_name in FILE_NAMES:
        shutil.copy(FRENCH_CLIP_PATH, file_name)
    (tmp_path / "list.txt").write_bytes(FILE_LIST.encode())
    return tmp_path


def test_files_from_parses_windows_text_file(working_directory):
    predictions = run_predict(*MODEL_ARGUMENTS, "--files-from", "list.txt")
    expected_paths = [str(working_directory / file_name) for file_name in FILE_NAMES]
    assert [prediction["path"] for prediction in predictions] == expected_paths


def test_files_from_stdin_is_equivalent_to_file(working_directory):
    expected = run_predict(*MODEL_ARGUMENTS, "--files-from", "list.txt")
    assert run_predict(*MODEL_ARGUMENTS, "--files-from", "-", stdin=FILE_LIST.encode()) == expected


def test_empty_file_list_produces_no_predictions():
    assert run_predict("--files-from", "-", stdin="") == []


def test_utf16_file_list_is_rejected(working_directory):
    (working_directory / "list.txt").write_bytes(FILE_LIST.encode("utf-16"))
    assert "UTF-16" in get_cli_error("predict", "--files-from", "list.txt")


def test_missing_file_list_is_reported(working_directory):
    assert "cannot read missing.txt" in get_cli_error("predict", "--files-from", "missing.txt")


def test_missing_listed_file_is_reported_with_line_number(working_directory):
    (working_directory / "list.txt").write_text("a b.flac\r\nmissing.wav")
    message = get_cli_error("predict", "--files-from", "list.txt")
    assert "line 2: missing.wav does not exist" in message


def test_missing_audio_file_is_reported(tmp_path):
    message = get_cli_error("predict", *MODEL_ARGUMENTS, FRENCH_CLIP_PATH, tmp_path / "missing.wav")
    assert "missing.wav does not exist" in message


def test_input_argument_is_required():
    assert "No input. Pass audio files" in get_cli_error("predict")


def test_html_option_rejects_audio_path(working_directory):
    message = get_cli_error("predict", *MODEL_ARGUMENTS, "a b.flac", "--html", "a b.flac")
    assert "--html requires a file path such as predictions.html" in message


def test_model_option_excludes_checkpoint_option():
    arguments = (*MODEL_ARGUMENTS, *TINY_CHECKPOINT_ARGUMENTS, FRENCH_CLIP_PATH)
    assert "a model or a checkpoint, not both" in get_cli_error("predict", *arguments)


def test_invalid_channel_is_rejected():
    message = get_cli_error("predict", *MODEL_ARGUMENTS, "--channel", "left", FRENCH_CLIP_PATH)
    assert "not 'left'" in message


def test_out_of_range_rejection_rate_is_rejected():
    message = get_cli_error("predict", *MODEL_ARGUMENTS, "--decline", 5, FRENCH_CLIP_PATH)
    assert "decline must be at least 0 and below 1" in message


def test_predict_finds_exactly_the_audio_files_in_directory(tmp_path):
    audio_contents = {
        "a.MOV": make_recording("MOV", 2),
        "b.mkv": make_recording("MKV", 2),
        "c.ts": make_recording("TS", 2),
        "take 1": make_recording("FLAC", 2),
        "d.dat": make_recording("MP3", 2),
        "e.raw": make_recording("WAV", 2)[44:],
    }
    for file_name, content in audio_contents.items():
        (tmp_path / file_name).write_bytes(content)
    for seed in range(20):
        (tmp_path / f"{seed}.feats").write_bytes(np.random.default_rng(seed).bytes(50_000))
    result = invoke_cli("predict", "-m", MODEL_V1_PATH, tmp_path, "--json")
    file_names = {Path(json.loads(line)["path"]).name for line in result.stdout.splitlines()}
    assert file_names == set(audio_contents)


@pytest.fixture(scope="module")
def predict_arguments(tmp_path_factory):
    audio_path = write_audio(tmp_path_factory.mktemp("audio") / "<b>.wav", read_demo_clip(20))
    return ["predict", "--model", MODEL_V2_PATH, "--model", MODEL_V1_PATH, audio_path]


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    return tmp_path_factory.mktemp("page") / "page.html"


@pytest.fixture(scope="module")
def predict_result(predict_arguments, page_path):
    return invoke_cli(*predict_arguments, "--html", page_path, "--embed-audio")


@pytest.fixture(scope="module")
def page_html(predict_result, page_path):
    assert predict_result.exit_code == 0, predict_result.output
    return page_path.read_text()


def test_table_has_one_row_per_model(predict_result):
    _header, first_row, second_row, _page_line = predict_result.stdout.splitlines()
    assert MODEL_V2_PATH.name in first_row
    assert MODEL_V1_PATH.name in second_row


def test_csv_rows_follow_model_argument_order(predict_arguments):
    rows = read_csv(io.StringIO(invoke_cli(*predict_arguments, "--csv").stdout))
    assert rows["model"].tolist() == [str(MODEL_V2_PATH), str(MODEL_V1_PATH)]


def test_page_escapes_file_name(page_html):
    assert "&lt;b&gt;.wav" in page_html


def test_page_embeds_audio_as_data_url(page_html):
    assert "data:audio/mpeg;base64" in page_html


def test_page_contains_each_model_name(page_html):
    assert MODEL_V1_PATH.name in page_html
    assert MODEL_V2_PATH.name in page_html
