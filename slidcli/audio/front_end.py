"""The front end, which converts a decoded recording to the segments for feature extraction."""

import hashlib
import math
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from slidcli.audio import preprocessing
from slidcli.audio.augmentation import AugmentationSpec
from slidcli.audio.bandwidth import WIDEBAND_SAMPLE_RATE, measure_rolloffs_db
from slidcli.audio.preprocessing import AudioBlock
from slidcli.audio.vad import detector
from slidcli.audio.vad.activity import compute_pause_threshold_rms
from slidcli.audio.vad.detector import find_speech_spans, join_speech_spans
from slidcli.audio.vad.energy import find_non_speech_reason, segment_speech
from slidcli.errors import UnusableClipError
from slidcli.store.keys import derive_seed
from slidcli.store.stored_names import StoredOptions, store_as

MAX_CLIP_SECONDS = 20 * 60
NO_SPEECH_REASON = "no speech found"  # feature shards store this text, so it must not change

_HASH_STRIDE_SAMPLES = 7

SampleRate = Annotated[int, Field(ge=8000, le=48_000)]
DurationSeconds = Annotated[float, Field(ge=preprocessing.MIN_CLIP_SECONDS, le=MAX_CLIP_SECONDS)]
SegmentSeconds = Annotated[float, Field(ge=0.5, le=120)]
ChannelChoice = Literal["mix"] | Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Segment:
    """A span of a clip, from which one feature vector is computed.

    Attributes:
        samples: Mono audio at the front end's sample rate.
        start: The start time in seconds, relative to the clip.
        end: The end time in seconds, relative to the clip.
        native_sample_rate: The sample rate of the source at the midpoint of the segment.
        rolloffs_db: The spectral roll-offs of the source, before any band limiting.
        is_trimmed: Whether the segment has a fixed duration, and must not be trimmed again.
        is_rejected_by_vad: Whether the VAD was run and detected no speech.
    """

    samples: np.ndarray
    start: float
    end: float
    native_sample_rate: int
    rolloffs_db: np.ndarray
    is_trimmed: bool = False
    is_rejected_by_vad: bool = False

    def get_non_speech_reason(self, sample_rate: int) -> str | None:
        """Return the reason to reject this segment as non-speech, or None if it is speech."""
        if reason := find_non_speech_reason(self.samples - self.samples.mean(), sample_rate):
            return reason
        return "music or noise, not speech" if self.is_rejected_by_vad else None

    def compute_waveform_hash(self) -> int:
        """Return a 64-bit hash of the samples, which is equal across lossless file formats."""
        subsampled = self.samples[::_HASH_STRIDE_SAMPLES].astype(np.float32)
        return int.from_bytes(hashlib.sha256(subsampled.data).digest()[:8])


class FrontEnd(StoredOptions):
    """The audio processing that training and inference share.

    Attributes:
        sample_rate: The sample rate of the segments in Hz.
        is_telephone_band: Whether to band-pass the audio to 300-3400 Hz.
        channel: The index of the channel to decode, or "mix" to downmix all channels.
        segment_seconds: The target duration of speech segments, or None to keep clips whole.
        duration_seconds: The exact duration into which speech regions are cut, or None.
        max_segments: The maximum number of segments per clip, or None for no limit.
        speech_only: Whether to remove music, noise and long silences with the neural VAD.
        augmentation: The augmentation applied to each segment, or None.
    """

    sample_rate: Annotated[SampleRate, store_as("rate")] = WIDEBAND_SAMPLE_RATE
    is_telephone_band: Annotated[bool, store_as("telephone")] = False
    channel: Annotated[ChannelChoice, store_as("channel")] = "mix"
    segment_seconds: Annotated[SegmentSeconds | None, store_as("segment")] = None
    duration_seconds: Annotated[DurationSeconds | None, store_as("duration")] = None
    max_segments: Annotated[Annotated[int, Field(ge=1)] | None, store_as("pieces")] = None
    speech_only: Annotated[bool, store_as("speech_only")] = False
    augmentation: Annotated[AugmentationSpec | None, store_as("altered")] = None

    def get_cache_identity(self) -> dict[str, Any]:
        """Return the options and versions that determine the output of this front end."""
        return self.to_dict() | ({"vad_version": detector.VAD_VERSION} if self.speech_only else {})

    def segment_audio(self, blocks: Iterable[AudioBlock]) -> Iterator[Segment]:
        """Return an iterator over the first `max_segments` segments of the clip in `blocks`."""
        segments = chain.from_iterable(map(self.segment_region, self.find_speech_regions(blocks)))
        return islice(segments, self.max_segments)

    def find_speech_regions(self, blocks: Iterable[AudioBlock]) -> Iterator[Segment]:
        """Yield the speech regions of the clip in `blocks`, or the whole clip as one region.

        This is the first stage of `segment_audio`. Its output can be shared between front ends
        that differ only in the value of `duration_seconds` or in `augmentation`.

        Raises:
            UnusableClipError: Segmentation finds no speech, or `segment_seconds` is None and the
                clip is longer than `MAX_CLIP_SECONDS`.
        """
        blocks = iter(blocks)
        first_block = next(blocks)
        _, initial_sample_rate = first_block
        rate_changes = [(0.0, initial_sample_rate)]
        analysis_rate = self.get_analysis_sample_rate(initial_sample_rate)
        blocks = _record_rate_changes(chain([first_block], blocks), rate_changes)
        resampled_blocks = preprocessing.resample_blocks(blocks, analysis_rate)

        has_regions = False
        for span, samples, is_rejected in self._iter_regions(resampled_blocks, analysis_rate):
            midpoint_seconds = sum(span) / 2
            change_index = bisect(rate_changes, (midpoint_seconds, math.inf)) - 1
            _, native_sample_rate = rate_changes[change_index]
            region = self.build_segment(samples, analysis_rate, span, native_sample_rate)
            yield replace(region, is_rejected_by_vad=is_rejected)
            has_regions = True
        if not has_regions:
            raise UnusableClipError(NO_SPEECH_REASON, "not_speech")

    def get_analysis_sample_rate(self, native_sample_rate: int) -> int:
        """Return the sample rate at which to segment a recording of `native_sample_rate`.

        It can exceed `sample_rate`, because bandwidth is measured before it is limited.
        """
        return max(self.sample_rate, min(native_sample_rate, WIDEBAND_SAMPLE_RATE))

    def build_segment(
        self,
        source_samples: np.ndarray,
        analysis_sample_rate: int,
        span: tuple[float, float],
        native_sample_rate: int,
    ) -> Segment:
        """Measure the roll-offs of `source_samples`, and resample and filter them.

        Args:
            source_samples: Mono audio at `analysis_sample_rate`.
            analysis_sample_rate: The result of `get_analysis_sample_rate`.
            span: The `start` and `end` of the segment.
            native_sample_rate: The sample rate of the source file.
        """
        samples = preprocessing.resample_audio(
            source_samples, analysis_sample_rate, self.sample_rate
        )
        if self.is_telephone_band:
            samples = preprocessing.apply_telephone_filter(samples, self.sample_rate)
        rolloffs_db = measure_rolloffs_db(source_samples, analysis_sample_rate)
        return Segment(samples, *span, native_sample_rate, rolloffs_db)

    def segment_region(self, region: Segment) -> Iterator[Segment]:
        """Cut `region` into segments of `duration_seconds`, and apply `augmentation` to each.

        This is the second stage of `segment_audio`. An option that is None is skipped.
        """
        for segment in self._split_by_duration(region):
            if self.augmentation:
                yield self._augment_segment(segment, self.augmentation)
            else:
                yield segment

    def _iter_regions(
        self, blocks: Iterable[np.ndarray], sample_rate: int
    ) -> Iterator[tuple[tuple[float, float], np.ndarray, bool]]:
        """Yield each region's span in seconds, its samples, and whether the VAD rejected it."""
        if self.segment_seconds:
            regions = segment_speech(blocks, sample_rate, self.segment_seconds, self.speech_only)
            for start, samples in regions:
                yield (start / sample_rate, (start + len(samples)) / sample_rate), samples, False
            return
        samples = _concatenate_blocks(blocks, sample_rate)
        spans = find_speech_spans(samples, sample_rate) if self.speech_only else [(0, len(samples))]
        if spans and self.duration_seconds:
            # A fixed-duration segment must not cross removed audio, so the spans stay separate.
            for start, end in spans:
                yield (start / sample_rate, end / sample_rate), samples[start:end], False
        else:
            yield (0, len(samples) / sample_rate), join_speech_spans(samples, spans), not spans

    def _augment_segment(self, segment: Segment, spec: AugmentationSpec) -> Segment:
        """Apply `spec` to `segment`, with a seed derived from its waveform hash."""
        try:
            samples = preprocessing.remove_dc_offset(segment.samples, self.sample_rate)
        except UnusableClipError:  # too short or too quiet to augment
            return segment
        seed = derive_seed(
            segment.compute_waveform_hash(), spec.kind, spec.index, spec.is_condition
        )
        samples = spec.augment_samples(
            samples, self.sample_rate, np.random.default_rng(seed), keep_length=segment.is_trimmed
        )
        if spec.is_condition and self.speech_only:
            # `predict` would run the VAD on the degraded audio.
            spans = find_speech_spans(samples, self.sample_rate)
            segment = replace(segment, is_rejected_by_vad=not spans)
            if not segment.is_trimmed:
                samples = join_speech_spans(samples, spans)
        if self.is_telephone_band:
            samples = preprocessing.apply_telephone_filter(samples, self.sample_rate)
        # Below 16 kHz, a new measurement would give the front end's roll-offs, not the source's.
        rolloffs_db = segment.rolloffs_db
        if self.sample_rate >= WIDEBAND_SAMPLE_RATE:
            rolloffs_db = measure_rolloffs_db(samples, self.sample_rate)
        return replace(segment, samples=samples, rolloffs_db=rolloffs_db)

    def _split_by_duration(self, region: Segment) -> Iterator[Segment]:
        """Yield the non-silent segments of `duration_seconds`, or `region` if that is None."""
        if not self.duration_seconds:
            yield region
            return
        samples = preprocessing.remove_dc_offset(region.samples, self.sample_rate)
        bounds = preprocessing.find_trim_bounds(samples, self.sample_rate)
        segment_size = round(self.duration_seconds * self.sample_rate)
        pause_threshold_rms = compute_pause_threshold_rms(samples)
        for offset in range(bounds.start, bounds.stop - segment_size + 1, segment_size):
            segment_samples = samples[offset : offset + segment_size]
            if segment_samples.std() > pause_threshold_rms:
                start = region.start + offset / self.sample_rate
                end = start + self.duration_seconds
                yield replace(
                    region, samples=segment_samples, start=start, end=end, is_trimmed=True
                )


def _record_rate_changes(
    blocks: Iterable[AudioBlock], rate_changes: list[tuple[float, int]]
) -> Iterator[AudioBlock]:
    """Yield `blocks`, and append (seconds, sample rate) to `rate_changes` at each change."""
    position_seconds = 0.0
    for samples, sample_rate in blocks:
        if sample_rate != rate_changes[-1][1]:
            rate_changes.append((position_seconds, sample_rate))
        position_seconds += len(samples) / sample_rate
        yield samples, sample_rate


def _concatenate_blocks(blocks: Iterable[np.ndarray], sample_rate: int) -> np.ndarray:
    """Concatenate `blocks`. Raise `UnusableClipError` once they exceed `MAX_CLIP_SECONDS`."""
    buffered_blocks = []
    sample_count = 0
    for block in blocks:
        buffered_blocks.append(block)
        sample_count += len(block)
        if sample_count > MAX_CLIP_SECONDS * sample_rate:
            raise UnusableClipError(
                f"longer than the limit of {MAX_CLIP_SECONDS // 60} minutes for one clip; "
                "set audio.segment to split it into segments"
            )
    return np.concatenate(buffered_blocks)
