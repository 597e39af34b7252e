"""Writers of a small corpus in each layout, and shortcuts that read or extract a corpus."""

import shutil
import tarfile

from pympi import Eaf

from slidcli.corpora import LAYOUTS
from slidcli.corpora.filters import filter_clips
from slidcli.corpora.listing import list_clips
from tests.helpers import Project, read_demo_rows

# Four clips of each of six speakers, with two speakers for each of three labels.
DEMO_ROWS = list(read_demo_rows(4).itertuples())
INDIC_LANGUAGE_BY_LABEL = {"es": "hindi", "fr": "tamil", "it": "telugu"}
TEXTGRID_HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'


def parse_corpus(path, layout, **options):
    return LAYOUTS.parse_component({"layout": layout, "path": path, **options})


def read_clips(path, layout, **options):
    return list_clips(parse_corpus(path, layout, **options))


def read_filtered_clips(path, layout, read_durations=None, **options):
    corpus = parse_corpus(path, layout, **options)
    return filter_clips(list_clips(corpus), corpus, 0, read_durations)


def get_distinct_rows(clips, *columns):
    return set(clips[list(columns)].itertuples(index=False, name=None))


def run_extract(directory, layout, corpus_path="corpus", **settings):
    project = Project(directory, corpus={"layout": layout, "path": corpus_path})
    return project.run_command("extract", **settings)


def create_empty_files(root, *relative_paths):
    for relative_path in relative_paths:
        append_text(root / relative_path, "")


def append_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a", encoding="utf-8") as file:
        file.write(text)


def copy_demo_clip(path, row=DEMO_ROWS[0]):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(row.path, path)


def write_csv_file(directory, content):
    """Write `content`, which is text or bytes, to `clips.csv` in `directory`. Return the path."""
    path = directory / "clips.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_label_directories(root):
    for row in DEMO_ROWS:
        speaker_directory = root / row.label / row.speaker
        copy_demo_clip(speaker_directory / f"{row.Index}.FLAC", row)
        append_text(speaker_directory / f"._{row.Index}.FLAC", "resource fork")
        append_text(root / row.label / "notes.txt", "notes")


def write_common_voice(root):
    for row in DEMO_ROWS:
        metadata_path = root / row.label / "validated.tsv"
        if not metadata_path.exists():
            append_text(metadata_path, "sentence\tpath\tclient_id\tsegment\n")
        append_text(metadata_path, f'"Open quote\t{row.Index}.mp3\t{row.speaker}\t\n')
        copy_demo_clip(root / row.label / "clips" / f"{row.Index}.mp3", row)


def write_css10(root):
    for row in DEMO_ROWS:
        relative_path = f"book/book_{row.Index}.wav"
        append_text(root / row.label / "transcript.txt", f'{relative_path}|"a|a|2.5\n')
        copy_demo_clip(root / row.label / relative_path, row)


def write_voxforge(root):
    """Write archived submissions for `es` and `fr`, and extracted anonymous ones for `it`."""
    for row in DEMO_ROWS:
        user_name = "anonymous" if row.label == "it" else row.speaker
        submission_directory = root / row.label / f"{user_name}-20100101-{row.speaker[:3]}"
        copy_demo_clip(submission_directory / "flac" / f"a{row.Index % 4}.flac", row)
    for submission_directory in list(root.glob("[ef]*/*")):
        with tarfile.open(f"{submission_directory}.tgz", "w:gz") as archive:
            archive.add(submission_directory, submission_directory.name)
        shutil.rmtree(submission_directory)


def write_indic_tts(root):
    """Write three native-language clips and one English clip for each speaker."""
    for row in DEMO_ROWS:
        language = INDIC_LANGUAGE_BY_LABEL[row.label]
        gender = "female" if row.Index % 8 < 4 else "male"
        subset = "english" if row.Index % 4 == 0 else "mono"
        directory = root / f"{language}_{gender}" / subset
        copy_demo_clip(directory / "wav" / f"train_{language}full{gender}_{row.Index}.wav", row)
        append_text(directory / "txt.done.data", "( x )\n")


def write_fleurs(root):
    for row in DEMO_ROWS:
        split = "train" if row.Index % 8 < 4 else "test"
        directory = root / "data" / row.label
        append_text(directory / f"{split}.tsv", f'1\t{row.Index}.wav\t"a\ta\ta |\t9\tMALE\n')
        copy_demo_clip(directory / "audio" / split / f"{row.Index}.wav", row)


def write_kaldi(root):
    for row in DEMO_ROWS:
        append_text(root / "wav.scp", f"r{row.Index} {row.path}\n")
        append_text(root / "segments", f"u{row.Index} r{row.Index} 0.1 1.9\n")
        append_text(root / "utt2lang", f"r{row.Index} {row.label}\n")
        append_text(root / "utt2spk", f"u{row.Index}\t{row.speaker}\n")


def write_textgrids(root):
    """Write UTF-16 TextGrids that alternate between Praat's short and long text formats."""
    short_template = (
        '0\n2\n<exists>\n1\n"IntervalTier"\n"phones"\n0\n2\n2\n0\n0.5\n""\n0.5\n2\n"{}"\n'
    )
    long_template = (
        "xmin = 0\nxmax = 2\ntiers? <exists>\nsize = 1\n"
        'item []:\n  item [1]:\n    class = "IntervalTier"\n    name = "phone"\n    xmin = 0\n'
        "    xmax = 2\n    intervals: size = 1\n    intervals [1]:\n      xmin = 0.5\n"
        '      xmax = 2\n      text = "{}"\n'
    )
    for row in DEMO_ROWS:
        audio_path = copy_demo_clip(root / row.speaker / f"{row.Index}.wav", row)
        template = long_template if row.Index % 2 else short_template
        text = TEXTGRID_HEADER + template.format(row.label)
        audio_path.with_suffix(".TextGrid").write_text(text, encoding="utf-16", newline="\r\n")


def write_single_tier_eaf(directory, annotation_texts, tier_name="default"):
    document = Eaf()
    document.add_tier(tier_name)
    for index, text in enumerate(annotation_texts):
        document.add_annotation(tier_name, 1000 * index, 1000 * index + 900, text)
    document.to_file(directory / "story.eaf")


def write_multi_tier_eaf(directory):
    """Write `interview.eaf` and its media to `directory`, and return the path of the ELAN file.

    Each participant has a top-level tier and two dependent tiers. The media links are stale, as
    in a file from another machine.
    """
    document = Eaf()
    document.remove_tier("default")
    document.add_linguistic_type("included", "Included_In")
    document.add_linguistic_type("associated", "Symbolic_Association", timealignable=False)
    for participant, label, start_ms in [("A", "fr", 0), ("B", "हिंदी", 700)]:
        turn_tier = f"turn@{participant}"
        word_tier = f"words@{participant}"
        label_tier = f"code@{participant}"
        document.add_tier(turn_tier, part=participant)
        document.add_tier(word_tier, "included", turn_tier, part=participant)
        document.add_tier(label_tier, "associated", word_tier)
        document.add_annotation(turn_tier, start_ms, start_ms + 700, "a turn")
        document.add_annotation(word_tier, start_ms + 100, start_ms + 600, "oui")
        document.add_ref_annotation(label_tier, word_tier, start_ms + 200, label)
    document.add_linked_file("file:///D:/field/day one.mp4", time_origin=5000)
    document.add_linked_file(
        "file:///D:/field/day one.wav", "./missing/day one.wav", time_origin=200
    )
    eaf_path = directory / "interview.eaf"
    document.to_file(eaf_path)
    for suffix in ("wav", "mp4"):
        copy_demo_clip(directory / f"day one.{suffix}")
    return eaf_path
