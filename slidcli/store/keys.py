"""Cache keys and seeds, as pure functions of the inputs that determine a result."""

import hashlib
import io
import json
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np

KEY_LENGTH = 32  # in hexadecimal digits


class SeedName(StrEnum):
    """The strings from which seeds are derived. Changing a value changes stored results."""

    # These three are also the names of the built-in protocols, in file names and results.
    MAIN_PROTOCOL = "main"
    SEEN_SPEAKERS_PROTOCOL = "heard_voices"
    AS_PUBLISHED_PROTOCOL = "as_published"

    CORPUS_PARTITION = "part"
    CLIP_SAMPLING = "draw"
    OUTER_FOLDS = "folds"
    SEEN_SPEAKER_FOLDS = "heard"
    AS_PUBLISHED_FOLDS = "published"
    CALIBRATION_FOLDS = "voices"
    CALIBRATION_HOLDOUT = "reserve"
    INNER_FOLDS = "inner"
    MIXED_DURATION_SAMPLING = "mixed"
    FINAL_MODEL = "final"
    SEARCH = "search"
    FIT = "fit"


def _convert_to_json(value: Any) -> Any:
    """Convert an array, NumPy scalar or path `value` to a JSON value for `compute_key`."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        digest = hashlib.sha256(np.ascontiguousarray(value).view(np.uint8).data).hexdigest()
        return {"array": [value.dtype.str, value.shape, digest]}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"A value of type {type(value).__name__} cannot be part of a cache key.")


def compute_key(*components: Any) -> str:
    """Return a digest of `components`: JSON values, arrays or paths. Dict order is ignored."""
    text = json.dumps(components, sort_keys=True, default=_convert_to_json)
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]


def derive_seed(*components: Any) -> int:
    """Return a 32-bit seed for `components`. Different components give independent seeds."""
    return int(compute_key(*components)[:8], 16)


def compute_hash64(content: bytes) -> int:
    """Return the 64-bit BLAKE2b hash of `content`."""
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())


def compute_file_digest(path: str | Path) -> str:
    """Return the SHA-256 digest of the file `path`, truncated to `KEY_LENGTH`."""
    with open(path, "rb") as file:
        return compute_stream_digest(file)


def compute_stream_digest(file: io.BufferedIOBase) -> str:
    """Return the SHA-256 digest of the binary `file`, truncated to `KEY_LENGTH`."""
    return hashlib.file_digest(file, "sha256").hexdigest()[:KEY_LENGTH]
