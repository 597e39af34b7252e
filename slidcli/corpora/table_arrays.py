"""Reading of a feature table from arrays: a NumPy `.npz` file or a MATLAB `.mat` file."""

import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from slidcli.corpora.grouping_columns import assign_speakers, find_speaker_alias
from slidcli.corpora.table_cells import make_column_names
from slidcli.corpora.table_columns import TableColumns
from slidcli.errors import InputError, format_count, format_names, suggest_name
from slidcli.store.files import Arrays, read_arrays
from slidcli.store.text_columns import read_extra_columns

# The array names that are tried, in order.
MATRIX_NAMES = ("X", "fea", "data")
LABEL_NAMES = ("label", "Y", "y", "gnd", "labels", "target")
FAMILY_NAMES = ("column_family", "column_group")


def read_array_columns(
    path: Path,
    name_by_role: Mapping[str, str],
    metadata_names: Collection[str],
    non_speaker_names: Collection[str],
) -> TableColumns:
    """Read the `.npz` or `.mat` file `path`.

    Args:
        path: The file.
        name_by_role: The value of `corpus.columns`, which names arrays.
        metadata_names: The arrays to read as metadata, if they have a value for each row.
        non_speaker_names: The arrays that are not an alias of speaker, whatever their names are.

    Raises:
        InputError: The file is invalid, or lacks a matrix with a label for each row.
    """
    arrays, extra_columns = _read_mat(path) if path.suffix.lower() == ".mat" else _read_npz(path)
    for role, name in name_by_role.items():
        if name not in arrays:
            raise InputError(
                f"corpus.columns.{role}: {path} has no array '{name}'. {suggest_name(name, arrays)}"
            )
    shapes = format_names(f"{name} {array.shape}" for name, array in arrays.items())
    arrays |= {role: arrays[name] for role, name in name_by_role.items()}
    matrix = next((arrays[name] for name in MATRIX_NAMES if name in arrays), np.empty(0))
    label_name = next((name for name in LABEL_NAMES if name in arrays), "label")
    labels = arrays.get(label_name, np.empty(0))
    column_shape = matrix.shape[:1]
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or labels.shape != column_shape:
        raise InputError(
            f"{path} needs X (numeric, rows by features) and label (one for each row), "
            f"but contains {shapes or 'no arrays'}. They may also be named fea and gnd, and the "
            "labels Y."
        )
    feature_count = matrix.shape[1]
    feature_names = arrays.get("columns", np.array(make_column_names(feature_count)))
    if feature_names.shape != (feature_count,):
        raise InputError(
            f"{path} names {format_count(feature_names.size, 'column')}, but X has {feature_count}."
        )

    is_standard_name = label_name == "label" and "label" not in name_by_role
    arrays["label"] = labels if is_standard_name else _format_labels(path, label_name, labels)
    metadata_columns: dict[str, np.ndarray | list[str]] = {
        name: arrays[name].astype(float if name in ("start", "end") else str)
        for name in metadata_names
        if name in arrays and arrays[name].shape == column_shape
    }
    metadata_columns |= {
        name: values for name, values in extra_columns.items() if len(values) == len(matrix)
    }
    clips = pd.DataFrame(metadata_columns)
    notes = []
    speaker_alias = find_speaker_alias(
        (name, array)
        for name, array in arrays.items()
        if array.shape == column_shape
        if name not in (*non_speaker_names, *name_by_role.values())
    )
    if speaker_alias and "speaker" not in clips:
        clips[speaker_alias] = arrays[speaker_alias].astype(str)
        notes.append(assign_speakers(clips, speaker_alias))
    names = feature_names.astype(str).tolist()
    return TableColumns(clips, matrix, names, {}, notes, _read_families(path, arrays, names))


def _read_families(path: Path, arrays: Arrays, feature_names: list[str]) -> dict[str, str] | None:
    """Return the family of each of `feature_names`, or None if `arrays` has none.

    The feature names in a file from `slid extract` already determine their families.
    """
    array_name = next((name for name in FAMILY_NAMES if name in arrays), None)
    if array_name is None or "about" in arrays:
        return None
    families = arrays[array_name]
    if families.shape != (len(feature_names),):
        raise InputError(
            f"{path}: {array_name} has the shape {families.shape}; expected one value for each of "
            f"the {len(feature_names)} columns of X."
        )
    return dict(zip(feature_names, families.astype(str).tolist()))


def _read_npz(path: Path) -> tuple[Arrays, dict[str, list[str]]]:
    """Return the arrays in `path`, and the text columns that `slid extract` packed."""
    try:
        arrays = read_arrays(path)
        return arrays, read_extra_columns(arrays.__getitem__) if "about" in arrays else {}
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is not a valid pickle-free .npz file: {error}") from None


def _read_mat(path: Path) -> tuple[Arrays, dict[str, list[str]]]:
    """Return the variables in `path` as dense arrays, with vectors of one dimension."""
    from scipy.io.matlab import MatReadError, loadmat
    from scipy.sparse import issparse

    try:
        with open(path, "rb") as file:
            variables = loadmat(file, squeeze_me=True, spmatrix=False)
    except NotImplementedError:
        raise InputError(
            f"{path} is a MATLAB v7.3 (HDF5) file, which is not supported. Save it again with "
            "save('table.mat', 'X', 'Y', '-v7')."
        ) from None
    except (MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error) as error:
        raise InputError(f"{path} is not a valid MATLAB file: {error}") from None
    return {
        name: value.toarray().squeeze() if issparse(value) else np.asarray(value)
        for name, value in variables.items()
        if not name.startswith("__")
    }, {}


def _format_labels(path: Path, array_name: str, labels: np.ndarray) -> np.ndarray:
    """Return `labels` with whole numbers as integers, since MATLAB stores classes as floats."""
    if labels.dtype.kind != "f":
        return labels
    is_whole = np.isfinite(labels) & (labels == labels.round())
    if not is_whole.all():
        row_index = is_whole.argmin()
        raise InputError(
            f"{path}: {array_name} is {labels[row_index]} in row {row_index + 1}; expected a whole "
            "number or text. A continuous target (regression) is not supported."
        )
    return labels.astype(int)
