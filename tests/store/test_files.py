"""Atomic writes, array archives, memory maps and file name stems."""

import errno
import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from slidcli.store.files import (
    load_cached_arrays,
    make_unique_stems,
    memory_map_array,
    open_atomic,
    save_arrays,
    verify_cached_archive,
)


def simulate_failed_write(path):
    with open_atomic(path) as file:
        file.write(b"partial")
        raise OSError(28, "No space left on device")


@pytest.fixture
def output_path(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("original")
    return path


@given(relative_offset=st.floats(0, 0.999), bit_mask=st.integers(1, 255), truncate=st.booleans())
def test_corrupt_archive_never_loads_incorrect_values(
    tmp_path_factory, relative_offset, bit_mask, truncate
):
    path = save_arrays(tmp_path_factory.mktemp("cache") / "a.npz", {"X": np.arange(99.0)})
    content = bytearray(path.read_bytes())
    offset = int(relative_offset * len(content))
    content[offset] ^= bit_mask
    path.write_bytes(content[:offset] if truncate else content)
    arrays = load_cached_arrays(path)
    assert arrays is None or arrays["X"].tolist() == list(range(99))


def test_failed_write_error_names_output_path(output_path):
    with pytest.raises(OSError, match=r"result\.txt"):
        simulate_failed_write(output_path)


def test_failed_write_preserves_existing_file(output_path):
    with suppress(OSError):
        simulate_failed_write(output_path)
    assert output_path.read_text() == "original"


def test_failed_write_removes_temporary_file(output_path):
    with suppress(OSError):
        simulate_failed_write(output_path)
    assert list(output_path.parent.iterdir()) == [output_path]


def test_array_is_memory_mapped_from_archive(tmp_path):
    matrix = np.arange(12, dtype="f4").reshape(3, 4)
    archive_path = save_arrays(tmp_path / "a.npz", {"first": "x", "X": matrix})
    np.testing.assert_array_equal(memory_map_array(archive_path, "X"), matrix)


@pytest.mark.parametrize("read_archive", [load_cached_arrays, verify_cached_archive])
@pytest.mark.parametrize("failing_function", ["builtins.open", "zipfile.ZipExtFile.read"])
def test_os_error_does_not_delete_cache_file(tmp_path, read_archive, failing_function):
    def raise_os_error(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    path = save_arrays(tmp_path / "a.npz", {"X": np.arange(9)})
    with pytest.raises(OSError, match="Too many"), pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(failing_function, raise_os_error)
        read_archive(path)
    assert read_archive(path)


@pytest.mark.slow
def test_bit_flip_in_zip_metadata_never_yields_wrong_arrays(tmp_path):
    expected = {"X": np.arange(2000.0), "y": np.array(["a", "b"])}
    path = save_arrays(tmp_path / "a.npz", expected)
    content = path.read_bytes()
    # These ranges cover the file headers and the central directory.
    for byte_offset in (*range(200), *range(len(content) - 350, len(content))):
        for bit_index in range(8):
            corrupt_content = bytearray(content)
            corrupt_content[byte_offset] ^= 1 << bit_index
            path.write_bytes(corrupt_content)
            arrays = load_cached_arrays(path)
            if arrays is not None:
                for name in expected:
                    assert_array_equal(arrays[name], expected[name])


@pytest.mark.parametrize("order", ["C", "F"])
def test_mapped_array_equals_saved_array(tmp_path, order):
    expected = np.arange(12.0).reshape(3, 4).copy(order=order)
    path = save_arrays(tmp_path / "arrays.npz", {"frames": expected})
    np.testing.assert_array_equal(memory_map_array(path, "frames"), expected)


NAMES = ["a b", "A_b", "a/b", "../..", "हिन्दी", "1"]


def test_stems_are_unique_ignoring_case():
    assert len({stem.lower() for stem in make_unique_stems(NAMES).values()}) == len(NAMES)


def test_stems_contain_only_ascii_word_characters():
    for stem in make_unique_stems(NAMES).values():
        assert re.fullmatch(r"\w+", stem, re.ASCII)
