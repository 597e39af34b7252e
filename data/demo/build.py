"""Rebuild the demo corpus from Debian's Asterisk prompt packages. Requires apt-get and dpkg."""

import csv
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

CORPUS_DIRECTORY = Path(__file__).parent
PROMPTS_PER_SPEAKER = 48
MIN_PROMPT_SECONDS = 2
MAX_PROMPT_SECONDS = 3.3  # keeps the corpus under 8 MB
# The Debian package of each (language, speaker).
PACKAGE_BY_SPEAKER = {
    ("es", "allison"): "asterisk-core-sounds-es-wav",
    ("es", "july"): "asterisk-prompt-es-co",
    ("fr", "june"): "asterisk-core-sounds-fr-wav",
    ("fr", "armelle"): "asterisk-prompt-fr-armelle",
    ("it", "carlo"): "asterisk-core-sounds-it-wav",
    ("it", "paola"): "asterisk-prompt-it-menardi-wav",
}


def is_usable_prompt(path: Path) -> bool:
    """Return whether `path` is a speech file whose duration is within the limits."""
    return (
        not path.is_symlink()
        and path.suffix in (".wav", ".gsm")
        and path.parent.name != "silence"
        and MIN_PROMPT_SECONDS <= soundfile.info(path).duration <= MAX_PROMPT_SECONDS
    )


def select_prompts(package_root: Path) -> list[Path]:
    """Return `PROMPTS_PER_SPEAKER` usable prompts, evenly spaced in file name order."""
    paths = sorted((package_root / "usr/share/asterisk").rglob("*"))
    paths_by_stem = {path.stem: path for path in paths if is_usable_prompt(path)}
    stems = sorted(paths_by_stem)
    indices = np.linspace(0, len(stems) - 1, PROMPTS_PER_SPEAKER).astype(int)
    return [paths_by_stem[stems[index]] for index in indices]


def read_licence(package_root: Path, package: str) -> str:
    licence_text = (package_root / "usr/share/doc" / package / "copyright").read_text()
    if package == "asterisk-prompt-es-co":
        # This package's copyright file refers to the GPL without including it.
        licence_text += "\n\n" + Path("/usr/share/common-licenses/GPL-2").read_text()
    return licence_text


def main() -> None:
    rows = [("path", "label", "speaker")]
    for (language, speaker), package in PACKAGE_BY_SPEAKER.items():
        output_directory = CORPUS_DIRECTORY / language / speaker
        output_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as temporary_directory:
            package_root = Path(temporary_directory)
            subprocess.run(["apt-get", "download", package], cwd=package_root, check=True)
            archive_path = next(package_root.glob("*.deb"))
            subprocess.run(["dpkg", "-x", archive_path, package_root], check=True)
            (output_directory / "LICENSE.txt").write_text(read_licence(package_root, package))
            for source_path in select_prompts(package_root):
                frame_count = soundfile.info(source_path).frames
                samples, sample_rate = soundfile.read(source_path, frame_count, dtype="int16")
                output_path = output_directory / f"{source_path.stem}.flac"
                soundfile.write(output_path, samples, sample_rate)
                rows.append((str(output_path.relative_to(CORPUS_DIRECTORY)), language, speaker))
    with open(CORPUS_DIRECTORY / "manifest.csv", "w", newline="") as manifest_file:
        csv.writer(manifest_file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
