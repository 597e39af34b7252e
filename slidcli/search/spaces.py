"""Search spaces: boolean masks, and points in the unit hypercube."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slidcli.errors import InputError


@dataclass(frozen=True)
class MaskSpace:
    """The space of non-empty boolean masks. A batch has shape (candidate_count, size).

    Attributes:
        size: The number of bits in a mask.
        initial_masks: Precomputed masks that replace the first rows of the initial population.
        feature_count: If set, every mask is repaired to select this number of features. With
            `features_per_bit`, the last selected bit may exceed it.
        features_per_bit: The number of features that each bit selects. None means one per bit.
        bit_priors: A positive weight for each bit, which is higher if its features rank higher.
            None unless the search starts from rankings.
    """

    size: int
    initial_masks: np.ndarray | None = None
    feature_count: int | None = None
    features_per_bit: np.ndarray | None = None
    bit_priors: np.ndarray | None = None

    def sample_candidates(self, candidate_count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `candidate_count` masks in which each bit is set with probability 0.5."""
        return rng.random((candidate_count, self.size)) < 0.5

    def sample_sparse_masks(self, mask_count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `mask_count` masks whose number of set bits is uniform from 1 to `size // 2`."""
        set_bit_counts = rng.integers(1, max(1, self.size // 2), (mask_count, 1), endpoint=True)
        return rng.permuted(np.arange(self.size) < set_bit_counts, axis=1)

    def initial(self, candidate_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return `candidate_count` initial masks: `initial_masks`, followed by random masks."""
        return self.insert_initial_masks(self.sample_candidates(candidate_count, rng))

    def insert_initial_masks(self, masks: np.ndarray) -> np.ndarray:
        """Overwrite the first rows of `masks` with `initial_masks`, and return `masks`."""
        if self.initial_masks is not None:
            masks[: len(self.initial_masks)] = self.initial_masks[: len(masks)]
        return masks

    def repair_candidates(self, batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Make each mask in `batch` valid, and return a boolean copy.

        One random bit is set in an empty mask. If `feature_count` is set, random bits are set or
        cleared to reach it. `batch` is modified in place, so that the optimiser's reference
        contains the masks that are evaluated.

        Raises:
            InputError: If `batch` contains a value other than 0 and 1.
        """
        if batch.dtype != bool and not np.isin(batch, (0, 1)).all():
            raise InputError(
                "mask values must be booleans, or 0 and 1; "
                "apply a threshold such as positions > 0.5"
            )
        for row_index in np.flatnonzero(~batch.any(axis=1)):
            batch[row_index, rng.integers(self.size)] = True
        if self.feature_count is not None:
            features_per_bit = self.features_per_bit
            if features_per_bit is None:
                features_per_bit = np.ones(self.size, int)
            # A random permutation of each row in which the set bits come first.
            bit_order = np.argsort(rng.random(batch.shape) - batch, axis=1)
            ordered_counts = features_per_bit[bit_order]
            preceding_counts = np.cumsum(ordered_counts, axis=1) - ordered_counts
            np.put_along_axis(batch, bit_order, preceding_counts < self.feature_count, axis=1)
        return batch.astype(bool)

    def encode_candidate(self, candidate: np.ndarray) -> bytes:
        """Return the packed bits of `candidate`, which identify it in the journal."""
        return np.packbits(candidate).tobytes()


@dataclass(frozen=True)
class PointSpace:
    """The unit hypercube, whose points encode hyperparameter values.

    Attributes:
        level_counts: The number of discrete values that each coordinate decodes to, or None for a
            continuous coordinate.
        encode_candidate: Returns the bytes that identify a point in the journal. They are equal
            for points that decode to the same values.
    """

    level_counts: tuple[int | None, ...]
    encode_candidate: Callable[[np.ndarray], bytes]

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.level_counts)

    def sample_candidates(self, candidate_count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `candidate_count` points from the uniform distribution."""
        return rng.random((candidate_count, self.size))

    initial = sample_candidates

    def repair_candidates(self, batch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Clip `batch` to [0, 1] in place, and return it."""
        return np.clip(batch, 0, 1, out=batch)


SearchSpace = MaskSpace | PointSpace
