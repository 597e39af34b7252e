"""Write `fixtures/` with the code of commit 9e3939b. From the repository root:

    git worktree add /tmp/slid-9e3939b 9e3939b
    cd tests && PYTHONPATH=/tmp/slid-9e3939b python -m compatibility.create_fixtures

The fixtures stand for files that users already have. Never write them with later code.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import slidcli

from .experiments import (
    AUDIO_CONFIG,
    FIXTURE_DIRECTORY,
    TABLE_CONFIG,
    WHISPER_CONFIG,
    create_audio_corpus,
    write_config,
    write_json,
)
from .prediction_inputs import MODEL_LABELS, STRICT_REJECTION_RATE, load_prediction_inputs


def create_table(path: Path) -> None:
    """Write 72 rows of 3 labels and 12 speakers, with 4 informative features among 12."""
    label_indices = np.arange(72) % 3
    matrix = np.random.default_rng(0).standard_normal((72, 12))
    matrix[:, :4] += np.array([[1, -1, 0, 1], [0, 1, -1, -1], [-1, 0, 1, 0]])[label_indices]
    table = pd.DataFrame(matrix.round(3)).add_prefix("feature_")
    table.insert(0, "speaker", [f"speaker{row % 12}" for row in range(72)])
    table.insert(0, "label", np.array(["de", "en", "fr"])[label_indices])
    table.to_csv(path, index=False)


def create_table_fixtures(directory: Path) -> None:
    create_table(directory / "table.csv")
    shutil.copyfile(directory / "table.csv", FIXTURE_DIRECTORY / "corpus.csv")
    experiment = slidcli.Experiment(write_config(directory, TABLE_CONFIG))
    evaluation, comparison = experiment.evaluate(), experiment.compare()
    shutil.copyfile(evaluation.run / "masks.npz", FIXTURE_DIRECTORY / "masks.npz")
    shutil.copyfile(evaluation.predictions_file, FIXTURE_DIRECTORY / "predictions.csv")
    shutil.copyfile(comparison.table_file, FIXTURE_DIRECTORY / "compare_table.csv")
    shutil.copytree(directory / "runs/.finished", FIXTURE_DIRECTORY / "finished")
    for pattern in ("records/*", "config.yaml", "compare-*/config.yaml", "compare-*/records/*"):
        for path in evaluation.run.glob(pattern):
            destination = FIXTURE_DIRECTORY / path.relative_to(directory)
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, destination)
    runs = [
        {
            "folder": run.folder.relative_to(directory).as_posix(),
            "command": run.command,
            "accuracy": run.accuracy,
            "timestamp": run.date.timestamp(),
        }
        for run in experiment.runs()
    ]
    write_json(FIXTURE_DIRECTORY / "runs.json", runs)


def create_audio_fixtures(directory: Path) -> None:
    create_audio_corpus(directory, MODEL_LABELS)
    config = AUDIO_CONFIG | {"features": ["mfcc_lpc"], "augment": ["speed"]}
    features_path = slidcli.Experiment(write_config(directory, config)).extract().features
    shutil.copyfile(features_path, FIXTURE_DIRECTORY / "features_v2.npz")

    model_path = slidcli.Experiment(write_config(directory, WHISPER_CONFIG)).train().models["lda"]
    shutil.copyfile(model_path, FIXTURE_DIRECTORY / "whisper_model_v2.npz")
    model, predictions = slidcli.load_model(model_path), {}
    strict_model = slidcli.load_model(model_path, decline=STRICT_REJECTION_RATE)
    for name, (samples, sample_rate) in load_prediction_inputs().items():
        prediction = model.predict(samples, sample_rate)
        predictions[name] = {
            field: getattr(prediction, field) for field in ("label", "reason_code", "probabilities")
        } | {"strict_reason_code": strict_model.predict(samples, sample_rate).reason_code}
    write_json(FIXTURE_DIRECTORY / "whisper_predictions.json", predictions)


if __name__ == "__main__":
    shutil.rmtree(FIXTURE_DIRECTORY, ignore_errors=True)
    FIXTURE_DIRECTORY.mkdir()
    # Saved configs and features files record absolute corpus paths, which no test reads.
    with tempfile.TemporaryDirectory(prefix="slid-fixtures-") as temporary_directory:
        create_table_fixtures(Path(temporary_directory).resolve())
        create_audio_fixtures(Path(temporary_directory).resolve())
