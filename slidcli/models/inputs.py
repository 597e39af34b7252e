"""The feature inputs of estimators, and their standardisation."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class ModelInputs:
    """A row subset of a feature matrix. No data is copied until it is converted to arrays.

    Attributes:
        X: The features of the whole dataset, of shape (clips, features).
        row_indices: The selected rows of `X`.
        frames: The frame-level features of all clips, concatenated along the time axis.
        frame_offsets: The index in `frames` of each clip's first frame, then the total count.
        frame_feature_indices: For each feature of `X`, the column of `frames` that it is pooled
            from, or -1.
        cascade_X: The features that a cascade's early stages read. It starts with the rows of `X`.
    """

    X: np.ndarray
    row_indices: np.ndarray
    frames: np.ndarray | None = None
    frame_offsets: np.ndarray | None = None
    frame_feature_indices: np.ndarray | None = None
    cascade_X: np.ndarray | None = None

    @classmethod
    def from_matrix(cls, X: np.ndarray) -> Self:
        """Create inputs that select every row of `X` and have no frame-level features."""
        return cls(X, np.arange(len(X)))

    def __len__(self) -> int:
        return len(self.row_indices)

    def select_rows(self, indices: np.ndarray | slice) -> Self:
        """Return the subset at `indices`, which are relative to the currently selected rows."""
        return replace(self, row_indices=self.row_indices[indices])

    def to_cascade_inputs(self, feature_count: int) -> "ModelInputs":
        """Return the selected rows with the first `feature_count` features of `cascade_X`."""
        assert self.cascade_X is not None
        return ModelInputs(self.cascade_X[:, :feature_count], self.row_indices)

    def to_matrix(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Return a float32 copy of the selected rows, with the features in `mask` (None: all)."""
        if mask is None or mask.all():
            return self.X[self.row_indices].astype(np.float32, copy=False)
        matrix = np.empty((len(self), int(mask.sum())), np.float32)
        for start in range(0, len(self), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            matrix[block] = self.X[self.row_indices[block]].compress(mask, axis=1)
        return matrix

    def to_frame_sequences(self, mask: np.ndarray) -> list[np.ndarray]:
        """Return one (frames, frame-level features) array for each selected clip.

        A frame-level feature is included if a feature in `mask` is pooled from it. If `mask` has
        no pooled feature, all are included.
        """
        assert self.frames is not None
        assert self.frame_offsets is not None
        assert self.frame_feature_indices is not None
        is_pooled = self.frame_feature_indices >= 0
        column_indices = np.unique(self.frame_feature_indices[mask & is_pooled])
        if not len(column_indices):
            column_indices = np.arange(self.frames.shape[1])
        offsets = self.frame_offsets
        return [
            self.frames[offsets[row_index] : offsets[row_index + 1], column_indices]
            for row_index in self.row_indices
        ]


@dataclass(frozen=True)
class Scaler:
    """Standardisation of the selected features to zero mean and unit variance.

    A missing value (NaN) in a feature matrix is imputed with `mean`, so it becomes 0.

    Attributes:
        mask: A boolean mask of the selected features.
        mean: The training mean of each output feature.
        scale: The training standard deviation of each output feature, or 1 if it is constant.
        uses_frame_features: Whether the output is a list of frame sequences instead of a matrix.
    """

    mask: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    uses_frame_features: bool = False

    @classmethod
    def fit_transform(
        cls, inputs: ModelInputs, mask: np.ndarray | None = None, uses_frame_features: bool = False
    ) -> tuple[Self, Any]:
        """Fit a scaler on the features of `inputs` in `mask` (None: all).

        Returns:
            The scaler, and the standardised `inputs` in the format of `transform`.
        """
        if mask is None:
            mask = np.ones(inputs.X.shape[1], bool)
        if uses_frame_features:
            X = np.concatenate(inputs.to_frame_sequences(mask))
        else:
            X = inputs.to_matrix(mask)
        mean = X.mean(axis=0, dtype=np.float64).astype(np.float32)
        for index in np.flatnonzero(np.isnan(mean)):
            is_missing = np.isnan(X[:, index])
            mean[index] = 0 if is_missing.all() else X[~is_missing, index].mean(dtype=np.float64)
            X[is_missing, index] = mean[index]
        X -= mean
        standard_deviation = np.sqrt(np.einsum("ij,ij->j", X, X, dtype=np.float64) / len(X))
        is_constant = standard_deviation <= 1e-7 * np.abs(mean) + 1e-30
        scale = np.where(is_constant, 1, standard_deviation).astype(np.float32)
        scaler = cls(mask, mean, scale, uses_frame_features)
        if uses_frame_features:
            return scaler, scaler.transform(inputs)
        X /= scale
        return scaler, X

    def transform(self, inputs: ModelInputs) -> Any:
        """Standardise `inputs` to a (clips, features) matrix, or to a list of frame sequences."""
        if self.uses_frame_features:
            sequences = inputs.to_frame_sequences(self.mask)
            return [(frames - self.mean) / self.scale for frames in sequences]
        X = inputs.to_matrix(self.mask)
        X -= self.mean
        X /= self.scale
        X[np.isnan(X)] = 0
        return X


class RowOrigins(NamedTuple):
    """The provenance of each training row, for validation splits without leakage.

    Attributes:
        groups: The group of each row, such as its speaker. A split never divides a group.
        is_augmented: Whether each row is an augmentation of another row of its group.
    """

    groups: np.ndarray
    is_augmented: np.ndarray

    @classmethod
    def from_groups(cls, groups: np.ndarray) -> Self:
        """Create the origins of rows with the given `groups` and no augmentation."""
        return cls(groups, np.zeros(len(groups), bool))
