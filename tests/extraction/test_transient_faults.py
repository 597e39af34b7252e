"""An audio file that is unavailable while it is decoded, and intact afterwards."""

import errno
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

from slidcli.audio.concatenated_streams import StreamPartFile
from slidcli.extraction import worker
from tests.helpers import (
    create_speech_project,
    load_npz,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)

pytestmark = [
    pytest.mark.slow,
    # soundfile reads through a cffi callback, which cannot propagate the injected OSError.
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


def raise_io_error(*_):
    raise OSError(errno.EIO, "Input/output error")


def make_faulty_decoder(audio_path, fault):
    """Return a `decode_audio` that applies `fault` to `audio_path`, and then restores the file."""
    original_decode = worker.decode_audio
    original_content = audio_path.read_bytes()

    def decode_with_fault(path, *arguments, **options):
        if path != str(audio_path):
            yield from original_decode(path, *arguments, **options)
            return
        with pytest.MonkeyPatch.context() as monkeypatch:
            if fault == "unreadable":
                monkeypatch.setattr(StreamPartFile, "readinto", raise_io_error)
            elif fault == "missing":
                audio_path.unlink()
            else:
                audio_path.write_bytes(original_content[:9000])
            try:
                yield from original_decode(path, *arguments, **options)
            finally:
                if fault != "unreadable":
                    audio_path.write_bytes(original_content)

    return decode_with_fault


@pytest.fixture(scope="module", params=["missing", "truncated", "unreadable"])
def extractions(request, tmp_path_factory):
    """An `extract` with the fault, its retry, and an `extract` with an empty cache."""
    project = create_speech_project(tmp_path_factory.mktemp(request.param))
    audio_path = write_audio(project.directory / "faulty.wav", read_demo_clip(0))
    rows = read_demo_rows(8)
    rows.loc[0, "path"] = str(audio_path)
    write_manifest(project.directory / "clips.csv", rows)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(worker, "decode_audio", make_faulty_decoder(audio_path, request.param))
        error_message = project.get_cli_error("extract")
    return SimpleNamespace(
        error_message=error_message,
        retry_result=project.run_command("extract"),
        cold_result=project.run_command("extract", runs="cold"),
    )


def test_transient_fault_error_suggests_retry(extractions):
    assert "faulty.wav. Run the same command again" in extractions.error_message


def test_retry_extracts_only_affected_clip(extractions):
    assert extractions.retry_result["extracted"] == 1


@pytest.mark.parametrize("field", ["skipped", "incomplete"])
def test_retry_reports_no_defective_clip(extractions, field):
    assert extractions.retry_result[field] == []


def test_retry_features_equal_cold_cache_features(extractions):
    expected = load_npz(extractions.cold_result["features"])["X"]
    assert_array_equal(load_npz(extractions.retry_result["features"])["X"], expected)
