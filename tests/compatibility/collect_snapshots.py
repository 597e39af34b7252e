"""Collect field names, array names, folds and cache keys, none of which depends on rounding.

After an intended change, run `python -m tests.compatibility.collect_snapshots`, and review the
diff of `snapshots/`. A removed or renamed entry needs an upgrade step in CHANGELOG.md.
"""

import io
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from .experiments import (
    AUDIO_CONFIG,
    DEMO_DIRECTORY,
    FIXTURE_DIRECTORY,
    TABLE_CONFIG,
    WHISPER_CONFIG,
    create_audio_corpus,
    load_arrays,
    run_command,
    write_config,
    write_json,
)
from .schema_paths import flatten_schema

SNAPSHOT_DIRECTORY = Path(__file__).resolve().parent / "snapshots"
AUDIO_PATH = DEMO_DIRECTORY / "fr/june/agent-pass.flac"
# The keys of these --json fields are labels or config keys, not field names.
DATA_MAPPINGS = ("probabilities", "runners_up", "shares", "differences")


def iterate_key_paths(value: object, prefix: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            path = f"{prefix}.{key}" if prefix else key
            yield path
            if key not in DATA_MAPPINGS:
                yield from iterate_key_paths(item, path)
    elif isinstance(value, list):
        for item in value:
            yield from iterate_key_paths(item, f"{prefix}[]")


def list_key_paths(value: object) -> list[str]:
    return sorted(set(iterate_key_paths(value)))


def list_json_fields(output: str) -> list[str]:
    """Return the nested field names in one JSON document or in JSON Lines."""
    return sorted({p for line in output.splitlines() for p in list_key_paths(json.loads(line))})


def list_csv_columns(source: Path | io.StringIO) -> list[str]:
    return list(pd.read_csv(source, nrows=0))


def list_array_names(*paths: Path) -> list[str]:
    """Return the array names in `paths`, with `array:field` for each field of a record array."""
    names = set()
    for path in paths:
        for name, array in load_arrays(path).items():
            names.add(name)
            for field in array.dtype.names or ():
                names.add(f"{name}:{field}")
                names.update(f"{name}:{field}:{n}" for n in array.dtype[field].names or ())
    return sorted(names)


def list_header_keys(path: Path) -> list[str]:
    """Return the nested keys of the JSON header of a model or a features file."""
    arrays = load_arrays(path)
    return list_key_paths(json.loads(str(arrays["header" if "header" in arrays else "about"])))


def get_folds(predictions_path: Path) -> dict[str, str]:
    """Return the clip ids in each fold, separated by spaces."""
    predictions = pd.read_csv(predictions_path, dtype=str)
    return {fold: " ".join(sorted(rows["id"])) for fold, rows in predictions.groupby("fold")}


def list_cache_keys(directory: Path) -> list[str]:
    return sorted(path.stem for path in directory.iterdir())


def run_json_commands(config_path: Path, *commands: str) -> dict[str, str]:
    return {name: run_command(name, "--config", config_path, "--json") for name in commands}


def get_output_path(output: str, field: str) -> Path:
    return Path(json.loads(output)[field])


def collect_table_snapshot(directory: Path) -> dict:
    shutil.copyfile(FIXTURE_DIRECTORY / "corpus.csv", directory / "table.csv")
    config_path = write_config(directory, TABLE_CONFIG)
    commands = "extract", "select", "train", "evaluate", "compare", "status", "runs"
    outputs = run_json_commands(config_path, *commands)
    outputs["train --output"] = run_command(
        "train", "--config", config_path, "--json", "--output", directory / "model.npz"
    )
    run_directory = get_output_path(outputs["evaluate"], "run")
    features_path = get_output_path(outputs["extract"], "features")
    table_path = get_output_path(outputs["compare"], "table")
    finished_directories = sorted((directory / "runs/.finished").iterdir())
    return {
        "json_fields": {name: list_json_fields(output) for name, output in outputs.items()},
        "csv_columns": {
            "predictions.csv": list_csv_columns(run_directory / "predictions.csv"),
            "compare/table.csv": list_csv_columns(table_path),
            "compare/clips": list_csv_columns(min(table_path.parent.glob("clips/*.csv"))),
        },
        "folds": {"predictions.csv": get_folds(run_directory / "predictions.csv")},
        "cache_keys": {path.name: list_cache_keys(path) for path in finished_directories},
        "array_names": {
            "features": list_array_names(features_path),
            "masks": list_array_names(run_directory / "masks.npz"),
            "compare/masks": list_array_names(*table_path.parent.glob("masks/*/*.npz")),
            "tuned_model": list_array_names(run_directory / "models/svm.npz"),
            **{path.name: list_array_names(*path.iterdir()) for path in finished_directories},
        },
        "header_keys": {
            "features": list_header_keys(features_path),
            "tuned_model": list_header_keys(run_directory / "models/svm.npz"),
        },
    }


def collect_classifier_snapshot(directory: Path) -> dict:
    """Train each classifier that needs no extra."""
    shutil.copyfile(FIXTURE_DIRECTORY / "corpus.csv", directory / "table.csv")
    (directory / "attributes.csv").write_text("label,germanic,english\nde,1,0\nen,1,1\nfr,0,0\n")
    classifiers = [
        *("lda", "svm", "knn", "nb"),
        {"kind": "rf", "trees": 2},
        {"kind": "mlp", "hidden": 4, "epochs": 2},
        {"kind": "lm_network", "hidden": 2, "epochs": 2},
        {"kind": "fusion", "members": ["lda", "nb"]},
        {"kind": "attributes", "table": "attributes.csv", "classifier": "lda"},
    ]
    config = TABLE_CONFIG | {"select": {"method": "all"}, "classifiers": classifiers}
    output = run_command("train", "--config", write_config(directory, config), "--json")
    models = json.loads(output)["models"]
    return {
        "cache_keys": {"trials": list_cache_keys(directory / "runs/.finished/trials")},
        "array_names": {name: list_array_names(Path(path)) for name, path in models.items()},
        "header_keys": {name: list_header_keys(Path(path)) for name, path in models.items()},
    }


def collect_demo_snapshot(directory: Path) -> dict:
    """Evaluate the whole demo corpus under each protocol, with the default feature set."""
    config = AUDIO_CONFIG | {
        "corpus": {"layout": "manifest", "path": str(DEMO_DIRECTORY / "manifest.csv")},
        "evaluate": {"as_published": True, "audit": False},
    }
    outputs = run_json_commands(write_config(directory, config), "evaluate")
    run_directory = get_output_path(outputs["evaluate"], "run")
    model_path = run_directory / "models/lda.npz"
    return {
        "folds": {
            path.relative_to(run_directory).as_posix(): get_folds(path)
            for path in [
                run_directory / "predictions.csv",
                *sorted(run_directory.glob("predictions/*.csv")),
            ]
        },
        "cache_keys": {
            "shards": list_cache_keys(directory / "runs/cache/shards"),
            "trials": list_cache_keys(directory / "runs/.finished/trials"),
        },
        "array_names": {"model": list_array_names(model_path)},
        "header_keys": {"model": list_header_keys(model_path)},
    }


def collect_test_corpus_snapshot(directory: Path) -> dict:
    """Score and audit a `test` corpus, with joined feature sets that include frames."""
    create_audio_corpus(directory, ["es", "fr"])
    clips = pd.read_csv(directory / "clips.csv")
    is_test_clip = clips["voice"].isin(["july", "june"])
    clips[is_test_clip].to_csv(directory / "test.csv", index=False)
    # A duplicate clip ensures that the audit has a finding.
    shutil.copyfile(directory / clips["path"][0], directory / "duplicate.flac")
    training_clips = pd.concat([clips[~is_test_clip], clips[:1].assign(path="duplicate.flac")])
    training_clips.to_csv(directory / "clips.csv", index=False)
    config = AUDIO_CONFIG | {
        "test": {"layout": "manifest", "path": "test.csv"},
        "features": ["mfcc_lpc", "mfcc_spectral"],
        "evaluate": {"conditions": ["noisy"], "audit": False},
    }
    outputs = run_json_commands(write_config(directory, config), "extract", "evaluate", "audit")
    run_directory = get_output_path(outputs["evaluate"], "run")
    names = "clips", "test_clips", "skipped", "incomplete", "predictions", "predictions/answers"
    return {
        "json_fields": {name: list_json_fields(output) for name, output in outputs.items()},
        "csv_columns": {
            **{f"{name}.csv": list_csv_columns(run_directory / f"{name}.csv") for name in names},
            **{
                f"{name}.csv": list_csv_columns(get_output_path(outputs["audit"], name))
                for name in ("suspects", "flawed")
            },
        },
        "cache_keys": {"shards": list_cache_keys(directory / "runs/cache/shards")},
        "array_names": {
            "features": list_array_names(get_output_path(outputs["extract"], "features")),
            "shards": list_array_names(*directory.glob("runs/cache/shards/*/*.npz")),
            "trials": list_array_names(*directory.glob("runs/.finished/trials/*.npz")),
        },
    }


def collect_whisper_snapshot(directory: Path) -> dict:
    """Train on Whisper with its default augmentation and VAD, then predict and diarize."""
    create_audio_corpus(directory, ["es", "fr"])
    outputs = run_json_commands(write_config(directory, WHISPER_CONFIG), "extract", "train")
    features_path = get_output_path(outputs["extract"], "features")
    model_path = Path(json.loads(outputs["train"])["models"]["lda"])
    arguments = AUDIO_PATH, "--model", model_path, "--jobs=1"
    return {
        "json_fields": {
            command: list_json_fields(run_command(*command.split(), *arguments, "--json"))
            for command in ("predict", "predict --timeline", "diarize")
        },
        "csv_columns": {
            command: list_csv_columns(io.StringIO(run_command(*command.split(), *arguments)))
            for command in ("predict --csv", "predict --timeline --csv", "diarize --format=csv")
        },
        "cache_keys": {
            "shards": list_cache_keys(directory / "runs/cache/shards"),
            "trials": list_cache_keys(directory / "runs/.finished/trials"),
        },
        "array_names": {
            "features": list_array_names(features_path),
            "model": list_array_names(model_path),
            "trials": list_array_names(*directory.glob("runs/.finished/trials/*.npz")),
        },
        "header_keys": {
            "features": list_header_keys(features_path),
            "model": list_header_keys(model_path),
        },
    }


def collect_schema_snapshot(directory: Path) -> dict:
    """Group the key paths of `slid schema` by their top-level config key."""
    sections: dict[str, dict] = {}
    for path, description in flatten_schema(json.loads(run_command("schema"))).items():
        sections.setdefault(path.split(".")[0].split("(")[0].split("[")[0], {})[path] = description
    return {"schema": sections}


COLLECTORS = {
    "table": collect_table_snapshot,
    "classifiers": collect_classifier_snapshot,
    "demo": collect_demo_snapshot,
    "test_corpus": collect_test_corpus_snapshot,
    "whisper": collect_whisper_snapshot,
    "schema": collect_schema_snapshot,
}

if __name__ == "__main__":
    SNAPSHOT_DIRECTORY.mkdir(exist_ok=True)
    for scenario, collect_snapshot in COLLECTORS.items():
        with tempfile.TemporaryDirectory() as temporary_directory:
            snapshot = collect_snapshot(Path(temporary_directory).resolve())
        write_json(SNAPSHOT_DIRECTORY / f"{scenario}.json", snapshot)
