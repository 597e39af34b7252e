"""Reader for Mozilla Common Voice: the scripted releases and Spontaneous Speech."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from slidcli.audio.sources import has_audio_suffix
from slidcli.corpora.base import SKIP_REASON_COLUMN, Corpus, concatenate_tables
from slidcli.corpora.delimited import read_unquoted_tsv
from slidcli.corpora.paths import list_subdirectories
from slidcli.errors import InputError

SCRIPTED_METADATA_FILENAME = "validated.tsv"
SPONTANEOUS_METADATA_PREFIX = "ss-corpus-"
RELEASE_DIRECTORY_PREFIXES = ("cv-corpus-", "sps-corpus-")
# A metadata file is rejected if its malformed rows exceed both limits.
MAX_MALFORMED_ROW_COUNT = 2
MAX_MALFORMED_ROW_FRACTION = 0.1


class CommonVoice(Corpus):
    """One Common Voice locale, one release, or a directory of releases."""

    reads_all_labels = False
    download_url = "https://commonvoice.mozilla.org/datasets"
    layout_description = (
        f"<locale>/{SCRIPTED_METADATA_FILENAME} and <locale>/clips/, "
        f"or <release>/{SPONTANEOUS_METADATA_PREFIX}<locale>.tsv and <release>/audios/"
    )

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        return path if path.is_dir() and _find_metadata_files(path) else None

    def read_clip_table(self) -> pd.DataFrame:
        metadata_paths = [
            path
            for path in _find_metadata_files(self.path)
            if self.is_label_selected(_get_locale(path))
        ]
        clips = concatenate_tables(map(_read_locale_clips, metadata_paths))
        locales = set(map(_get_locale, metadata_paths))
        if len(locales) < len(metadata_paths):
            # A release includes the clips of earlier releases. Keep the newest of each.
            clip_keys = clips[["label"]].assign(filename=clips["path"].str.rpartition("/")[2])
            clips = clips[~clip_keys.duplicated(keep="last") | (clips[SKIP_REASON_COLUMN] != "")]
        return clips


def _find_metadata_files(directory: Path, is_root: bool = True) -> list[Path]:
    """Return the metadata files of the locale or the releases in `directory`, oldest first."""
    if (directory / SCRIPTED_METADATA_FILENAME).is_file():
        return [directory / SCRIPTED_METADATA_FILENAME]
    if spontaneous_paths := sorted(directory.glob(f"{SPONTANEOUS_METADATA_PREFIX}*.tsv")):
        return spontaneous_paths
    subdirectories = sorted(list_subdirectories(directory), key=_parse_version_numbers)
    if not (is_root or _is_release_directory(directory)):
        subdirectories = list(filter(_is_release_directory, subdirectories))
    return [
        path
        for subdirectory in subdirectories
        for path in _find_metadata_files(subdirectory, is_root=False)
    ]


def _parse_version_numbers(directory: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", directory.name)]


def _is_release_directory(directory: Path) -> bool:
    return directory.name.startswith(RELEASE_DIRECTORY_PREFIXES)


def _get_locale(metadata_path: Path) -> str:
    if metadata_path.name == SCRIPTED_METADATA_FILENAME:
        return metadata_path.parent.name
    return metadata_path.stem.removeprefix(SPONTANEOUS_METADATA_PREFIX)


def _read_locale_clips(metadata_path: Path) -> pd.DataFrame:
    """Return the clips in `metadata_path`, and a skipped row for each malformed line."""
    is_scripted = metadata_path.name == SCRIPTED_METADATA_FILENAME
    path_column = "path" if is_scripted else "audio_file"
    audio_directory = metadata_path.parent / ("clips" if is_scripted else "audios")

    rows, error_by_line = _read_metadata_rows(metadata_path, path_column)
    row_count = len(rows) + len(error_by_line)
    if len(error_by_line) > max(MAX_MALFORMED_ROW_COUNT, MAX_MALFORMED_ROW_FRACTION * row_count):
        line_number, error = min(error_by_line.items())
        raise InputError(
            f"{metadata_path} has {len(error_by_line)} malformed rows (maximum: "
            f"{MAX_MALFORMED_ROW_FRACTION:.0%}), such as row {line_number}: {error}."
        )

    is_reported = rows[path_column].isin(_read_reported_filenames(metadata_path))
    rows = rows[~is_reported].drop_duplicates(path_column)
    rows = rows.rename(columns={"client_id": "speaker", path_column: "path"})
    tables = [rows.assign(path=f"{audio_directory}/" + rows["path"], **{SKIP_REASON_COLUMN: ""})]
    if error_by_line:
        reasons = [
            f"row {line_number} is malformed: {error}"
            for line_number, error in sorted(error_by_line.items())
        ]
        skipped_rows = {"path": str(metadata_path), SKIP_REASON_COLUMN: reasons}
        tables.append(pd.DataFrame(skipped_rows, dtype=object))
    return concatenate_tables(tables).assign(label=_get_locale(metadata_path))


def _read_metadata_rows(
    metadata_path: Path, path_column: str
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the valid rows of `metadata_path`, and the error of each other row by line number."""
    error_by_line = {}
    blank_line_numbers = []
    line_number = 1
    with open(metadata_path, encoding="utf-8-sig", errors="replace") as lines:
        header = next(lines, "").rstrip("\n").split("\t")
        for column in ("client_id", path_column):
            if column not in header:
                raise InputError(f"{metadata_path} has no column '{column}' in its header row.")
        column_count = len(header)
        path_index = header.index(path_column)
        for line_number, line in enumerate(lines, 2):
            if line.isspace():
                blank_line_numbers.append(line_number)
            elif line.count("\t") != column_count - 1:
                cells = line.rstrip("\n").split("\t")
                has_audio_path = path_index < len(cells) and has_audio_suffix(cells[path_index])
                if len(cells) > column_count or not has_audio_path:
                    error_by_line[line_number] = (
                        f"the cell count is {len(cells)}, but the header has {column_count}"
                    )
    line_count = line_number

    skipped_line_numbers = [*error_by_line, *blank_line_numbers]
    skipped_indices = {line_number - 1 for line_number in skipped_line_numbers}
    rows = read_unquoted_tsv(metadata_path, skiprows=skipped_indices, usecols=range(column_count))
    rows.index = np.setdiff1d(np.arange(2, line_count + 1), skipped_line_numbers)
    for column in (path_column, "client_id"):
        is_empty = rows[column] == ""
        if not is_empty.all():
            error_by_line |= dict.fromkeys(rows.index[is_empty], f"its {column} is missing")
            rows = rows[~is_empty]
    return rows[rows[path_column] != ""], error_by_line


def _read_reported_filenames(metadata_path: Path) -> list[str]:
    """Return the audio files that users reported, which Spontaneous Speech still includes."""
    report_path = metadata_path.with_name(f"ss-reported-audios-{_get_locale(metadata_path)}.tsv")
    if not report_path.is_file() or not report_path.stat().st_size:
        return []
    return list(read_unquoted_tsv(report_path, usecols=["audio_file"])["audio_file"])
