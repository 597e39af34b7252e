"""The codes and English names of Whisper's languages, and language code normalisation."""

import re

_CODES_AND_NAMES = """
af Afrikaans, am Amharic, ar Arabic, as Assamese, az Azerbaijani, ba Bashkir, be Belarusian,
bg Bulgarian, bn Bengali, bo Tibetan, br Breton, bs Bosnian, ca Catalan, cs Czech, cy Welsh,
da Danish, de German, el Greek, en English, es Spanish, et Estonian, eu Basque, fa Persian,
fi Finnish, fo Faroese, fr French, gl Galician, gu Gujarati, ha Hausa, haw Hawaiian, he Hebrew,
hi Hindi, hr Croatian, ht Haitian Creole, hu Hungarian, hy Armenian, id Indonesian, is Icelandic,
it Italian, ja Japanese, jw Javanese, ka Georgian, kk Kazakh, km Khmer, kn Kannada, ko Korean,
la Latin, lb Luxembourgish, ln Lingala, lo Lao, lt Lithuanian, lv Latvian, mg Malagasy, mi Maori,
mk Macedonian, ml Malayalam, mn Mongolian, mr Marathi, ms Malay, mt Maltese, my Burmese, ne Nepali,
nl Dutch, nn Nynorsk, no Norwegian, oc Occitan, pa Punjabi, pl Polish, ps Pashto, pt Portuguese,
ro Romanian, ru Russian, sa Sanskrit, sd Sindhi, si Sinhala, sk Slovak, sl Slovenian, sn Shona,
so Somali, sq Albanian, sr Serbian, su Sundanese, sv Swedish, sw Swahili, ta Tamil, te Telugu,
tg Tajik, th Thai, tk Turkmen, tl Tagalog, tr Turkish, tt Tatar, uk Ukrainian, ur Urdu, uz Uzbek,
vi Vietnamese, yi Yiddish, yo Yoruba, yue Cantonese, zh Chinese
"""
LANGUAGE_NAME_BY_CODE = dict(entry.strip().split(" ", 1) for entry in _CODES_AND_NAMES.split(","))

_CODE_BY_NAME = {name.casefold(): code for code, name in LANGUAGE_NAME_BY_CODE.items()}
# ISO 639 codes for which Whisper uses a non-standard code or the macrolanguage code.
_WHISPER_CODE_BY_ISO_CODE = {"jv": "jw", "nb": "no", "fil": "tl", "pbt": "ps"}


def resolve_language_code(text: str) -> str | None:
    """Return Whisper's code for the language that `text` denotes, or None if it is not found.

    `text` is an ISO 639 code or a BCP 47 tag, such as `deu`, `iw` or `de_CH`, or a language's name
    in any language, such as `Castilian` or `Deutsch`.
    """
    folded_text = text.casefold()
    if folded_text in LANGUAGE_NAME_BY_CODE:
        return folded_text
    if folded_text in _CODE_BY_NAME:
        return _CODE_BY_NAME[folded_text]
    import langcodes  # imported lazily to reduce the latency of the first prediction

    # Some corpora append a suffix to the tag, as in cmn_hans_cn or de_studio.
    primary_subtag = re.split("[-_]", folded_text)[0]
    valid_tags = filter(langcodes.tag_is_valid, [folded_text, primary_subtag])
    try:
        tag = next(valid_tags, None)
        language = langcodes.Language.get(tag) if tag else langcodes.find(text)
    except LookupError:
        return None
    code = language.prefer_macrolanguage().language
    return code and _WHISPER_CODE_BY_ISO_CODE.get(code, code)
