"""Whisper's hidden states: pooled encoder layers, the first decoder state and language logits."""

from dataclasses import replace
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, field_validator

from slidcli.audio.front_end import Segment
from slidcli.audio.vad.energy import remove_silence
from slidcli.errors import InputError
from slidcli.features.base import (
    LANGUAGE_LOGITS_FAMILY,
    FeatureInfo,
    IncrementalExtractor,
    SegmentFeatures,
)
from slidcli.features.neural.checkpoint import CheckpointName
from slidcli.features.neural.log_mel import HOP_SAMPLES, compute_whisper_log_mel
from slidcli.features.neural.network_cache import get_cached_network
from slidcli.features.neural.pretrained import (
    ENCODER_SAMPLE_RATE,
    MAX_WINDOW_SECONDS,
    PretrainedFeatureSet,
    describe_embedding,
)
from slidcli.features.neural.weights import CheckpointWeights
from slidcli.features.neural.whisper_graphs import WhisperGraphBuilder
from slidcli.features.neural.whisper_network import MAX_POSITIONS, MelWindow, WhisperNetwork
from slidcli.features.neural.whisper_pass import WhisperPass
from slidcli.options import OneOrMore, parse_scalar
from slidcli.store.keys import compute_key

DEFAULT_CHECKPOINT = "openai/whisper-small"
TRAILING_SILENCE_SECONDS = 0.5  # Whisper was not trained on audio that ends during speech
POOLED_PADDING_TOKEN_COUNT = 8  # these replace the padding to 30 s, and are nearly as accurate
WHISPER_SMALL_LAYER_COUNT = 12
_LARGE_LAYER_COUNT = 32
_TURBO_DECODER_LAYER_COUNT = 4
_TURBO_PADDING_SECONDS = 10.0
# The cost model of `Whisper.estimate_cost`, which approximates CPU times in int8.
_TYPICAL_SPEECH_SECONDS = 4
_STEM_COST = 0.4  # relative to an encoder layer
_DECODER_LAYER_COST = 0.05  # relative to an encoder layer
_CHANNEL_OVERHEAD_COST = 3000  # attention and elementwise operations, as multiplications


class Whisper(PretrainedFeatureSet):
    """Whisper's pooled encoder states, first decoder state and language logits, in that order."""

    checkpoint: CheckpointName = Field(
        DEFAULT_CHECKPOINT, description="A Whisper model on the Hugging Face hub, or a directory."
    )
    layers: OneOrMore[int] | Annotated[list[int], Field(max_length=0)] | Literal["all"] | None = (
        Field(
            None,
            description="The encoder layers to pool, numbered from 1 or backwards from -1, or "
            "all; by default the layer at two thirds of the depth and the last layer.",
        )
    )
    normalise: bool = Field(
        True, description="Standardise each frame's hidden state before pooling."
    )
    decoder: bool = Field(True, description="Include the hidden state of the first decoder step.")
    logits: bool = Field(
        True, description="Include the logits of the language tokens, minus their mean."
    )
    pad: Literal["auto", "stand_ins"] | bool | float = Field(
        "auto",
        description="The duration in seconds to which a window is padded with silence: true is 30, "
        "false disables padding, stand_ins approximates 30 with 8 pooled padding tokens, and auto "
        "depends on the model size.",
    )
    keep_silence: bool = Field(
        False, description="Keep pauses and leading and trailing silence in the encoder input."
    )
    thin_after: Literal["auto"] | NonNegativeInt | None = Field(
        "auto",
        description="The number of encoder layers after which frames are subsampled by 2; auto is "
        "8 for whisper-small with the default layers, and else null, which keeps all frames.",
    )
    tied_logits: Literal["auto"] | bool = Field(
        "auto",
        description="Compute the logits from the token embeddings; auto does so if the checkpoint "
        "has no proj_out.weight.",
    )

    version = 2
    trims_silence = False
    supported_backends = ("cuda", "onnx", "torch")

    @field_validator("pad", mode="before")
    @classmethod
    def _parse_pad_seconds(cls, value: Any) -> Any:
        """Parse a numeric `value` as seconds, including 1, which pydantic would coerce to True."""
        seconds = parse_scalar(value)
        if type(seconds) not in (int, float):
            return value
        if not 0 <= seconds <= MAX_WINDOW_SECONDS:
            raise ValueError(
                f"must be auto, stand_ins, true, false, or 0 to {MAX_WINDOW_SECONDS} seconds, "
                f"not {seconds}"
            )
        return float(seconds)

    def resolve_defaults(self) -> Self:
        resolved = super().resolve_defaults()
        checkpoint = resolved.resolved_checkpoint
        thin_after = self._resolve_thin_after(checkpoint.config["encoder_layers"])
        builder = WhisperGraphBuilder(checkpoint.config, CheckpointWeights(checkpoint))
        if not builder.has_decoder and (self.decoder or resolved.get_language_tokens()):
            raise InputError(
                f"{self.checkpoint} has only Whisper's encoder. To use it as a feature set, set "
                "whisper.decoder and whisper.logits to false."
            )
        pad = _get_default_padding(checkpoint.config) if self.pad == "auto" else self.pad
        if self.tied_logits is False and not builder.has_output_projection:
            raise InputError(
                f"whisper.tied_logits is false, but {self.checkpoint} has no proj_out.weight. "
                "Set it to auto."
            )
        is_tied = self.tied_logits is True or not builder.has_output_projection
        resolved_options = {"pad": pad, "thin_after": thin_after, "tied_logits": is_tied}
        return resolved.model_copy(update=resolved_options)

    def _resolve_thin_after(self, layer_count: int) -> int | None:
        """Return `thin_after` with "auto" resolved, after validating it against `layer_count`."""
        thin_after = self.thin_after
        if thin_after == "auto":
            # Subsampling has been evaluated only for whisper-small with its default layers.
            is_default = layer_count == WHISPER_SMALL_LAYER_COUNT and self.layers is None
            thin_after = self.get_default_layers(layer_count)[0] if is_default else None
        if thin_after and thin_after >= layer_count:
            raise InputError(
                f"whisper.thin_after must be under {layer_count}, the encoder layer count of "
                f"{self.checkpoint}, not {thin_after}."
            )
        return thin_after

    def get_cache_identity(self) -> dict[str, Any]:
        """Omit `tied_logits` if it is true, which its absence means in cache keys and models."""
        identity = super().get_cache_identity()
        if self.tied_logits is True:
            del identity["tied_logits"]
        return identity

    @property
    def layer_count(self) -> int:
        return self.resolved_checkpoint.config["encoder_layers"]

    def get_default_layers(self, layer_count: int) -> list[int]:
        """Return the layer at two thirds of `layer_count` and the last layer.

        The inner layer suits languages that Whisper was not trained on, and the last the others.
        """
        return sorted({round(layer_count * 2 / 3), layer_count})

    def get_language_tokens(self) -> dict[str, int]:
        """Return token ids by language code; empty without `logits` or if English-only."""
        if not self.logits:
            return {}
        generation_config = self.resolved_checkpoint.read_json("generation_config.json")
        ids_by_token = generation_config.get("lang_to_id", {})
        return {token.strip("<|>"): token_id for token, token_id in sorted(ids_by_token.items())}

    def describe_features(self) -> list[FeatureInfo]:
        config = self.resolved_checkpoint.config
        if config.get("model_type") != "whisper":
            raise InputError(
                f"whisper.checkpoint: {self.checkpoint} is not a Whisper checkpoint. For a "
                "wav2vec2 checkpoint, use the feature set 'encoder'."
            )
        families = [
            f"whisper_enc{layer:02d}_{statistic}" for layer, statistic in self.list_layer_poolings()
        ]
        if self.decoder:
            families.append("whisper_dec")
        features = []
        for family in families:
            features += describe_embedding(family, config["d_model"])
        for language_code in self.get_language_tokens():
            name = f"{LANGUAGE_LOGITS_FAMILY}_{language_code}"
            features.append(FeatureInfo(name, LANGUAGE_LOGITS_FAMILY, LANGUAGE_LOGITS_FAMILY))
        if not features:
            raise InputError(
                "whisper: these options select no features. Set whisper.layers, whisper.decoder "
                "or whisper.logits."
            )
        return features

    def get_required_depth(self, required_mask: np.ndarray) -> int:
        """Count the decoder's layers too, which follow all encoder layers."""
        config = self.resolved_checkpoint.config
        if required_mask[self._decoder_start_index :].any():
            return self.layer_count + config["decoder_layers"]
        poolings = self.locate_required_poolings(required_mask, config["d_model"])
        return max(layer for layer, _ in poolings)

    @property
    def _decoder_start_index(self) -> int:
        """The index of the first feature after the pooled encoder states."""
        return self.hidden_size * len(self.list_layer_poolings())

    @property
    def hidden_size(self) -> int:
        return self.resolved_checkpoint.config["d_model"]

    @property
    def _feature_count(self) -> int:
        decoder_size = self.hidden_size * self.decoder
        return self._decoder_start_index + decoder_size + len(self.get_language_tokens())

    @property
    def is_cascade_default(self) -> bool:
        has_default_outputs = self.layers is None and self.decoder and self.logits
        return self.checkpoint == DEFAULT_CHECKPOINT and has_default_outputs

    @property
    def display_name(self) -> str:
        """The checkpoint's name without its owner or parent directory."""
        return PurePath(self.checkpoint).name

    def compute_top_layer_mask(self) -> np.ndarray:
        """Return a mask of the features of the highest pooled layer, and of the decoder."""
        layers = [layer for layer, _ in self.list_layer_poolings()]
        start_index = self.hidden_size * layers.index(max(layers))
        return np.arange(self._feature_count) >= start_index

    def estimate_cost(self) -> float:
        """Estimate the multiplications for all features of a typical clip, without timing it."""
        all_features = np.ones(self._feature_count, bool)
        depth = self.get_required_depth(all_features)
        encoder_depth = min(depth, self.layer_count)
        assert self.thin_after != "auto"
        subsampled_depth = 0 if self.thin_after is None else max(0, encoder_depth - self.thin_after)
        layer_equivalents = (
            _STEM_COST
            + encoder_depth
            - subsampled_depth / 2
            + (depth - encoder_depth) * _DECODER_LAYER_COST
        )
        typical_clip = np.zeros(_TYPICAL_SPEECH_SECONDS * ENCODER_SAMPLE_RATE, np.float32)
        token_count = self.prepare_window(typical_clip).token_count
        token_cost = self.hidden_size * (12 * self.hidden_size + _CHANNEL_OVERHEAD_COST)
        return layer_equivalents * token_count * token_cost

    def get_sharing_key(self) -> str:
        """Omit the options that only add features. Their defaults must have been resolved."""
        return compute_key(
            self.get_cache_identity() | dict.fromkeys(("layers", "decoder", "logits"))
        )

    def merge_features(self, other: Self) -> Self:
        outputs = {"decoder": self.decoder or other.decoder, "logits": self.logits or other.logits}
        return super().merge_features(other).model_copy(update=outputs)

    def get_network(self) -> WhisperNetwork:
        """Return the cached network for this checkpoint, backend and precision."""
        return get_cached_network(
            WhisperNetwork, self.resolved_checkpoint, self.backend, self.precision
        )

    def filter_samples(self, samples: np.ndarray) -> np.ndarray:
        return samples if self.keep_silence else remove_silence(samples, ENCODER_SAMPLE_RATE)

    def prepare_window(self, samples: np.ndarray) -> MelWindow:
        silence_sample_count = min(
            round(TRAILING_SILENCE_SECONDS * ENCODER_SAMPLE_RATE),
            MAX_WINDOW_SECONDS * ENCODER_SAMPLE_RATE - len(samples),
        )
        band_count = self.resolved_checkpoint.config["num_mel_bins"]
        log_mel = compute_whisper_log_mel(np.pad(samples, (0, silence_sample_count)), band_count)
        window = MelWindow(log_mel, speech_token_count=len(samples) // (2 * HOP_SAMPLES) + 1)
        if self.pad == "stand_ins":
            token_count = min(POOLED_PADDING_TOKEN_COUNT, MAX_POSITIONS - window.token_count)
            return replace(
                window, padding_frame_count=2 * token_count, pooled_padding_token_count=token_count
            )
        padded_seconds = MAX_WINDOW_SECONDS if self.pad is True else float(self.pad)
        min_frame_count = round(padded_seconds * ENCODER_SAMPLE_RATE / HOP_SAMPLES)
        return replace(window, padding_frame_count=max(0, min_frame_count - len(log_mel)))

    def embed_windows(
        self, windows: list[MelWindow], required_mask: np.ndarray | None
    ) -> np.ndarray:
        if required_mask is None:
            required_mask = np.ones(self._feature_count, bool)
        return self._advance_pass(self._start_pass(windows, required_mask), required_mask)

    def start_extraction(
        self, segment: Segment, sample_rate: int, required_mask: np.ndarray
    ) -> IncrementalExtractor:
        """Run only the layers that each requested mask adds to the earlier ones."""
        windows = self.prepare_input(segment, sample_rate)
        forward_passes = [self._start_pass([window], required_mask) for window in windows]

        def extract_masked_features(mask: np.ndarray) -> SegmentFeatures:
            embeddings = [self._advance_pass(each_pass, mask)[0] for each_pass in forward_passes]
            return self.validate_features(SegmentFeatures(np.mean(embeddings, axis=0)))

        return extract_masked_features

    def _start_pass(self, windows: list[Any], required_mask: np.ndarray) -> WhisperPass:
        assert self.thin_after != "auto"
        poolings = self.locate_required_poolings(required_mask, self.hidden_size)
        return WhisperPass(self.get_network(), windows, poolings, self.thin_after, self.normalise)

    def _advance_pass(self, forward_pass: WhisperPass, mask: np.ndarray) -> np.ndarray:
        """Continue `forward_pass` as far as `mask` requires. Return shape (windows, features)."""
        assert self.tied_logits != "auto"
        forward_pass.run_encoder(min(self.get_required_depth(mask), self.layer_count))
        embeddings = np.zeros((forward_pass.window_count, len(mask)), np.float32)
        decoder_start = self._decoder_start_index
        if mask[decoder_start:].any():
            token_ids = list(self.get_language_tokens().values())
            decoder_state, logits = forward_pass.run_decoder(token_ids, self.tied_logits)
            logits_start = len(mask) - len(token_ids)
            if self.decoder:
                embeddings[:, decoder_start:logits_start] = decoder_state
            if token_ids:
                embeddings[:, logits_start:] = logits - logits.mean(axis=1, keepdims=True)
        feature_slices = self.locate_required_poolings(mask, self.hidden_size)
        for pooling, feature_slice in feature_slices.items():
            embeddings[:, feature_slice] = forward_pass.read_pooled_states(pooling)
        return embeddings


def _get_default_padding(config: dict[str, Any]) -> bool | float | str:
    """Return the value of `pad` that "auto" resolves to for the model size in `config`."""
    if config["encoder_layers"] < _LARGE_LAYER_COUNT:
        return "stand_ins" if config["encoder_layers"] == WHISPER_SMALL_LAYER_COUNT else False
    if config["decoder_layers"] == _TURBO_DECODER_LAYER_COUNT:
        # Without trailing silence, large-v3-turbo classifies a short clip as English.
        return _TURBO_PADDING_SECONDS
    return True  # the other large models have not been evaluated with less padding
