"""Evaluation and training with few clips, few speakers or short clips."""

from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import (
    load_npz,
    make_synthetic_table,
    read_csv,
    read_demo_rows,
    write_audio,
    write_manifest,
    write_table,
)
from tests.inference.support import SAMPLE_RATE, SHORT_FRENCH_SPEECH

RENDERS_FIGURES = True


@pytest.mark.slow
def test_clip_shorter_than_training_duration_is_predicted(speech_project):
    samples = SHORT_FRENCH_SPEECH[8000:24_000]
    short_clip_path = write_audio(speech_project.directory / "short.wav", samples, SAMPLE_RATE)
    short_clip_row = pd.DataFrame({"path": [short_clip_path], "label": "fr"})
    test_rows = pd.concat([read_demo_rows(1, offset=30), short_clip_row])
    write_manifest(speech_project.directory / "test.csv", test_rows[["path", "label"]])
    result = speech_project.run_command(
        "evaluate",
        test={"layout": "manifest", "path": "test.csv"},
        audio__durations=[1.2],
        select__method="all",
    )
    predictions = read_csv(Path(result["run"], "predictions/answers.csv"))
    assert len(predictions) == 7
    assert predictions["predicted"].all()


@pytest.mark.slow
def test_evaluation_without_selection_requires_no_inner_folds(speech_project):
    result = speech_project.run_command("evaluate", corpus__per_label=2, select__method="all")
    assert len(read_csv(result["predictions"])) == 6


@pytest.mark.parametrize("selection_method", ["all", "hs_nmr"])
def test_single_speaker_label_does_not_disable_calibration(table_project, selection_method):
    rows = make_synthetic_table(labels=("a", "b", "c", "d"))
    rows.loc[rows["label"] == "d", "speaker"] = "only"
    write_table(table_project, rows)
    result = table_project.run_command(
        "train", split__by="recording", select__method=selection_method
    )
    assert result["calibrated"]
    assert "novelty.axes" in load_npz(result["models"]["lda"])
