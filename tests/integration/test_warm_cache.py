"""After any change of the config or an input file, a warm cache gives the cold-cache results.

The cases are divided into classes, which `--dist loadscope` can assign to different workers.
"""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

from slidcli.config.schema import Config
from slidcli.options import Options
from tests.helpers import (
    MANIFEST_CORPUS,
    Project,
    invoke_cli,
    load_npz,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)

BASE_CONFIG = {
    "corpus": MANIFEST_CORPUS,
    "features": "mfcc_lpc",
    "split": {"folds": 2},
    "select": {"budget": 24, "method": {"kind": "hs_nmr", "population": 6}},
    "classifiers": ["lda", {"kind": "attributes", "table": "attributes.csv", "classifier": "lda"}],
    "evaluate": {"heard_voices": False, "audit": False},
}
ATTRIBUTE_TABLE = "label,first,second\nes,1,0\nfr,0,1\nit,0,0\n"

# A value for each config key that differs from its value in `BASE_CONFIG`.
CHANGED_VALUES = {
    "seed": 1,
    "corpus.layout": "folders",
    "corpus.path": "subset.csv",
    "corpus.labels": ["es", "it"],
    "corpus.rename": {"es": "it", "it": "es"},
    "corpus.where": {"room": {"not": "0"}},
    "corpus.exclude": ["audio/es/allison/0.wav"],
    "corpus.seconds": [0, 4.5],
    "corpus.per_label": 9,
    "corpus.part": "1/2",
    "corpus.target": "speaker",
    "test": {"layout": "manifest", "path": "test.csv", "separate_speakers": True},
    "audio.sample_rate": 11_025,
    "audio.channel": 0,
    "audio.segment": 1,
    "audio.durations": [1],
    "audio.train_on": "mixed",
    "audio.pieces": 1,
    "audio.speech_only": True,
    "features": "mfcc_spectral",
    "augment": ["noise"],
    "background": {"layout": "manifest", "path": "background.csv"},
    "split.by": "room",
    "split.folds": "each_speaker",
    "split.test_size": 0.4,
    "select.method": "anova",
    "select.method.population": 8,
    "select.budget": 30,
    "select.keep": 5,
    "select.over": "groups",
    "select.start": "stepwise",
    "select.noise_check": True,
    "select.fitness.classifier": "nb",
    "select.fitness.max_rows": 20,
    "select.fitness.folds": 2,
    "select.fitness.weight": 0.5,
    "classifiers": [{"kind": "lda", "shrinkage": 0.9}],
    "classifiers.tune": [
        {"kind": "lda", "tune": {"space": {"shrinkage": [0.1, 0.9]}, "budget": 4}}
    ],
    "evaluate.audit": True,
    "evaluate.importance": False,
    "evaluate.embed_audio": True,
    "evaluate.heard_voices": True,
    "evaluate.as_published": True,
    "evaluate.conditions": ["noisy"],
}
# The changes whose overrides are not `{key: value}`.
CUSTOM_OVERRIDES = {
    "corpus.layout": {"corpus": {"layout": CHANGED_VALUES["corpus.layout"], "path": "audio"}},
    "classifiers.tune": {"classifiers": CHANGED_VALUES["classifiers.tune"]},
}
# The settings without which a change is invalid or has no effect.
PREREQUISITES = {
    "corpus.part": {"split.by": "recording"},
    "corpus.target": {"classifiers": ["lda"]},
    "background": {"split.by": "recording", "corpus.target": "speaker", "classifiers": ["lda"]},
    "audio.train_on": {"audio.durations": [1, 0.5]},
    "audio.pieces": {"audio.durations": [1]},
    "select.keep": {"select.method": "anova"},
    "evaluate.embed_audio": {"evaluate.audit": True},
}
# The prefixes of the config keys that do not affect the results of `evaluate`.
EXEMPT_KEY_PREFIXES = (
    "name",
    "runs",
    "moved",
    "list_copies",
    "compute.",
    "compare.",
    "evaluate.tsne",
    "cascade",  # requires Whisper, so test_cascade.py changes it on a warm cache
    "corpus.separate_",
    "corpus.moved",
    "corpus.former_path",
    "corpus.list_copies",
)
# The changes that affect only the HTML page, which is not compared because it contains timings.
HTML_ONLY_CHANGES = {"evaluate.embed_audio"}
TIMING_TABLE_NAMES = {"times", "extraction_time", "mask_extraction_time"}


class FileEdit(NamedTuple):
    """A text replacement in an input file. Without `old_text`, the file's audio is replaced."""

    relative_path: str
    old_text: str | None = None
    new_text: str | None = None


FILE_EDITS = {
    "attribute_order": FileEdit(
        "attributes.csv", ATTRIBUTE_TABLE, "label,second,first\nes,0,1\nfr,1,0\nit,0,0\n"
    ),
    "attribute_name": FileEdit("attributes.csv", "second", "other"),
    "attribute_value": FileEdit("attributes.csv", "it,0,0", "it,1,1"),
    "clip_label": FileEdit("clips.csv", "/0.wav,es", "/0.wav,fr"),
    "clip_speaker": FileEdit("clips.csv", "/1.wav,es,allison", "/1.wav,es,july"),
    "clip_span": FileEdit("clips.csv", "/2.wav,es,allison,2,0", "/2.wav,es,allison,2,0.5"),
    "clip_audio": FileEdit("audio/es/allison/3.wav"),
}


def iterate_config_keys(section, prefix=""):
    for name in type(section).model_fields:
        value = getattr(section, name)
        if isinstance(value, Options) and not hasattr(value, "kind"):
            yield from iterate_config_keys(value, f"{prefix}{name}.")
        else:
            yield prefix + name


def test_every_config_key_has_a_changed_value():
    config_keys = iterate_config_keys(Config.model_validate({"corpus": BASE_CONFIG["corpus"]}))
    required_keys = {key for key in config_keys if not key.startswith(EXEMPT_KEY_PREFIXES)}
    assert required_keys - CHANGED_VALUES.keys() == set()


def write_stereo_corpus(directory):
    """Write six stereo clips of 2, 4 or 6 s for each demo speaker, and return the manifest rows."""
    rows = read_demo_rows(6)
    paths = [f"audio/{row.label}/{row.speaker}/{row.Index}.wav" for row in rows.itertuples()]
    for row_index, path in enumerate(paths):
        speaker_index, clip_index = divmod(row_index, 6)
        demo_index = 48 * speaker_index + clip_index
        channels = [read_demo_clip(demo_index + offset)[:16_000] for offset in (0, 6)]
        repeat_count = 1 + row_index % 3
        write_audio(directory / path, np.tile(np.column_stack(channels), (repeat_count, 1)))
    return rows[["path", "label", "speaker"]].assign(path=paths, room=rows.index % 3, start=0)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project whose runs directory `warm` has the results of `BASE_CONFIG`."""
    directory = tmp_path_factory.mktemp("warm_cache")
    rows = write_stereo_corpus(directory)
    write_manifest(directory / "clips.csv", rows)
    write_manifest(directory / "subset.csv", rows[1:])
    write_manifest(directory / "test.csv", read_demo_rows(2, offset=20))
    write_manifest(directory / "background.csv", read_demo_rows(1, offset=30).assign(label="other"))
    (directory / "attributes.csv").write_text(ATTRIBUTE_TABLE)
    project = Project(directory, **BASE_CONFIG)
    project.run_command("evaluate", runs="warm")
    return project


def run_evaluate(project, runs, overrides):
    return invoke_cli(*project.build_arguments("evaluate", runs=runs, **overrides), "--json")


def read_outputs(cli_result):
    """Return the metrics, notes, arrays and tables of an `evaluate`, which must have succeeded."""
    assert cli_result.exit_code == 0, cli_result.stderr
    result = json.loads(cli_result.stdout)
    run_directory = Path(result["run"])
    outputs = {"systems": result["systems"], "notes": result["notes"]}
    for path in run_directory.rglob("*.npz"):
        for array_name, array in load_npz(path).items():
            if array_name != "seconds":
                outputs[f"{path.relative_to(run_directory)}/{array_name}"] = array.tobytes()
    for path in run_directory.rglob("*.csv"):
        if path.stem not in TIMING_TABLE_NAMES:
            outputs[str(path.relative_to(run_directory))] = path.read_text()
    return outputs


def list_differences(first_outputs, second_outputs):
    names = first_outputs.keys() | second_outputs.keys()
    return sorted(name for name in names if first_outputs.get(name) != second_outputs.get(name))


@contextmanager
def apply_changes(project, change_names):
    """Edit the input files for the duration of the context, and yield the config overrides."""
    overrides = {}
    original_contents = {}
    try:
        for name in change_names:
            if name in CHANGED_VALUES:
                overrides |= PREREQUISITES.get(name, {})
                overrides |= CUSTOM_OVERRIDES.get(name, {name: CHANGED_VALUES[name]})
                continue
            edit = FILE_EDITS[name]
            path = project.directory / edit.relative_path
            original_contents.setdefault(path, path.read_bytes())
            if edit.old_text is None:
                write_audio(path, read_demo_clip(40))
            else:
                assert edit.old_text.encode() in original_contents[path]
                path.write_text(path.read_text().replace(edit.old_text, edit.new_text))
        yield overrides
    finally:
        for path, content in original_contents.items():
            path.write_bytes(content)


def run_warm_and_cold(project, change_names):
    """Return the CLI results of `evaluate` after the changes, with a warm and an empty cache."""
    shutil.rmtree(project.directory / "cold", ignore_errors=True)
    with apply_changes(project, change_names) as overrides:
        return run_evaluate(project, "warm", overrides), run_evaluate(project, "cold", overrides)


def assert_change_invalidates_cache(project, change_name):
    previous_outputs = read_outputs(
        run_evaluate(project, "warm", PREREQUISITES.get(change_name, {}))
    )
    warm_outputs, cold_outputs = map(read_outputs, run_warm_and_cold(project, [change_name]))
    if change_name not in HTML_ONLY_CHANGES:
        # A change without an effect could not detect a stale cache entry.
        assert list_differences(previous_outputs, cold_outputs)
    assert list_differences(warm_outputs, cold_outputs) == []


def parametrize_config_keys(keys):
    """Parametrise `config_key`, with the `network` marker on the key that loads the VAD model."""
    parameters = [
        pytest.param(key, marks=[pytest.mark.network] if key == "audio.speech_only" else [])
        for key in keys
    ]
    return pytest.mark.parametrize("config_key", parameters)


CORPUS_KEYS = [key for key in CHANGED_VALUES if key.startswith(("corpus", "test"))]
EXTRACTION_KEYS = [
    key for key in CHANGED_VALUES if key.startswith(("audio", "features", "augment"))
]
SELECTION_KEYS = [key for key in CHANGED_VALUES if key.startswith("select")]
REMAINING_KEYS = [
    key for key in CHANGED_VALUES if key not in CORPUS_KEYS + EXTRACTION_KEYS + SELECTION_KEYS
]


@pytest.mark.slow
class TestCorpusSettings:
    @parametrize_config_keys(CORPUS_KEYS)
    def test_warm_cache_equals_cold_cache(self, project, config_key):
        assert_change_invalidates_cache(project, config_key)


@pytest.mark.slow
class TestExtractionSettings:
    @parametrize_config_keys(EXTRACTION_KEYS)
    def test_warm_cache_equals_cold_cache(self, project, config_key):
        assert_change_invalidates_cache(project, config_key)


@pytest.mark.slow
class TestSelectionSettings:
    @parametrize_config_keys(SELECTION_KEYS)
    def test_warm_cache_equals_cold_cache(self, project, config_key):
        assert_change_invalidates_cache(project, config_key)


@pytest.mark.slow
class TestEvaluationSettings:
    @parametrize_config_keys(REMAINING_KEYS)
    def test_warm_cache_equals_cold_cache(self, project, config_key):
        assert_change_invalidates_cache(project, config_key)


@pytest.mark.slow
class TestFileEdits:
    @pytest.mark.parametrize("edit_name", FILE_EDITS)
    def test_warm_cache_equals_cold_cache(self, project, edit_name):
        assert_change_invalidates_cache(project, edit_name)


@pytest.mark.slow
@pytest.mark.network
class TestCombinedChanges:
    @settings(max_examples=8, suppress_health_check=[HealthCheck.too_slow])
    @given(
        change_names=st.lists(
            st.sampled_from([*CHANGED_VALUES, *FILE_EDITS]), min_size=2, max_size=3, unique=True
        )
    )
    def test_warm_cache_equals_cold_cache(self, project, change_names):
        warm_result, cold_result = run_warm_and_cold(project, change_names)
        if cold_result.exit_code == 2:
            # An invalid combination compares no results, so it does not count as an example.
            expected = cold_result.stderr.rpartition("Error:")[2]
            assert warm_result.stderr.rpartition("Error:")[2] == expected
            reject()
        assert list_differences(read_outputs(warm_result), read_outputs(cold_result)) == []
