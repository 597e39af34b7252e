"""The feature vectors that stored models were trained on, and the version check on loading."""

import numpy as np
import pytest

import slidcli
from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd
from slidcli.features import FEATURE_SETS
from slidcli.inference.model_file import read_model
from tests.helpers import MODEL_V1_PATH, STORED_DIRECTORY, load_npz, read_demo_rows


def test_model_with_other_feature_version_is_rejected(monkeypatch):
    model_path = MODEL_V1_PATH
    feature_set = read_model(model_path).feature_sets[0]
    monkeypatch.setattr(type(feature_set), "version", 2)
    with pytest.raises(ValueError, match=r"has version 1 of .* computes version 2"):
        slidcli.load_model(model_path)


@pytest.mark.parametrize(
    "kind",
    [
        "mel_rasta_plp",
        "mfcc_lpc",
        pytest.param("mfcc_spectral", marks=pytest.mark.slow),
        "phoneme_frames",
    ],
)
def test_feature_vector_matches_stored_vector(kind):
    """A changed vector requires a new `version`, and a migration for stored models."""
    segment = next(FrontEnd().segment_audio(decode_audio(read_demo_rows(1)["path"][0])))
    feature_set = FEATURE_SETS.parse_component(kind)
    expected = load_npz(STORED_DIRECTORY / "vectors.npz")[f"{kind}_v{feature_set.version}"]
    vector = feature_set.extract_features(segment, 16_000).vector
    assert np.allclose(vector, expected, rtol=1e-3, atol=1e-3)
