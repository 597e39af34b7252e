"""The base class of feature sets that pool the hidden states of a pretrained encoder."""

import math
from collections.abc import Sequence, Sized
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from slidcli.audio.front_end import Segment
from slidcli.errors import InputError
from slidcli.features.base import FeatureInfo, FeatureSet, SegmentFeatures
from slidcli.features.neural import backends
from slidcli.features.neural.backends import BackendName, Precision
from slidcli.features.neural.batching import embed_clips
from slidcli.features.neural.checkpoint import Checkpoint, CheckpointName, locate_checkpoint
from slidcli.features.neural.pooling import LayerPooling
from slidcli.options import OneOrMore
from slidcli.store.keys import compute_key

ENCODER_SAMPLE_RATE = 16_000
MAX_WINDOW_SECONDS = 30
MAX_BATCH_SECONDS = 240  # audio in one GPU batch, including padding


class PretrainedFeatureSet(FeatureSet):
    """A feature set that splits a segment into windows and averages their embeddings.

    A subclass implements `describe_features`, `layer_count`, `get_default_layers`,
    `get_required_depth`, `prepare_window` and `embed_windows`. The values of a layer must not
    depend on which other layers are pooled.

    Attributes:
        supported_backends: The backends that can run the encoder, in order of preference.
    """

    checkpoint: CheckpointName = Field(
        description="A model name on the Hugging Face hub, or a directory."
    )
    revision: str | None = Field(
        None,
        pattern=r"^\w[\w.-]*$",
        description="The hub commit, branch or tag; by default the pinned commit of a documented "
        "checkpoint, and else the revision that was downloaded first.",
    )
    layers: list[int] | Literal["all"] | None = Field(
        None, description="The layers to pool, numbered from 1, or all."
    )
    pooling: OneOrMore[Literal["mean", "std"]] = Field(
        ["mean", "std"], description="The statistics that pool each layer's states over time."
    )
    backend: BackendName = Field(
        "auto", description="The inference backend; auto is cuda if torch detects a GPU."
    )
    precision: Precision = Field(
        "auto", description="The numeric precision of inference; auto is the backend's fastest."
    )

    required_sample_rate = ENCODER_SAMPLE_RATE
    is_neural = True
    supported_backends: ClassVar[tuple[str, ...]]

    @property
    def layer_count(self) -> int:
        """The number of encoder layers in the checkpoint."""
        raise NotImplementedError

    def get_default_layers(self, layer_count: int) -> list[int]:
        """Return the 1-based layers to pool, out of `layer_count`. Called if `layers` is None."""
        raise NotImplementedError

    def prepare_window(self, samples: np.ndarray) -> Sized:
        """Convert up to 30 s of float32 `samples` at 16 kHz to the encoder's input.

        Called once for each window, before batching. The length of the result is the number of
        audio samples that the encoder processes, including any padding.
        """
        raise NotImplementedError

    def embed_windows(self, windows: list[Any], required_mask: np.ndarray | None) -> np.ndarray:
        """Run one forward pass, and return shape (windows, features). Called once for each batch.

        Args:
            windows: Results of `prepare_window`.
            required_mask: As in `FeatureSet.compute_features`.
        """
        raise NotImplementedError

    def resolve_defaults(self) -> Self:
        backend, precision = backends.resolve_backend(
            self.backend, self.precision, self.supported_backends, self.kind
        )
        resolved_options = {
            "revision": self.resolved_checkpoint.revision,
            "backend": backend,
            "precision": precision,
        }
        resolved = self.model_copy(update=resolved_options)
        resolved.describe_features()  # validates the checkpoint's architecture and `layers`
        return resolved

    def select_backend(self, backend: str | None, precision: str | None) -> Self:
        """Apply `backend` and `precision` to the feature set of a stored model.

        If both are None, keep the stored backend if it is available, and else use float32 on
        a backend that is.
        """
        if not backend and not precision:
            if backends.is_backend_available(self.backend):
                return self
            precision = "float32"
        overrides = {"backend": backend or "auto", "precision": precision or "auto"}
        return self.model_copy(update=overrides)

    @property
    def resolved_checkpoint(self) -> Checkpoint:
        """The local files of `checkpoint` at `revision`. The first access may download them."""
        return locate_checkpoint(self.checkpoint, self.revision)

    @property
    def is_batched(self) -> bool:
        """True on a GPU only: a CPU is no faster in batches, and unbatched clips are isolated."""
        return self.backend == "cuda"

    @property
    def can_pad_batches(self) -> bool:
        """Whether padding leaves the hidden states unchanged, so that a batch can mix lengths."""
        return True

    def get_sharing_key(self) -> str:
        """Omit `layers`. The defaults that depend on it must have been resolved."""
        return compute_key(self.get_cache_identity() | {"layers": None})

    def merge_features(self, other: Self) -> Self:
        layers = sorted({*self.resolve_layers(), *other.resolve_layers()})
        return self.model_copy(update={"layers": layers})

    def can_skip_computation(self, required_mask: np.ndarray) -> bool:
        """Return whether `required_mask` omits the last layer that the set would otherwise run."""
        all_features = np.ones_like(required_mask)
        return self.get_required_depth(required_mask) < self.get_required_depth(all_features)

    def get_required_depth(self, required_mask: np.ndarray) -> int:
        """Return the number of layers that must run to compute the features of `required_mask`."""
        raise NotImplementedError

    def resolve_layers(self) -> list[int]:
        """Return the sorted 1-based layers to pool. Negative `layers` count from `layer_count`."""
        layer_count = self.layer_count
        if self.layers is None:
            return self.get_default_layers(layer_count)
        if self.layers == "all":
            return list(range(1, layer_count + 1))
        for layer in self.layers:
            if not 1 <= abs(layer) <= layer_count:
                raise InputError(
                    f"{self.kind}.layers: {self.checkpoint} has layers 1 to {layer_count}, "
                    f"not {layer}."
                )
        return sorted({layer % (layer_count + 1) for layer in self.layers})

    def list_layer_poolings(self) -> list[LayerPooling]:
        """Return each (layer, statistic) pair in the order of the feature vector."""
        return [
            (layer, statistic)
            for layer in self.resolve_layers()
            for statistic in dict.fromkeys(self.pooling)
        ]

    def locate_required_poolings(
        self, required_mask: np.ndarray, hidden_size: int
    ) -> dict[LayerPooling, slice]:
        """Return the slice of the feature vector for each pooling that `required_mask` uses."""
        feature_slices = {
            pooling: slice(hidden_size * index, hidden_size * (index + 1))
            for index, pooling in enumerate(self.list_layer_poolings())
        }
        return {
            pooling: feature_slice
            for pooling, feature_slice in feature_slices.items()
            if required_mask[feature_slice].any()
        }

    def compute_features(
        self, samples: np.ndarray, sample_rate: int, required_mask: np.ndarray | None
    ) -> SegmentFeatures:
        return self.extract_batch([self.split_into_windows(samples)], sample_rate, required_mask)[0]

    def prepare_input(self, segment: Segment, sample_rate: int) -> list[Sized]:
        return self.split_into_windows(super().prepare_input(segment, sample_rate))

    def split_into_windows(self, samples: np.ndarray) -> list[Sized]:
        """Split `samples` into equal windows of at most `MAX_WINDOW_SECONDS`, and prepare each."""
        window_count = math.ceil(len(samples) / (MAX_WINDOW_SECONDS * ENCODER_SAMPLE_RATE))
        windows = np.array_split(samples.astype(np.float32), window_count)
        return [self.prepare_window(window) for window in windows]

    def extract_batch(
        self, inputs: Sequence[Any], sample_rate: int, required_mask: np.ndarray | None = None
    ) -> list[SegmentFeatures]:
        embeddings = embed_clips(
            inputs,
            lambda windows: self.embed_windows(windows, required_mask),
            max_batch_samples=MAX_BATCH_SECONDS * ENCODER_SAMPLE_RATE if self.is_batched else 0,
            can_pad=self.can_pad_batches,
        )
        return [SegmentFeatures(embedding) for embedding in embeddings]


def describe_embedding(family: str, embedding_size: int) -> list[FeatureInfo]:
    """Describe `embedding_size` numbered features, with `family` as their family and group."""
    return [FeatureInfo(f"{family}_{index:04d}", family, family) for index in range(embedding_size)]
