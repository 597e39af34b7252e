"""Seeded data augmentation for training, and fixed degradations for evaluation."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from slidcli.audio import effects
from slidcli.audio.decode import decode_audio, probe_duration
from slidcli.audio.file_discovery import find_audio_files
from slidcli.audio.preprocessing import resample_blocks
from slidcli.errors import InputError, UnusableClipError
from slidcli.options import ConfigPath, Options, make_validation_error
from slidcli.store.file_metadata import compute_stat_signature
from slidcli.store.stored_names import StoredOptions, store_as

AugmentationKind = Literal["mixed", "speed", "short", "room", "noise", "telephone"]
EvaluationCondition = Literal["telephone", "noisy", "short"]

MIXED_EFFECT_PROBABILITIES = {
    "speed": 1.0,
    "short": 0.4,
    "room": 0.5,
    "noise": 0.6,
    "telephone": 0.35,
}
BAND_LIMIT_PROBABILITY = 0.5
SPEED_FACTOR_RANGE = (0.85, 1.18)
CROP_SECONDS_RANGE = (1, 3)
SNR_DB_RANGE = (3, 20)
CONDITION_CROP_SECONDS = 1.5
CONDITION_SNR_DB = 10
MAX_RIR_SECONDS = 3

StatSignedPaths = tuple[tuple[str, int], ...]  # pairs of a path and its stat signature


class AugmentationSpec(StoredOptions):
    """One augmentation, which is applied to every segment.

    Attributes:
        kind: The effect, or the evaluation condition if `is_condition` is true.
        is_condition: Whether this is an evaluation condition with fixed parameters.
        index: The index among the augmentations of the same `kind`.
        noise_files: Noise recordings. If empty, the noise is synthetic.
        rir_files: Room impulse responses (RIRs). If empty, the RIR is synthetic.
        version: Part of the cache key. Increment it when the augmented audio changes.
    """

    kind: Annotated[AugmentationKind | EvaluationCondition, store_as("kind")]
    is_condition: Annotated[bool, store_as("is_condition")] = False
    index: Annotated[int, store_as("number")] = 0
    noise_files: Annotated[StatSignedPaths, store_as("noises")] = ()
    rir_files: Annotated[StatSignedPaths, store_as("rooms")] = ()
    version: Annotated[int, store_as("version")] = 1

    def augment_samples(
        self, samples: np.ndarray, sample_rate: int, rng: np.random.Generator, *, keep_length: bool
    ) -> np.ndarray:
        """Return `samples` with this augmentation applied.

        Args:
            samples: Mono audio.
            sample_rate: The sample rate of `samples` in Hz.
            rng: The source of every random draw.
            keep_length: Preserve the number of samples. Evaluation conditions ignore it.
        """
        if self.is_condition:
            return self._apply_condition(samples, sample_rate, rng)
        probabilities = (
            MIXED_EFFECT_PROBABILITIES if self.kind == "mixed" else {str(self.kind): 1.0}
        )
        selected_effects = {
            effect for effect, probability in probabilities.items() if rng.random() < probability
        }
        original_length = len(samples)
        if "speed" in selected_effects:
            samples = effects.change_speed(samples, sample_rate, rng.uniform(*SPEED_FACTOR_RANGE))
        if keep_length:
            samples = np.resize(samples, original_length)
        elif "short" in selected_effects:
            window_size = round(sample_rate * rng.uniform(*CROP_SECONDS_RANGE))
            samples = effects.crop_random_window(samples, window_size, rng)
        if "room" in selected_effects:
            samples = effects.add_reverberation(samples, self._draw_rir(sample_rate, rng))
        if "noise" in selected_effects:
            noise = self._draw_noise(samples, sample_rate, rng)
            samples = effects.add_noise(samples, noise, rng.uniform(*SNR_DB_RANGE))
        if "telephone" in selected_effects:
            codec = str(rng.choice(effects.TELEPHONE_CODECS))
            samples = effects.apply_telephone_codec(
                samples, sample_rate, codec, limit_band=rng.random() < BAND_LIMIT_PROBABILITY
            )
        return samples

    def _apply_condition(
        self, samples: np.ndarray, sample_rate: int, rng: np.random.Generator
    ) -> np.ndarray:
        if self.kind == "telephone":
            return effects.apply_telephone_codec(samples, sample_rate, "GSM610", limit_band=True)
        if self.kind == "short":
            return effects.crop_loudest_window(samples, round(CONDITION_CROP_SECONDS * sample_rate))
        samples = effects.add_reverberation(samples, self._draw_rir(sample_rate, rng))
        noise = self._draw_noise(samples, sample_rate, rng)
        return effects.add_noise(samples, noise, CONDITION_SNR_DB)

    def _draw_rir(self, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
        if not self.rir_files:
            return effects.generate_rir(sample_rate, rng)
        path, _ = self.rir_files[rng.integers(len(self.rir_files))]
        return _load_audio_span(path, 0, MAX_RIR_SECONDS, sample_rate)

    def _draw_noise(
        self, samples: np.ndarray, sample_rate: int, rng: np.random.Generator
    ) -> np.ndarray:
        if not self.noise_files:
            return effects.generate_noise(samples, sample_rate, rng)
        path, _ = self.noise_files[rng.integers(len(self.noise_files))]
        noise = _load_audio_span(path, rng.random(), len(samples) / sample_rate, sample_rate)
        return np.resize(noise, len(samples))


class Augmentation(Options):
    """One entry of the augment list, which adds augmented copies of the training clips."""

    kind: AugmentationKind = Field(
        default="mixed",
        description="The effect: speed (speed perturbation), short (a crop of 1 to 3 s), room "
        "(reverberation), noise (at 3 to 20 dB SNR), telephone (an 8 kHz codec), or mixed (a "
        "random combination of them).",
    )
    copies: int = Field(
        default=1, ge=1, le=20, description="The number of augmented copies of each training clip."
    )
    noises: ConfigPath | None = Field(
        default=None,
        description="A file or directory of noise recordings for the kinds noise and mixed; by "
        "default the noise is synthetic.",
    )
    rooms: ConfigPath | None = Field(
        default=None,
        description="A file or directory of room impulse responses for the kinds room and mixed, "
        "of which the first 3 s are used; by default they are synthetic.",
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _validate_file_options(self) -> "Augmentation":
        for key, required_kind in [("noises", "noise"), ("rooms", "room")]:
            if getattr(self, key) and self.kind not in ("mixed", required_kind):
                reason = f"requires kind mixed or {required_kind}, but kind is {self.kind}"
                raise make_validation_error(key, reason)
        return self


def build_augmentation_specs(augmentations: list[Augmentation]) -> list[AugmentationSpec]:
    """Create one spec for each copy in `augmentations`, listing their noise and RIR files.

    Raises:
        InputError: A `noises` or `rooms` path does not exist, or contains no audio files.
    """
    specs: list[AugmentationSpec] = []
    for augmentation in augmentations:
        noise_files = _list_signed_files(augmentation.noises)
        rir_files = _list_signed_files(augmentation.rooms)
        for _ in range(augmentation.copies):
            index = sum(spec.kind == augmentation.kind for spec in specs)
            new_spec = AugmentationSpec(
                kind=augmentation.kind, index=index, noise_files=noise_files, rir_files=rir_files
            )
            specs.append(new_spec)
    return specs


def _list_signed_files(path: Path | None) -> StatSignedPaths:
    """Return each audio file at or below `path` with its stat signature."""
    if path is None:
        return ()
    if not path.exists():
        raise InputError(f"augment: {path} does not exist.")
    audio_files = find_audio_files(path) if path.is_dir() else [path]
    if not audio_files:
        raise InputError(f"augment: {path} contains no audio files.")
    return tuple((file, compute_stat_signature(file, file)) for file in map(str, audio_files))


def _load_audio_span(
    path: str, start_fraction: float, span_seconds: float, sample_rate: int
) -> np.ndarray:
    """Decode `span_seconds` of `path` at `sample_rate`.

    A `start_fraction` of 0 selects the start of the file, and 1 selects its end.
    """
    try:
        file_seconds = probe_duration(path)
        start = start_fraction * max(0, file_seconds - span_seconds)
        blocks = decode_audio(path, start, start + span_seconds)
        samples = np.concatenate(list(resample_blocks(blocks, sample_rate)))
    except UnusableClipError as error:  # must not be attributed to the clip being augmented
        raise InputError(f"augment: cannot use {path}: {error}.") from None
    # A later excerpt of a long noise recording may be a pause, which is valid.
    starts_at_beginning = not start_fraction or file_seconds <= span_seconds
    if not samples.any() and starts_at_beginning:
        raise InputError(f"augment: {path} is silent.")
    return samples
