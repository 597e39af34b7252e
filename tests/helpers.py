"""Test data, project builders, and wrappers that run the `slid` command in the test process."""

import importlib.util
import json
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import yaml
from typer.testing import CliRunner

from slidcli.cli.app import app
from slidcli.config.load import ConfigSource
from slidcli.experiment.run import prepare_run
from slidcli.experiment.workspace import open_workspace
from slidcli.features import FEATURE_SETS
from slidcli.store.files import write_bytes

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
DEMO_DIRECTORY = REPOSITORY_ROOT / "data" / "demo"
STORED_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored"
MODEL_V1_PATH = STORED_DIRECTORY / "model_v1.npz"
MODEL_V2_PATH = STORED_DIRECTORY / "model_v2.npz"
WHISPER_MODEL_V1_PATH = STORED_DIRECTORY / "whisper_model_v1.npz"
MANIFEST_CORPUS = {"layout": "manifest", "path": "clips.csv"}
TABLE_CORPUS = {"layout": "table", "path": "table.csv"}
SLID_COMMAND = [sys.executable, "-m", "slidcli"]
WHISPER_TINY_OPTIONS = {"kind": "whisper", "checkpoint": "openai/whisper-tiny", "backend": "onnx"}
WAV2VEC2_OPTIONS = {"kind": "encoder", "checkpoint": "facebook/wav2vec2-base-960h"}


def require_module(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


def invoke_cli(*arguments, stdin=None):
    return CliRunner().invoke(
        app, [str(argument) for argument in arguments], stdin, catch_exceptions=False
    )


def run_predict(*arguments, stdin=None):
    result = invoke_cli("predict", "--json", *arguments, stdin=stdin)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def get_cli_error(*arguments):
    result = invoke_cli(*arguments)
    assert result.exit_code == 2, result.output
    return result.stderr


class Project:
    """A config file in a temporary directory, on which tests run commands.

    In the keyword `settings` of its methods, `__` stands for the dots of a `--set` key.
    """

    def __init__(self, directory, **config):
        self.directory = directory
        self.runs_directory = directory / "runs"
        self.config_path = directory / "config.yaml"
        defaults = {"select": {"budget": 60}, "evaluate": {"audit": False}, "compute": {"jobs": 1}}
        self.config_path.write_text(yaml.safe_dump(defaults | config), encoding="utf-8")

    def build_arguments(self, command, **settings):
        overrides = [
            f"--set={key.replace('__', '.')}={json.dumps(value)}" for key, value in settings.items()
        ]
        return [command, "--config", str(self.config_path), *overrides]

    def run_command(self, command, **settings):
        result = invoke_cli(*self.build_arguments(command, **settings), "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def get_cli_error(self, command, **settings):
        return get_cli_error(*self.build_arguments(command, **settings))

    @contextmanager
    def open_run(self, **settings):
        overrides = {key.replace("__", "."): value for key, value in settings.items()}
        config = ConfigSource.from_file(self.config_path).apply_overrides(overrides).build_config()
        with open_workspace(config, False) as workspace:
            yield prepare_run(config, workspace)


def create_speech_project(directory, rows=None, **config):
    """Return a project on the manifest `rows`; by default, 48 demo clips with two folds."""
    write_manifest(directory / "clips.csv", read_demo_rows(8) if rows is None else rows)
    return Project(directory, **{"corpus": MANIFEST_CORPUS, "split": {"folds": 2}} | config)


def create_table_project(directory, rows=None, **config):
    """Return a project on the feature table `rows`; by default, synthetic with three folds."""
    project = Project(directory, **{"corpus": TABLE_CORPUS, "split": {"folds": 3}} | config)
    write_table(project, make_synthetic_table() if rows is None else rows)
    return project


def write_table(project, rows, file_name="table.csv"):
    rows.to_csv(project.directory / file_name, index=False)


def extract_arrays(project, **settings):
    """Run `extract` on `project`, and return the arrays of its features file."""
    return load_npz(project.run_command("extract", **settings)["features"])


def disable_figure_rendering(monkeypatch):
    """Replace the figures of reports, which dominate the run time, with empty files."""

    def write_empty_figure(plot, pdf_path):
        write_bytes(pdf_path, b"")
        return ""

    monkeypatch.setattr("slidcli.report.page._render_plot", write_empty_figure)


def load_npz(path):
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def read_csv(path):
    return pd.read_csv(path, keep_default_na=False, dtype={"label": str, "predicted": str})


def read_report_table(result, name):
    return read_csv(Path(result["report"]).parent / "tables" / f"{name}.csv")


def read_demo_rows(clips_per_speaker, offset=0):
    """Return `clips_per_speaker` manifest rows of each demo speaker, with absolute paths."""
    rows = pd.read_csv(DEMO_DIRECTORY / "manifest.csv")
    clip_indices = rows.groupby("speaker").cumcount()
    rows = rows[clip_indices.between(offset, offset + clips_per_speaker - 1)]
    paths = [str(DEMO_DIRECTORY / path) for path in rows["path"]]
    return rows.assign(path=paths).reset_index(drop=True)


def write_manifest(path, rows):
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def read_demo_clip(index=0):
    """Return the 8 kHz samples of the demo clip at `index` in the manifest."""
    return soundfile.read(read_demo_rows(48)["path"][index])[0]


def read_resampled_demo_clip(index=100):
    """Return a demo clip as float32 samples at 16 kHz. The default `index` is a French clip."""
    import soxr

    return soxr.resample(read_demo_clip(index), 8000, 16_000).astype(np.float32)


def synthesise_melody(seconds):
    """Return `seconds` of decaying harmonic notes at 16 kHz, as non-stationary music."""
    times = np.arange(8000) / 16_000
    rng = np.random.default_rng(0)
    pitches = 220 * 2 ** (rng.integers(0, 12, (2 * seconds, 1, 1)) / 12) * np.arange(1, 9)[:, None]
    return 0.03 * (np.sin(2 * np.pi * pitches * times).sum(axis=1) * np.exp(-5 * times)).ravel()


def resolve_feature_set(options):
    return FEATURE_SETS.parse_component(options).resolve_defaults()


def synthesise_wideband(samples, seed=0):
    """Upsample 8 kHz `samples` to 16 kHz, and fill the upper band with modulated noise."""
    import soxr

    upsampled = soxr.resample(samples, 8000, 16_000)
    noise = np.random.default_rng(seed).standard_normal(len(upsampled))
    return upsampled + 0.1 * np.abs(upsampled) * noise


def write_audio(path, samples, sample_rate=8000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, sample_rate, **options)
    return path


def make_synthetic_data(
    row_count=240, feature_count=30, informative_count=4, class_count=3, seed=0
):
    """Return `X`, `y` and speakers. Only the first `informative_count` features depend on `y`."""
    rng = np.random.default_rng(seed)
    speakers = np.arange(row_count) % (8 * class_count)
    y = speakers % class_count
    X = rng.standard_normal((row_count, feature_count))
    for column in range(informative_count):
        X[:, column] += 2.0 * (y == column % class_count)
    return X.astype(np.float32), y, speakers


def make_synthetic_table(labels=("a", "b", "c"), **options):
    X, y, speakers = make_synthetic_data(class_count=len(labels), **options)
    metadata = {"label": np.array(labels)[y], "speaker": [f"s{number}" for number in speakers]}
    return pd.DataFrame(metadata | {f"x{index}": column for index, column in enumerate(X.T)})


def make_speaker_confounded_table(speakers_per_label, feature_count=20, seed=0):
    """Return a table of three labels whose features depend on the speaker and not on the label."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(3 * speakers_per_label), 10)
    X = 2 * rng.standard_normal((3 * speakers_per_label, feature_count))[speaker]
    X += rng.standard_normal(X.shape)
    metadata = {"label": np.array(list("abc"))[speaker % 3], "speaker": [f"s{n}" for n in speaker]}
    return pd.DataFrame(metadata | {f"x{index}": column for index, column in enumerate(X.T)})
