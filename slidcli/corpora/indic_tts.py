"""Reader for the Indic TTS corpus of IIT Madras."""

import re
from itertools import islice
from pathlib import Path

import pandas as pd

from slidcli.audio.file_discovery import find_audio_files, is_headerless, walk_files
from slidcli.corpora.base import SKIP_REASON_COLUMN, Corpus
from slidcli.corpora.label_directories import HEADERLESS_AUDIO_REASON
from slidcli.errors import InputError

TRANSCRIPT_FILENAME = "txt.done.data"
MAX_DETECTION_FILE_COUNT = 50_000
LANGUAGE_PATTERN = re.compile(
    "assamese|bengali|bangla|bodo|dogri|gujarati|hindi|kannada|kashmiri|konkani|maithili|malayalam"
    "|manipuri|marathi|nepali|odia|oriya|punjabi|rajasthani|sanskrit|santali|sindhi|tamil|telugu|urdu"
)
GENDER_PATTERN = re.compile(r"female|(?<![a-z])fem(?![a-z])|male")
SPEAKER_NUMBER_PATTERN = re.compile(r"(?:speaker|spk)[ _-]?0*(\d+)")


class IndicTts(Corpus):
    """Indic TTS: a few male and female speakers for each language, who also read English."""

    download_url = "https://www.iitm.ac.in/donlab/tts"
    layout_description = (
        f"a directory for each language and speaker, with wav/ and {TRANSCRIPT_FILENAME} below it"
    )

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        if not path.is_dir():
            return None
        for file_path in islice(walk_files(path), MAX_DETECTION_FILE_COUNT):
            if file_path.name != TRANSCRIPT_FILENAME:
                continue
            if LANGUAGE_PATTERN.search(str(file_path.relative_to(path)).lower()):
                return path
        return None

    def read_clip_table(self) -> pd.DataFrame:
        return pd.DataFrame(self._make_row(path) for path in find_audio_files(self.path))

    def _make_row(self, audio_path: Path) -> dict[str, str]:
        """Derive the label, the speaker and the gender of a clip from `audio_path`."""
        # The file name of an English recording contains the speaker's native language, so only
        # the directory determines the label.
        directory = str(audio_path.parent.relative_to(self.path)).lower()
        language_match = LANGUAGE_PATTERN.search(directory)
        filename = audio_path.name.lower()
        genders = GENDER_PATTERN.findall(directory) or GENDER_PATTERN.findall(filename)
        if not language_match or not genders:
            raise InputError(
                f"The path {audio_path} does not specify the speaker's language and gender. "
                "Move the file to a directory such as hindi/female/."
            )
        native_language = language_match[0]
        gender = "male" if genders[-1] == "male" else "female"
        speaker = f"{native_language}_{gender}"
        # An early release has no speaker numbers. Its speaker may be speaker 1 of a later release.
        number_match = SPEAKER_NUMBER_PATTERN.search(directory)
        if number_match and number_match[1] != "1":
            speaker += f"_{number_match[1]}"
        return {
            "path": str(audio_path),
            "label": "english" if "english" in directory else native_language,
            "speaker": speaker,
            "gender": gender,
            SKIP_REASON_COLUMN: HEADERLESS_AUDIO_REASON if is_headerless(audio_path) else "",
        }
