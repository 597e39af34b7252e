"""Acoustic fingerprints, which match recordings after re-encoding, resampling or a gain change.

At a resolution of 2 Hz, the fine structure of a clip's spectrum is specific to its waveform.
A codec preserves most of it and a delay all of it; a repetition by the same speaker shares none.
Each bit of a fingerprint states whether the next band has more power. The first half describes the
whole clip. The second describes only its high-energy frames, which distinguishes clips that share
only additive noise.
"""

import math

import numpy as np

from slidcli.audio.bandwidth import WIDEBAND_SAMPLE_RATE
from slidcli.audio.preprocessing import split_into_frames

HALF_FINGERPRINT_BITS = 512
FINGERPRINT_BYTES = 2 * HALF_FINGERPRINT_BITS // 8
# One limit for each half. Unrelated clips differ in 256 bits with a standard deviation of 12, and
# duplicates encoded at 16 kbit/s in about 75.
MAX_HAMMING_DISTANCES = (140, 165)
MIN_DUPLICATE_FRACTION = 0.25  # of the clips or segments of either file

# The bands lie inside the telephone band, where codecs distort least.
_MIN_FREQUENCY_HZ = 300
_BAND_WIDTH_HZ = 2
_BAND_COUNT = HALF_FINGERPRINT_BITS + 1
_MIN_SECONDS = 0.25
_MAX_SECONDS = 10
_MIN_PADDING_SECONDS = 0.25
_PEAK_TO_SILENCE_POWER_RATIO = 1000
_MIN_MEDIAN_LOG_DIFFERENCE = 0.05  # between adjacent band powers, as a natural logarithm
_TONE_BAND_COUNT = 16
_MIN_TONE_POWER_FRACTION = 0.99
_SMOOTHING_WINDOW = np.hanning(11)  # 50 ms, in frames of 5 ms
_BACKGROUND_POWER_FACTOR = 1.5

# Locality-sensitive hashing finds 95% of the duplicates that agree in this fraction of their bits.
_BIT_AGREEMENT_FRACTION = 0.8
_EXPECTED_COLLISION_COUNT = 3
_MIN_HASH_TABLE_COUNT = 64
_MIN_KEY_BITS = 10
_MAX_BUCKET_NEIGHBOURS = 8  # larger buckets are connected transitively


def compute_fingerprint(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the fingerprint of mono `samples` as uint8, shape (`FINGERPRINT_BYTES`,).

    It is all zeros if the clip is too short, or its spectrum is too smooth to identify it.
    """
    empty_fingerprint = np.zeros(FINGERPRINT_BYTES, np.uint8)
    if len(samples) < _MIN_SECONDS * sample_rate:
        return empty_fingerprint
    if len(samples) > _MAX_SECONDS * sample_rate:
        samples = _crop_centre(samples, sample_rate)
    if sample_rate % 2 == 0 and sample_rate >= WIDEBAND_SAMPLE_RATE:
        samples = samples[: len(samples) // 2 * 2].astype(np.float32)
        samples = samples[::2] + samples[1::2]
        sample_rate //= 2
    else:
        samples = samples.astype(np.float32)

    band_power = _compute_band_power(samples, sample_rate)
    log_differences = np.diff(np.log(band_power + 1e-30))
    # All noise-free tones have a similar smooth or periodic spectrum.
    peak_power = np.sort(band_power)[-_TONE_BAND_COUNT:].sum()
    is_tone = peak_power > _MIN_TONE_POWER_FRACTION * band_power.sum()
    reliable_bit_count = np.count_nonzero(np.abs(log_differences) > _MIN_MEDIAN_LOG_DIFFERENCE)
    if is_tone or reliable_bit_count < HALF_FINGERPRINT_BITS / 2:
        return empty_fingerprint
    foreground_power = _compute_band_power(_suppress_background(samples, sample_rate), sample_rate)
    return np.packbits(np.concatenate([log_differences, np.diff(foreground_power)]) > 0)


def _crop_centre(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the central `_MAX_SECONDS` of the non-silent span, which is rarely a jingle."""
    frame_size = sample_rate // 100
    frames = split_into_frames(samples, frame_size, frame_size)
    frame_power = np.vecdot(frames, frames)
    active_indices = np.flatnonzero(frame_power >= frame_power.max() / _PEAK_TO_SILENCE_POWER_RATIO)
    centre = frame_size * int(active_indices[0] + active_indices[-1]) // 2
    crop_size = _MAX_SECONDS * sample_rate
    start = np.clip(centre - crop_size // 2, 0, len(samples) - crop_size)
    return samples[start : start + crop_size]


def _compute_band_power(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the power of float32 `samples` in each of the `_BAND_COUNT` bands."""
    # With a whole number of seconds, each band contains a whole number of bins.
    bins_per_hz = math.ceil(len(samples) / sample_rate + _MIN_PADDING_SECONDS)
    # Without `norm`, NumPy transforms float32 in float64, which takes three times as long.
    spectrum = np.fft.rfft(samples, bins_per_hz * sample_rate, norm="ortho")
    start_bin = _MIN_FREQUENCY_HZ * bins_per_hz
    end_bin = start_bin + _BAND_COUNT * _BAND_WIDTH_HZ * bins_per_hz
    components = spectrum[start_bin:end_bin].view(np.float32).reshape(_BAND_COUNT, -1)
    return np.vecdot(components, components)


def _suppress_background(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Weight `samples` by the excess of their power over 50 ms above the background power."""
    frame_size = sample_rate // 200
    frames = split_into_frames(samples, frame_size, frame_size)
    power = np.convolve(np.vecdot(frames, frames), _SMOOTHING_WINDOW, "same")
    quartile_index = len(power) // 4
    background_power = np.partition(power, quartile_index)[quartile_index]
    threshold = min(_BACKGROUND_POWER_FACTOR * background_power, power.max() / 2)
    gain = np.maximum(power - threshold, 0) / power.max()
    return (frames * gain[:, None].astype(np.float32)).ravel()


def find_near_duplicates(fingerprints: np.ndarray, file_ids: np.ndarray) -> np.ndarray:
    """Return the index of the first row that is the same recording as each row.

    A row without an earlier duplicate gets its own index. Matches are ignored between files that
    share less than `MIN_DUPLICATE_FRACTION` of their rows, such as broadcasts with one jingle.

    Args:
        fingerprints: Results of `compute_fingerprint`, shape (clips, `FINGERPRINT_BYTES`).
        file_ids: An identifier of the source file of each row, shape (clips,).
    """
    first_matches = _find_first_matches(fingerprints)
    _, file_indices = np.unique(file_ids, return_inverse=True)
    cross_file_groups = first_matches[file_indices != file_indices[first_matches]]
    is_cross_file = np.isin(first_matches, cross_file_groups)
    duplicate_fractions = np.bincount(file_indices, is_cross_file) / np.bincount(file_indices)
    accepted_groups = first_matches[duplicate_fractions[file_indices] >= MIN_DUPLICATE_FRACTION]
    is_accepted = np.isin(first_matches, accepted_groups)
    return np.where(is_accepted, first_matches, np.arange(len(fingerprints)))


def _find_first_matches(fingerprints: np.ndarray) -> np.ndarray:
    """Return the index of the first row in each row's cluster. All-zero rows match no other row."""
    valid_indices = np.flatnonzero(fingerprints.any(axis=1))
    valid_fingerprints = fingerprints[valid_indices].view(f"V{FINGERPRINT_BYTES}")
    unique_fingerprints, unique_indices = np.unique(valid_fingerprints, return_inverse=True)
    word_shape = (len(unique_fingerprints), 2, HALF_FINGERPRINT_BITS // 64)
    words = unique_fingerprints.view(np.uint64).reshape(word_shape)
    cluster_ids = _cluster_fingerprints(words)[unique_indices.ravel()]
    _, first_members, cluster_indices = np.unique(
        cluster_ids, return_index=True, return_inverse=True
    )
    first_matches = np.arange(len(fingerprints))
    first_matches[valid_indices] = valid_indices[first_members][cluster_indices]
    return first_matches


def _cluster_fingerprints(words: np.ndarray) -> np.ndarray:
    """Return a cluster ID for each fingerprint in uint64 `words`, shape (rows, 2 halves, 8).

    Candidate pairs come from locality-sensitive hashing: they agree in a random subset of bits.
    """
    # This imports pandas, which extraction workers do not otherwise need.
    from slidcli.splits import find_connected_components

    row_count = len(words)
    cluster_ids = np.arange(row_count)
    if row_count < 2:
        return cluster_ids
    bits = np.unpackbits(np.ascontiguousarray(words[:, 0].view(np.uint8).T), axis=0)
    key_bits = max(_MIN_KEY_BITS, row_count.bit_length())  # about one row per bucket
    required_table_count = math.ceil(_EXPECTED_COLLISION_COUNT / _BIT_AGREEMENT_FRACTION**key_bits)
    for table_index in range(max(_MIN_HASH_TABLE_COUNT, required_table_count)):
        rng = np.random.default_rng(table_index)
        keys = np.zeros(row_count, np.uint32)
        for bit_index in rng.permutation(HALF_FINGERPRINT_BITS)[:key_bits]:
            keys += keys + bits[bit_index]
        sort_order = np.argsort(keys, kind="stable")
        keys = keys[sort_order]
        for offset in range(1, _MAX_BUCKET_NEIGHBOURS + 1):
            collision_indices = np.flatnonzero(keys[offset:] == keys[:-offset])
            left_rows = sort_order[collision_indices]
            right_rows = sort_order[collision_indices + offset]
            is_unlinked = cluster_ids[left_rows] != cluster_ids[right_rows]
            left_rows = left_rows[is_unlinked]
            right_rows = right_rows[is_unlinked]
            hamming_distances = np.bitwise_count(words[left_rows] ^ words[right_rows]).sum(axis=2)
            is_match = (hamming_distances <= MAX_HAMMING_DISTANCES).all(axis=1)
            if is_match.any():
                merged_ids = find_connected_components(
                    row_count, cluster_ids[left_rows[is_match]], cluster_ids[right_rows[is_match]]
                )
                cluster_ids = merged_ids[cluster_ids]
    return cluster_ids
