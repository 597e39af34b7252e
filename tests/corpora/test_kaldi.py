"""The `kaldi` layout: channel selection and shell pipelines in `wav.scp`."""

from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slidcli import InputError
from slidcli.corpora.layout_detection import detect_layout
from slidcli.corpora.listing import list_clips
from tests.corpora.builders import append_text, run_extract, write_kaldi
from tests.helpers import load_npz, read_demo_clip, write_audio

# The contents of `wav.scp` and `segments` for each notation of a channel.
CHANNEL_NOTATIONS = {
    "segment_index": ("call call.sph\n", "a call 0 2 0\nb call 0 2 1\n"),
    "segment_letter": ("call call.sph\n", "a call 0 2 A\nb call 0 2 B\n"),
    "sph2pipe": (
        "a sph2pipe -f wav -p -c 1 call.sph |\nb /kaldi/sph2pipe -c2 -t 0:2 'call.sph'|\n",
        "",
    ),
    "sph2pipe_with_segments": (
        "l sph2pipe -c 1 call.sph |\nr sph2pipe -f wav -p -c 2 call.sph |\n",
        "a l 0 2\nb r 0 2 0\n",
    ),
}


@pytest.fixture(scope="module")
def channel_samples():
    return [read_demo_clip(0)[:16_000], read_demo_clip(100)[:16_000]]


@pytest.fixture(scope="module")
def mono_features(tmp_path_factory, channel_samples):
    """The feature matrix of the two channels, each stored as a mono file."""
    directory = tmp_path_factory.mktemp("mono")
    for label, samples in zip(("es", "fr"), channel_samples):
        write_audio(directory / "corpus" / label / "channel.wav", samples)
    return load_npz(run_extract(directory, "folders")["features"])["X"]


@pytest.fixture(scope="module", params=CHANNEL_NOTATIONS)
def stereo_result(request, tmp_path_factory, channel_samples):
    """The extraction result for a stereo recording with an utterance on each channel."""
    wav_scp_text, segments_text = CHANNEL_NOTATIONS[request.param]
    directory = tmp_path_factory.mktemp("stereo")
    corpus_directory = directory / "corpus"
    write_audio(corpus_directory / "call.sph", np.column_stack(channel_samples), format="NIST")
    append_text(corpus_directory / "wav.scp", wav_scp_text)
    append_text(corpus_directory / "utt2lang", "a es\nb fr\n")
    if segments_text:
        append_text(corpus_directory / "segments", segments_text)
    return run_extract(directory, "kaldi")


@pytest.fixture
def marker_path(tmp_path):
    """The file that a pipeline in the corpus at `tmp_path` creates if it is executed."""
    path = tmp_path / "executed"
    write_kaldi(tmp_path)
    append_text(tmp_path / "wav.scp", f"piped touch {path} |\n")
    return path


@pytest.mark.slow
def test_channel_features_equal_mono_file_features(stereo_result, mono_features):
    assert_array_equal(load_npz(stereo_result["features"])["X"], mono_features)


@pytest.mark.slow
def test_exported_manifest_preserves_channels(tmp_path, stereo_result, mono_features):
    result = run_extract(tmp_path, "manifest", stereo_result["manifest"])
    assert_array_equal(load_npz(result["features"])["X"], mono_features)


@pytest.mark.usefixtures("marker_path")
def test_shell_pipeline_error_names_recording_id(tmp_path):
    with pytest.raises(InputError, match="piped is a shell pipeline"):
        list_clips(detect_layout(tmp_path))


def test_shell_pipeline_is_not_executed(tmp_path, marker_path):
    with suppress(InputError):
        list_clips(detect_layout(tmp_path))
    assert not marker_path.exists()


@pytest.mark.parametrize(
    "pipeline",
    [
        pytest.param("sph2pipe a.sph | sox - -t wav - |", id="second_command"),
        pytest.param("sph2pipe -c 3 a.sph |", id="invalid_channel"),
        pytest.param("sph2pipe -h h a.sph |", id="unsupported_option"),
        pytest.param("|", id="empty"),
    ],
)
def test_unsupported_pipeline_raises_input_error(tmp_path, pipeline):
    append_text(tmp_path / "wav.scp", f"a {pipeline}\n")
    with pytest.raises(InputError, match="shell pipeline"):
        list_clips(detect_layout(tmp_path))
