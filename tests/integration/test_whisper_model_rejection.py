"""Rejection by a trained Whisper model, and its consistency between `predict` and `evaluate`."""

import json

import numpy as np
import pandas as pd
import pytest

import slidcli
from slidcli.audio import effects
from slidcli.errors import InputError
from tests.helpers import (
    MANIFEST_CORPUS,
    WHISPER_TINY_OPTIONS,
    Project,
    invoke_cli,
    read_csv,
    read_demo_rows,
    read_report_table,
    run_predict,
    synthesise_melody,
    write_audio,
    write_manifest,
)
from tests.inference.support import BACKGROUND_NOISE, SAMPLE_RATE, SHORT_FRENCH_SPEECH

pytestmark = [pytest.mark.network, pytest.mark.slow]

SPEECH_TRANSFORMS = {
    "cropped": lambda samples: effects.crop_loudest_window(samples, 24_000),
    "gsm_codec": lambda samples: effects.apply_telephone_codec(
        samples, SAMPLE_RATE, "GSM610", limit_band=True
    ),
    "leading_noise": lambda samples: np.concatenate([BACKGROUND_NOISE, samples]),
    "leading_music": lambda samples: np.concatenate([synthesise_melody(8), samples]),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A whisper-tiny project with default settings, and test clips that must be rejected."""
    directory = tmp_path_factory.mktemp("whisper_project")
    write_manifest(directory / "clips.csv", read_demo_rows(10))
    reversed_speech = SHORT_FRENCH_SPEECH[::-1]
    waveforms = {
        "leading_music": np.concatenate([synthesise_melody(5), SHORT_FRENCH_SPEECH]),
        "long": np.concatenate(
            [synthesise_melody(20), SHORT_FRENCH_SPEECH, BACKGROUND_NOISE, reversed_speech]
        ),
        "reversed": reversed_speech,
        "music": synthesise_melody(6),
        "silent": np.zeros(SAMPLE_RATE),
        "too_short": SHORT_FRENCH_SPEECH[8000:10_000],
    }
    edge_case_paths = [
        write_audio(directory / f"{stem}.wav", samples, SAMPLE_RATE)
        for stem, samples in waveforms.items()
    ]
    edge_case_rows = pd.DataFrame({"path": edge_case_paths, "label": "fr"})
    test_rows = pd.concat([read_demo_rows(6, offset=30), edge_case_rows])
    write_manifest(directory / "test.csv", test_rows[["path", "label"]])
    return Project(
        directory,
        corpus=MANIFEST_CORPUS,
        test={"layout": "manifest", "path": "test.csv"},
        features=[WHISPER_TINY_OPTIONS],
        select={},
    )


@pytest.fixture(scope="module")
def model_path(project):
    return project.run_command("train")["models"]["lda"]


@pytest.fixture(scope="module")
def model(model_path):
    return slidcli.load_model(model_path)


@pytest.mark.parametrize("transform_name", SPEECH_TRANSFORMS)
def test_degraded_speech_is_classified_correctly(model, transform_name):
    samples = SPEECH_TRANSFORMS[transform_name](SHORT_FRENCH_SPEECH.astype(float))
    assert model.predict(samples, SAMPLE_RATE).label == "fr"


def test_music_is_rejected_as_non_speech(model):
    assert model.predict(synthesise_melody(8), SAMPLE_RATE).reason_code == "not_speech"


@pytest.fixture(scope="module")
def rejection_count_by_rate(project, model_path):
    audio_paths = [project.directory / "reversed.wav", *read_demo_rows(4, offset=30)["path"]]
    rejection_counts = {}
    for rejection_rate in (0, 0.5, 0.99):
        predictions = run_predict("-m", model_path, "--decline", rejection_rate, *audio_paths)
        rejection_counts[rejection_rate] = sum(row["label"] is None for row in predictions)
    return rejection_counts


def test_zero_rejection_rate_accepts_all_speech(rejection_count_by_rate):
    assert rejection_count_by_rate[0] == 0


def test_rejection_count_increases_with_rejection_rate(rejection_count_by_rate):
    assert rejection_count_by_rate[0] < rejection_count_by_rate[0.5] < rejection_count_by_rate[0.99]


def test_zero_rejection_rate_still_rejects_music(project, model_path):
    [prediction] = run_predict("-m", model_path, "--decline", 0, project.directory / "music.wav")
    assert prediction["reason_code"] == "not_speech"


@pytest.fixture(scope="module")
def predictions(project, model_path):
    """The output of `slid predict` for the test corpus, with the column `true_label` added."""
    clips = read_csv(project.directory / "test.csv")
    rows = run_predict("-m", model_path, *clips["path"])
    return pd.DataFrame(rows).assign(true_label=clips["label"])


@pytest.fixture(scope="module")
def evaluation_results(project, model_path):
    """The results of `slid evaluate` with and without `--model`."""
    result = invoke_cli(*project.build_arguments("evaluate"), "--model", model_path, "--json")
    assert result.exit_code == 0, result.output
    return {"saved_model": json.loads(result.stdout), "config": project.run_command("evaluate")}


def test_evaluation_corpus_triggers_non_speech_reason_codes(predictions):
    assert {"silent", "too_short", "not_speech"} <= set(predictions["reason_code"])


@pytest.mark.parametrize("model_source", ["config", "saved_model"])
def test_evaluate_coverage_matches_predict(evaluation_results, predictions, model_source):
    expected_coverage = predictions["label"].notna().mean()
    assert evaluation_results[model_source]["answered"] == pytest.approx(expected_coverage)


@pytest.mark.parametrize("model_source", ["config", "saved_model"])
def test_evaluate_selective_accuracy_matches_predict(evaluation_results, predictions, model_source):
    accepted_rows = predictions.dropna(subset="label")
    expected_accuracy = (accepted_rows["label"] == accepted_rows["true_label"]).mean()
    assert evaluation_results[model_source]["accuracy_answered"] == pytest.approx(expected_accuracy)


def test_reason_codes_from_cached_quality_match_predict(evaluation_results, predictions):
    rows = read_csv(evaluation_results["saved_model"]["predictions"]).merge(predictions, on="path")
    # `predict` splits this clip into windows, whereas its cached quality describes one segment.
    rows = rows[~rows["path"].str.endswith("long.wav")]
    assert rows["declined"].tolist() == rows["reason_code"].fillna("").tolist()


def test_report_contains_risk_coverage_table(evaluation_results):
    assert len(read_report_table(evaluation_results["saved_model"], "error_by_share")) > 5


def test_evaluation_on_disjoint_clips_is_not_marked_leaky(evaluation_results):
    assert "leaky" not in evaluation_results["saved_model"]["protocol"]


def test_evaluation_on_training_clips_is_marked_leaky(project, model_path):
    overrides = {"test": None, "corpus.labels": ["fr", "es"]}
    result = slidcli.Experiment(project.config_path, overrides).evaluate(model_path)
    assert "leaky: it was trained on 40 of" in result.protocol


def test_evaluation_with_disjoint_labels_raises_input_error(project, model_path):
    overrides = {"test.rename": {"es": "a", "fr": "b", "it": "c"}}
    with pytest.raises(InputError, match=r"match no label of .* Map them with corpus\.rename"):
        slidcli.Experiment(project.config_path, overrides).evaluate(model_path)
