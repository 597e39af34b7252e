"""The limits on a model's input audio, and the rejection rule of prediction and evaluation."""

from typing import Annotated

import numpy as np
from pydantic import Field

from slidcli.audio.bandwidth import (
    NARROWBAND_CLIP_ROLLOFF_DB,
    ROLLOFF_FREQUENCIES_KHZ,
    WIDEBAND_SAMPLE_RATE,
)
from slidcli.audio.front_end import DurationSeconds, FrontEnd, SegmentSeconds
from slidcli.store.stored_names import StoredOptions, store_as

# The target fraction of in-set clips that are falsely rejected as out-of-set.
DEFAULT_REJECTION_RATE = 0.04
# `Identifier.predict` checks for multiple languages in audio that is longer than this.
MIN_MULTILINGUAL_SECONDS = 15

_TELEPHONE_BANDWIDTH_KHZ = 4


class AudioLimits(StoredOptions):
    """The preprocessing that a model requires, and the range of audio that it accepts.

    Attributes:
        front_end: The preprocessing that was applied in training.
        min_seconds: Shorter audio is rejected.
        max_unsegmented_seconds: Longer audio is split into windows.
        window_seconds: The length of those windows.
        min_sample_rate: Audio with a lower native sample rate in Hz is rejected.
        max_rolloffs_db: The maximum spectral roll-off at each of `ROLLOFF_FREQUENCIES_KHZ`.
            Frequencies beyond the end of the list are not checked.
    """

    front_end: Annotated[FrontEnd, store_as("front_end")]
    min_seconds: Annotated[float, store_as("shortest")] = Field(ge=0)
    max_unsegmented_seconds: Annotated[DurationSeconds, store_as("longest")]
    window_seconds: Annotated[SegmentSeconds, store_as("window")]
    min_sample_rate: Annotated[int, store_as("lowest_rate")] = 0
    max_rolloffs_db: Annotated[list[float], store_as("drop_limits")] = Field(
        default=[], max_length=6
    )

    def get_rejection_code(
        self,
        quality: np.ndarray,
        in_set_p_value: float = 1.0,
        rejection_rate: float = DEFAULT_REJECTION_RATE,
    ) -> str | None:
        """Return the `reason_code` for rejecting a segment, or None to accept it.

        Args:
            quality: The segment's record of `QUALITY_DTYPE`.
            in_set_p_value: The segment is out-of-set if this is below `rejection_rate`.
            rejection_rate: The p-value threshold. 0 also disables the bandwidth check.
        """
        sample_rate = self.front_end.sample_rate
        sample_count = round(float(quality["seconds"]) * sample_rate)
        if sample_count < round(self.min_seconds * sample_rate):
            return "too_short"
        if not quality["is_speech"]:
            return "not_speech"
        if rejection_rate and self.describe_bandwidth_mismatch(quality):
            return "bandwidth"
        return "unfamiliar" if in_set_p_value < rejection_rate else None

    def describe_bandwidth_mismatch(self, quality: np.ndarray) -> str | None:
        """Return the rejection reason if `quality` shows insufficient bandwidth, otherwise None."""
        rolloffs_db = quality["band_edges"]
        if quality["native_rate"] < self.min_sample_rate:
            cause = "Nyquist frequency"
            cutoff_khz = quality["native_rate"] // 2000
        elif self._has_excessive_rolloff(rolloffs_db):
            cause = "steep spectral roll-off"
            cutoff_khz = ROLLOFF_FREQUENCIES_KHZ[rolloffs_db[: len(self.max_rolloffs_db)].argmax()]
        else:
            return None
        reason = f"less bandwidth than the training audio: {cause} near {cutoff_khz} kHz"
        is_wideband_model = self.front_end.sample_rate >= WIDEBAND_SAMPLE_RATE
        if is_wideband_model and cutoff_khz == _TELEPHONE_BANDWIDTH_KHZ:
            reason += "; train with audio.sample_rate: 8000 for telephone audio"
        return reason

    def _has_excessive_rolloff(self, rolloffs_db: np.ndarray) -> bool:
        # Muffled speech also rolls off steeply below 4 kHz, so a second threshold applies there.
        return any(
            rolloff_db > max_rolloff_db
            and (
                frequency_khz >= _TELEPHONE_BANDWIDTH_KHZ or rolloff_db > NARROWBAND_CLIP_ROLLOFF_DB
            )
            for frequency_khz, rolloff_db, max_rolloff_db in zip(
                ROLLOFF_FREQUENCIES_KHZ, rolloffs_db.tolist(), self.max_rolloffs_db
            )
        )
