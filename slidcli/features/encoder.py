"""Pooled hidden states of a wav2vec2-family checkpoint, such as XLS-R, MMS, WavLM or w2v-BERT."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from slidcli.errors import InputError
from slidcli.features.base import FeatureInfo
from slidcli.features.neural.network_cache import get_cached_network
from slidcli.features.neural.pretrained import (
    ENCODER_SAMPLE_RATE,
    PretrainedFeatureSet,
    describe_embedding,
)
from slidcli.options import OneOrMore

if TYPE_CHECKING:
    from slidcli.features.neural.encoder_network import EncoderNetwork

PREPROCESSOR_CONFIG_FILE = "preprocessor_config.json"
W2V_BERT_MODEL_TYPE = "wav2vec2-bert"  # takes filter bank frames; the other types take waveforms
# Architectures that are known to run without their last layers, and to ignore masked frames.
TRUNCATABLE_MODEL_TYPES = ("wav2vec2", "hubert", "wavlm", W2V_BERT_MODEL_TYPE)


@dataclass(frozen=True)
class EncoderWindow:
    """The encoder input for one window.

    Attributes:
        input_values: The waveform, or filter bank frames for w2v-BERT.
        sample_count: The duration in audio samples.
        frame_count: The number of frames that the encoder outputs.
    """

    input_values: np.ndarray
    sample_count: int
    frame_count: int

    def __len__(self) -> int:
        return self.sample_count


class Encoder(PretrainedFeatureSet):
    """Pooled hidden states of a wav2vec2-family encoder."""

    layers: OneOrMore[int] | Literal["all"] | None = Field(
        None,
        description="The layers to pool, numbered from 1 or backwards from -1, or all; by default "
        "the middle layer, since the last layers specialise in the pre-training objective.",
    )

    supported_backends = ("cuda", "torch")

    @property
    def layer_count(self) -> int:
        return self.resolved_checkpoint.config["num_hidden_layers"]

    def get_default_layers(self, layer_count: int) -> list[int]:
        return [(layer_count + 1) // 2]

    def resolve_defaults(self) -> Self:
        resolved = super().resolve_defaults()
        # Download the file now, since workers may be offline.
        resolved.resolved_checkpoint.read_json(PREPROCESSOR_CONFIG_FILE)
        return resolved

    def describe_features(self) -> list[FeatureInfo]:
        config = self.resolved_checkpoint.config
        has_audio_input = "conv_dim" in config or config.get("model_type") == W2V_BERT_MODEL_TYPE
        if not has_audio_input or "num_hidden_layers" not in config:
            raise InputError(
                f"encoder.checkpoint: {self.checkpoint} is not a checkpoint of the wav2vec2 family."
            )
        features = []
        for layer, statistic in self.list_layer_poolings():
            features += describe_embedding(f"encoder{layer:02d}_{statistic}", config["hidden_size"])
        return features

    @property
    def can_pad_batches(self) -> bool:
        """False for base models, whose group normalisation includes the padding."""
        config = self.resolved_checkpoint.config
        return (
            config["model_type"] in TRUNCATABLE_MODEL_TYPES
            and config.get("feat_extract_norm") != "group"
        )

    def get_required_depth(self, required_mask: np.ndarray) -> int:
        config = self.resolved_checkpoint.config
        if config["model_type"] not in TRUNCATABLE_MODEL_TYPES:
            return self.layer_count
        poolings = self.locate_required_poolings(required_mask, config["hidden_size"])
        return max(layer for layer, _ in poolings)

    def get_network(self, depth: int) -> "EncoderNetwork":
        """Return the cached network, truncated to `depth` layers."""
        from slidcli.features.neural.encoder_network import EncoderNetwork

        return get_cached_network(
            EncoderNetwork, self.resolved_checkpoint, self.backend, self.precision, depth
        )

    def prepare_window(self, samples: np.ndarray) -> EncoderWindow:
        config = self.resolved_checkpoint.config
        settings = self.resolved_checkpoint.read_json(PREPROCESSOR_CONFIG_FILE)
        if config["model_type"] == W2V_BERT_MODEL_TYPE:
            from transformers import SeamlessM4TFeatureExtractor

            extractor_options = {
                name: settings[name] for name in ("num_mel_bins", "stride") if name in settings
            }
            extractor = SeamlessM4TFeatureExtractor(**extractor_options)
            batch = extractor(samples, sampling_rate=ENCODER_SAMPLE_RATE, pad_to_multiple_of=None)
            filter_bank_frames = batch.input_features[0]
            return EncoderWindow(filter_bank_frames, len(samples), len(filter_bank_frames))
        if settings.get("do_normalize", True):
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        frame_count = len(samples)
        for kernel_size, stride in zip(config["conv_kernel"], config["conv_stride"]):
            frame_count = (frame_count - kernel_size) // stride + 1
        return EncoderWindow(samples, len(samples), frame_count)

    def embed_windows(
        self, windows: list[EncoderWindow], required_mask: np.ndarray | None
    ) -> np.ndarray:
        hidden_size = self.resolved_checkpoint.config["hidden_size"]
        feature_count = hidden_size * len(self.list_layer_poolings())
        if required_mask is None:
            required_mask = np.ones(feature_count, bool)
        feature_slices = self.locate_required_poolings(required_mask, hidden_size)
        network = self.get_network(self.get_required_depth(required_mask))
        inputs = [window.input_values for window in windows]
        frame_counts = [window.frame_count for window in windows]
        embeddings = np.zeros((len(windows), feature_count), np.float32)
        embeddings[:, np.r_[*feature_slices.values()]] = network.compute_embeddings(
            inputs, frame_counts, list(feature_slices)
        )
        return embeddings
