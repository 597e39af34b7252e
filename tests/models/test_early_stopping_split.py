"""The early stopping split of a training set that contains augmented samples."""

import numpy as np
import pytest

from slidcli.models.base import split_for_early_stopping
from slidcli.models.inputs import RowOrigins

CLIP_COUNT = 90


def split_augmented_rows(speaker_count):
    """Split `CLIP_COUNT` original rows, which are followed by one augmented sample of each."""
    groups = np.tile(np.arange(CLIP_COUNT) % speaker_count, 2)
    is_augmented = np.arange(2 * CLIP_COUNT) >= CLIP_COUNT
    return split_for_early_stopping(groups % 3, RowOrigins(groups, is_augmented), 0)


@pytest.mark.parametrize("speaker_count", [3, 30])
def test_validation_set_excludes_augmented_samples(speaker_count):
    _, validation_indices = split_augmented_rows(speaker_count)
    assert validation_indices.max() < CLIP_COUNT


def test_training_set_includes_augmentations_of_training_clips():
    train_indices, validation_indices = split_augmented_rows(30)
    assert len(train_indices) == 2 * (CLIP_COUNT - len(validation_indices))


def test_training_set_excludes_augmentations_of_validation_clips():
    train_indices, validation_indices = split_augmented_rows(30)
    assert set(train_indices % CLIP_COUNT).isdisjoint(validation_indices)
