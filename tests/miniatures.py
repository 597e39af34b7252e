"""Small corpora in the layouts of the papers: `python -m tests.miniatures DIRECTORY`.

The audio is synthetic, so it shows only that `make reproduce` runs.
"""

import itertools
import sys
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from praatio import textgrid
from scipy.io import savemat

from tests.helpers import REPOSITORY_ROOT, write_audio, write_manifest

SAMPLE_RATE = 16_000
INDIC_LANGUAGES = "assamese bangla gujarati hindi kannada malayalam marathi tamil telugu odia"
_seeds = itertools.count()


def synthesise_clip(label, seconds):
    """Return `seconds` of modulated noise, with a resonance that depends on `label`."""
    rng = np.random.default_rng(next(_seeds))
    size = round(seconds * SAMPLE_RATE)
    frequencies = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    resonance_hz = 300 + zlib.crc32(label.encode()) % 3000
    gain = 1 + 2 * np.exp(-(((frequencies - resonance_hz - 50 * rng.standard_normal()) / 150) ** 2))
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * gain, size)
    return 0.03 * noise * (1.2 + np.sin(np.arange(size) / SAMPLE_RATE * rng.uniform(15, 30)))


def write_css10(directory):
    for label in ("de", "el", "es", "fi", "fr", "hu", "ja", "nl", "ru", "zh"):
        names = [f"book/book_{number:04d}.wav" for number in range(8)]
        for name in names:
            write_audio(
                directory / label / name, synthesise_clip(label, 2.2), SAMPLE_RATE, subtype="FLOAT"
            )
        (directory / label / "transcript.txt").write_text("".join(f"{n}|a|a|2.2\n" for n in names))


def write_voxforge(directory):
    labels = {"English": "en", "fr": "fr", "german": "de", "it": "it", "Russian": "ru", "es": "es"}
    for (name, label), user in itertools.product((labels | {"Dutch": "nl"}).items(), range(4)):
        submission = directory / name / f"{label}user{user}-20100101-abc"
        clips = [submission / f"wav/a{number}.wav" for number in range(3)]
        for clip in clips:
            write_audio(clip, synthesise_clip(label, 3.2), SAMPLE_RATE)
        if user % 2:
            with tarfile.open(submission.with_suffix(".tgz"), "w:gz") as archive:
                archive.add(submission, submission.name)
            for clip in clips:
                clip.unlink()
            clips[0].parent.rmdir()
            submission.rmdir()


def write_indic_tts(directory):
    for language, gender in itertools.product(INDIC_LANGUAGES.split(), ("male", "female")):
        for part, label, count in (("mono", language, 5), ("english", "english", 1)):
            for number in range(count):
                name = f"{language}/{gender}/{part}/wav/train_{language}full{gender}_{number}.wav"
                write_audio(directory / name, synthesise_clip(label, 1), SAMPLE_RATE)


def write_all_india_radio(directory):
    for label, number in itertools.product(("hindi", "tamil"), range(5)):
        write_audio(directory / label / f"{number}.wav", synthesise_clip(label, 30), SAMPLE_RATE)


def write_manifest_corpus(directory, labels, speakers, seconds, signal_column):
    rows = pd.DataFrame(itertools.product(labels, speakers), columns=["label", "speaker"])
    rows["path"] = [f"{number}.wav" for number in rows.index]
    for path, name in zip(rows["path"], rows[signal_column]):
        write_audio(directory / path, synthesise_clip(name, seconds), SAMPLE_RATE)
    write_manifest(directory / "manifest.csv", rows)


def write_kapd(directory):
    phonemes = pd.read_csv(REPOSITORY_ROOT / "data/attributes/arabic_dpf.csv")["phoneme"]
    spans = [
        (round(0.15 * index, 2), round(0.15 * index + 0.15, 2), phoneme)
        for index, phoneme in enumerate(phonemes)
    ]
    for speaker, take in itertools.product(range(3), range(2)):
        samples = np.concatenate([synthesise_clip(phoneme, 0.15) for phoneme in phonemes])
        audio = write_audio(directory / f"s{speaker}/{take}.wav", samples, SAMPLE_RATE)
        grid = textgrid.Textgrid()
        grid.addTier(textgrid.IntervalTier("phones", spans, 0, len(samples) / SAMPLE_RATE))
        grid.save(str(audio.with_suffix(".TextGrid")), "long_textgrid", includeBlankSpaces=True)


def write_benchmark_tables(directory):
    """Write two headerless tables with 5 and 6 features to `uci`, and one with 40 to `wide`."""
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    for collection in ("uci", "wide"):
        (directory / collection).mkdir(parents=True)
    for feature_count in (5, 6):
        X = rng.normal(size=(len(y), feature_count)) + y[:, None] / (1 + np.arange(feature_count))
        path = directory / "uci" / f"table{feature_count}.csv"
        np.savetxt(path, np.column_stack([X, y]), "%g", ",")
    savemat(directory / "wide/wide.mat", {"X": rng.normal(size=(len(y), 40)) + y[:, None], "Y": y})


if __name__ == "__main__":
    root = Path(sys.argv[1])
    write_benchmark_tables(root / "tables")
    for layout in (write_css10, write_voxforge, write_indic_tts, write_all_india_radio, write_kapd):
        layout(root / layout.__name__.removeprefix("write_"))
    write_manifest_corpus(root / "speakers", "abcdefghij", ["s1", "s2", "s3"], 0.5, "speaker")
    write_manifest_corpus(root / "marathi_words", "abc", [f"s{n}" for n in range(36)], 0.3, "label")
