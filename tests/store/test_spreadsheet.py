"""Escaping of CSV cells that a spreadsheet would evaluate as formulas."""

from hypothesis import given
from hypothesis import strategies as st

from slidcli.store.spreadsheet import escape_formula, unescape_formula

cell_texts = st.text("'=+-@1a.", max_size=5)


@given(cell_texts)
def test_formula_escaping_round_trips(text):
    assert unescape_formula(escape_formula(text)) == text


@given(cell_texts)
def test_escaped_cell_has_no_formula_prefix(text):
    assert not escape_formula(text).startswith(("=", "@"))
