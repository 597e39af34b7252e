"""Notes on the dataset and the folds, which accompany the result of every step."""

from collections.abc import Iterator

from slidcli.audio.bandwidth import NARROWBAND_SAMPLE_RATE
from slidcli.audit.findings import describe_model_labelled_clips
from slidcli.audit.overlap import describe_cross_speaker_duplicates
from slidcli.config.schema import Config
from slidcli.crossval.plan import EvaluationPlan
from slidcli.errors import format_count, format_names
from slidcli.extraction.clip_set import CLIP_HASH, DISTINCT_ROW, ROW_ID
from slidcli.extraction.dataset import Dataset, DatasetInfo
from slidcli.report.text_formatting import format_number

# With fewer distinct rows, equal rows are probably separate samples of discrete features.
MIN_DISTINCT_ROW_FRACTION = 0.25
UNCALIBRATED_MODEL_NOTE = (
    "No speakers could be held out for calibration, so the model's probabilities are uncalibrated "
    "and it cannot reject out-of-set speech."
)


def build_plan_notes(config: Config, plan: EvaluationPlan) -> list[str]:
    """Return the dataset notes of `plan`, followed by notes on its folds and durations."""
    return [
        *build_dataset_notes(plan.dataset, plan.test_dataset),
        *_describe_folds(config, plan),
        *_describe_untrained_durations(config, plan),
    ]


def build_dataset_notes(training_dataset: Dataset, test_dataset: Dataset | None) -> list[str]:
    """Return notes on preprocessing, and on narrowband, unreadable and model-labelled clips."""
    notes = list(describe_preprocessing(training_dataset.info))
    for dataset, noun in ((training_dataset, "clip"), (test_dataset, "test clip")):
        if dataset is not None:
            notes += _describe_clip_problems(dataset.info, noun)
            notes += [
                finding.message
                for finding in describe_model_labelled_clips(dataset.clips, f"{noun}s")
            ]
    return notes


def describe_preprocessing(info: DatasetInfo) -> Iterator[str]:
    """Yield a note for a band limit, and notes on how a feature table was read."""
    yield from info.table_notes
    if info.front_end and info.front_end.is_telephone_band:
        yield "The corpus contains telephone-band audio, so all clips are limited to 300-3400 Hz."
    for name, reason in info.dropped_columns.items():
        yield f"The column '{name}' {reason}, so it is not used as a feature."


def _describe_clip_problems(info: DatasetInfo, noun: str) -> Iterator[str]:
    """Yield notes on narrowband, skipped and incomplete clips. `noun` is in the singular."""
    is_wideband = info.front_end and info.front_end.sample_rate > NARROWBAND_SAMPLE_RATE
    if info.narrowband_counts and is_wideband:
        count_text = format_count(sum(info.narrowband_counts.values()), noun)
        yield (
            f"The features are wideband, but the audio is telephone-band in {count_text} "
            f"({format_names(info.narrowband_counts)})."
        )
    if info.skipped_clips:
        example = info.skipped_clips[0]
        yield (
            f"Skipped {format_count(len(info.skipped_clips), 'clip')} (see skipped.csv), "
            f"such as {example['path']}: {example['reason']}."
        )
    if info.incomplete_clips:
        example = max(info.incomplete_clips, key=lambda clip: clip["lost_seconds"])
        lost_seconds = sum(clip["lost_seconds"] for clip in info.incomplete_clips)
        loss_text = f", losing {format_number(lost_seconds, 2)} s in total" if lost_seconds else ""
        yield (
            f"Decoded {format_count(len(info.incomplete_clips), 'clip')} only partially{loss_text} "
            f"(see incomplete.csv), such as {example['path']}: {example['note']}."
        )


def _describe_folds(config: Config, plan: EvaluationPlan) -> Iterator[str]:
    split_column = plan.dataset.resolve_split_column(config.split_by)
    if plan.fold_protocol and not config.test:
        requested_count = config.split.folds
        fold_count = len(plan.fold_protocol.splits)
        if isinstance(requested_count, int) and 1 < fold_count < requested_count:
            units = "distinct rows" if split_column == DISTINCT_ROW else f"{split_column} values"
            yield (
                f"There are {fold_count} folds, not {requested_count} (split.folds): the corpus "
                f"has too few {units} for more."
            )
    if split_column == DISTINCT_ROW:
        distinct_count = len(set(plan.dataset[CLIP_HASH].tolist()))
        if distinct_count < MIN_DISTINCT_ROW_FRACTION * len(plan.dataset):
            yield (
                f"The table has only {format_count(distinct_count, 'distinct row')} in "
                f"{len(plan.dataset)}. Identical rows stay in one fold, so each is scored by a "
                "model that has not seen its feature values. If identical rows are independent "
                f"samples, set split.by: {ROW_ID} to split by row."
            )
    if duplicates_text := describe_cross_speaker_duplicates(plan.dataset):
        yield f"{duplicates_text}. They are assigned to the same partition in every split."
    first_duration = plan.durations[0]
    if plan.fold_protocol:
        train_sets = plan.fold_train_sets[plan.fold_protocol.name, first_duration]
    else:
        train_sets = [plan.final_train_sets[first_duration]]
    inner_split_units = {train_set.inner_split_by for train_set in train_sets}
    for split_unit in sorted(inner_split_units - {"speaker", DISTINCT_ROW, split_column}):
        yield (
            f"Inner folds are split by {split_unit}, because a label has too few training "
            "speakers. Held-out scores are unaffected."
        )


def _describe_untrained_durations(config: Config, plan: EvaluationPlan) -> Iterator[str]:
    available_durations = (
        [duration.seconds for duration in plan.durations]
        if config.audio.train_on == "each"
        else plan.dataset["duration"]
    )
    for duration in config.audio.durations or []:
        if duration not in available_durations:
            yield f"Too few clips are long enough to train on {duration:g} s (audio.durations)."
