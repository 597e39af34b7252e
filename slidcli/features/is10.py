"""openSMILE's INTERSPEECH 2010 set: 1582 features (Bakshi and Kopparapu 2021)."""

import re
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Self

import numpy as np

from slidcli.errors import require_extra
from slidcli.features import is10_config
from slidcli.features.base import FeatureInfo, FeatureSet, SegmentFeatures

_LENGTH_DEPENDENT_SUFFIXES = ("_maxPos", "_minPos", "__Turn_numOnsets", "__Turn_duration")


@cache
def _get_extractor() -> Any:
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet.IS10, opensmile.FeatureLevel.Functionals)


@cache
def _get_feature_families() -> np.ndarray:
    return np.array([re.split("_sma|__", name)[0] for name in _get_extractor().feature_names])


def _get_required_levels(required_mask: np.ndarray) -> frozenset[str]:
    return is10_config.get_required_levels(set(_get_feature_families()[required_mask]))


class _PrunedExtractor:
    """Computes only the features of `required_levels`, and leaves the others at zero."""

    def __init__(self, required_levels: frozenset[str]) -> None:
        import opensmile

        full_extractor = _get_extractor()
        config_text = Path(full_extractor.config_path).read_text("utf-8")
        # openSMILE reads the file on every call, so it must exist as long as this instance.
        self._config_file = NamedTemporaryFile("w", encoding="utf-8", suffix=".conf")  # noqa: SIM115
        self._config_file.write(is10_config.prune_config(config_text, required_levels))
        self._config_file.flush()
        self._extractor = opensmile.Smile(self._config_file.name, is10_config.OUTPUT_LEVEL)
        _, self._vector_indices, self._output_indices = np.intersect1d(
            full_extractor.feature_names, self._extractor.feature_names, return_indices=True
        )

    def __call__(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        output = self._extractor(samples, sample_rate).ravel()
        vector = np.zeros(_get_extractor().num_features, output.dtype)
        vector[self._vector_indices] = output[self._output_indices]
        return vector


_get_pruned_extractor = cache(_PrunedExtractor)


class Is10(FeatureSet):
    """The 1582 functionals of openSMILE's INTERSPEECH 2010 paralinguistic challenge set."""

    required_sample_rate = 16_000

    def resolve_defaults(self) -> Self:
        purpose = "is10 (under the audEERING Research License, non-commercial use only)"
        require_extra("opensmile", purpose)
        return self

    def describe_features(self) -> list[FeatureInfo]:
        return [
            FeatureInfo(
                name,
                family=family,
                group=name.rpartition("_")[0],
                is_length_dependent=name.endswith(_LENGTH_DEPENDENT_SUFFIXES),
            )
            for name, family in zip(
                _get_extractor().feature_names, _get_feature_families().tolist()
            )
        ]

    def can_skip_computation(self, required_mask: np.ndarray) -> bool:
        all_features = np.ones_like(required_mask)
        return _get_required_levels(required_mask) < _get_required_levels(all_features)

    def compute_features(
        self, samples: np.ndarray, sample_rate: int, required_mask: np.ndarray | None
    ) -> SegmentFeatures:
        # opensmile casts the samples to int16, in which +1.0 would overflow.
        clipped_samples = np.clip(samples, -1.0, 32767 / 32768).astype(np.float32)
        extractor = _get_extractor()
        if required_mask is not None and self.can_skip_computation(required_mask):
            extractor = _get_pruned_extractor(_get_required_levels(required_mask))
        return SegmentFeatures(extractor(clipped_samples, sample_rate).ravel())
