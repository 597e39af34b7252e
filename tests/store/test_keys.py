"""Cache keys of JSON values and arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slidcli.store.keys import compute_key

json_values = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(st.text(max_size=3), children, max_size=3)
    ),
    max_leaves=6,
)
integer_arrays = st.lists(st.integers(0, 3), min_size=4, max_size=4).map(np.array)


@pytest.mark.slow
@given(json_values, json_values)
def test_key_equality_matches_value_equality(first, second):
    assert (compute_key(first) == compute_key(second)) == (first == second)


@pytest.mark.slow
@given(json_values, json_values)
def test_key_is_independent_of_dict_order(first, second):
    assert compute_key({"a": first, "b": second}) == compute_key({"b": second, "a": first})


@pytest.mark.slow
@given(json_values, json_values)
def test_key_distinguishes_arguments_from_list(first, second):
    assert compute_key(first, second) != compute_key([first, second])


@given(integer_arrays)
def test_array_key_is_independent_of_strides(array):
    assert compute_key(array) == compute_key(np.repeat(array, 2)[::2])


@given(integer_arrays)
def test_distinct_arrays_have_distinct_keys(array):
    """The variants differ from `array` in values, shape and dtype respectively."""
    variants = [array + 1, array.reshape(2, 2), array.view(float)]
    assert len({compute_key(variant) for variant in [array, *variants]}) == 4
