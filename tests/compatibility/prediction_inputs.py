"""The audio for which `fixtures/whisper_predictions.json` holds the expected predictions."""

import numpy as np
import soundfile

from .experiments import DEMO_DIRECTORY

MODEL_LABELS = ["es", "fr"]
# A rejection rate that rejects some inputs as out-of-set. 0.3 and 0.5 reject the same ones.
STRICT_REJECTION_RATE = 0.4


def load_prediction_inputs() -> dict[str, tuple[np.ndarray, int]]:
    """Return samples and a sample rate by name. No clip is in the model's training set."""
    inputs = {}
    for speaker_directory in sorted(DEMO_DIRECTORY.glob("*/*/")):
        path = sorted(speaker_directory.glob("*.flac"))[-2]
        inputs[path.relative_to(DEMO_DIRECTORY).as_posix()] = soundfile.read(path)
    samples, sample_rate = next(iter(inputs.values()))
    times = np.arange(2 * sample_rate) / sample_rate
    return inputs | {
        "tone": (0.3 * np.sin(2 * np.pi * 440 * times), sample_rate),
        "silence": (np.zeros(2 * sample_rate), sample_rate),
        "short_clip": (samples[sample_rate // 4 :][: sample_rate // 8], sample_rate),
    }
