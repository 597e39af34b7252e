"""The report of undecodable audio in the output of `extract` and `predict`."""

import json
import subprocess
from types import SimpleNamespace

import pytest

import slidcli
from tests.audio.decoding import decode_file, write_file
from tests.helpers import (
    MODEL_V1_PATH,
    SLID_COMMAND,
    create_speech_project,
    invoke_cli,
    read_csv,
    read_demo_rows,
    write_manifest,
)
from tests.recordings import make_recording, overwrite_with_zeros


def write_corrupt_clip(directory, format_name):
    content = overwrite_with_zeros(make_recording(format_name, 10), 0.3, 2000)
    path = write_file(directory, content, f"corrupt.{format_name.lower()}")
    return SimpleNamespace(path=path, losses=decode_file(path).losses)


@pytest.fixture(scope="module")
def corrupt_m4a(tmp_path_factory):
    return write_corrupt_clip(tmp_path_factory.mktemp("clips"), "M4A")


@pytest.fixture(scope="module")
def corrupt_mp3(tmp_path_factory):
    return write_corrupt_clip(tmp_path_factory.mktemp("clips"), "MP3")


@pytest.fixture(scope="module")
def extract_results(tmp_path_factory, corrupt_m4a):
    """The results for a corpus with one corrupt clip, and then for a cached subset of it."""
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    rows = read_demo_rows(8)
    rows.loc[0, "path"] = corrupt_m4a.path
    results = {}
    for cache_state, clip_count in [("cold_cache", 48), ("warm_cache", 47)]:
        write_manifest(project.directory / "clips.csv", rows[:clip_count])
        result = project.run_command("extract", audio__sample_rate=8000)
        incomplete_table = read_csv(f"{result['run']}/incomplete.csv")
        results[cache_state] = result | {"incomplete_table": incomplete_table}
    return results


@pytest.fixture(params=["cold_cache", "warm_cache"])
def extract_result(request, extract_results):
    return extract_results[request.param]


@pytest.fixture(scope="module")
def predict_process(corrupt_mp3):
    """A subprocess, because FFmpeg would write to file descriptor 2, not to `sys.stderr`."""
    command = [*SLID_COMMAND, "predict", "-m", MODEL_V1_PATH, corrupt_mp3.path, "--json"]
    return subprocess.run(command, capture_output=True)


def test_extract_lists_incomplete_clip(extract_result, corrupt_m4a):
    [clip] = extract_result["incomplete"]
    assert clip["path"] == corrupt_m4a.path
    assert clip["lost_seconds"] == corrupt_m4a.losses.lost_seconds


def test_extract_note_states_lost_seconds(extract_result, corrupt_m4a):
    assert f"{corrupt_m4a.losses.lost_seconds:.2f} s" in extract_result["notes"][-1]


def test_incomplete_csv_contains_note(extract_result):
    [clip] = extract_result["incomplete"]
    assert extract_result["incomplete_table"]["note"].tolist() == [clip["note"]]


def test_incomplete_clip_is_cached(extract_results):
    assert extract_results["warm_cache"]["extracted"] == 0


@pytest.mark.slow
def test_predict_keeps_stderr_empty_for_corrupt_clip(predict_process):
    assert predict_process.stderr == b""


@pytest.mark.slow
def test_predict_json_reports_loss(predict_process, corrupt_mp3):
    prediction = json.loads(predict_process.stdout)
    assert prediction["note"] == corrupt_mp3.losses.note
    assert prediction["lost_seconds"] > 0.1


@pytest.mark.parametrize("output_option", ["--csv", "--timeline"])
def test_predict_prints_note(corrupt_mp3, output_option):
    result = invoke_cli("predict", "-m", MODEL_V1_PATH, corrupt_mp3.path, output_option)
    assert corrupt_mp3.losses.note in result.stdout


@pytest.fixture(scope="module")
def html_outputs(tmp_path_factory, corrupt_mp3):
    page_path = tmp_path_factory.mktemp("html") / "page.html"
    result = invoke_cli("predict", "-m", MODEL_V1_PATH, corrupt_mp3.path, "--html", page_path)
    return {"stdout": result.stdout, "page": page_path.read_text(encoding="utf-8")}


@pytest.mark.parametrize("output_name", ["stdout", "page"])
def test_predict_html_reports_note(html_outputs, corrupt_mp3, output_name):
    assert corrupt_mp3.losses.note in html_outputs[output_name]


def test_intact_clip_has_no_note():
    assert slidcli.load_model(MODEL_V1_PATH).predict(read_demo_rows(1)["path"][0]).note is None
