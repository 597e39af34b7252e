"""Resolution of language codes, locale tags and names to Whisper's language codes."""

import pytest

from slidcli.inference.languages import resolve_language_code

ALIASES_BY_CODE = {
    "de": ["deu", "ger", "deu_Latn", "DE", "de-CH", "de_studio", "Deutsch"],
    "he": ["iw", "heb"],
    "es": ["Castilian", "es_419"],
    "zh": ["cmn", "cmn_hans_cn", "zho_Hant", "Mandarin"],
    "yue": ["yue", "zh-yue", "yue_Hant", "Cantonese"],
    "jw": ["jv", "jav", "jw"],
    "no": ["nb", "nob"],
    "tl": ["fil", "tgl", "Filipino"],
    "fa": ["pes", "Farsi"],
}


@pytest.mark.parametrize("expected_code", ALIASES_BY_CODE)
def test_aliases_resolve_to_language_code(expected_code):
    assert set(map(resolve_language_code, ALIASES_BY_CODE[expected_code])) == {expected_code}


@pytest.mark.parametrize("name", ["Germn", "speaker7"])
def test_unknown_name_resolves_to_none(name):
    assert resolve_language_code(name) is None
