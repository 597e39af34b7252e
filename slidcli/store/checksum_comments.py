"""A trailing checksum comment, which shows that a generated file has not been edited.

It stays valid when the file is copied or its line endings change. Praat and ELAN drop it on saving.
"""

import re

from slidcli.store.keys import compute_key

_COMMENT_PREFIX = "Uncorrected output of slid diarize, checksum "
_COMMENT_LINE_PATTERN = re.compile(rf"^\S+ {_COMMENT_PREFIX}(\w+).*", re.MULTILINE)


def append_checksum_comment(text: str, comment_format: str) -> str:
    """Append the checksum of `text` in the comment syntax `comment_format`, such as `! {}`."""
    comment = comment_format.format(_COMMENT_PREFIX + compute_key(text.split()))
    return f"{text.rstrip()}\n{comment}\n"


def is_unedited(text: str) -> bool:
    """Return whether `text` has a checksum comment that matches its content."""
    match = _COMMENT_LINE_PATTERN.search(text) if _COMMENT_PREFIX in text else None
    if match is None:
        return False
    content = _COMMENT_LINE_PATTERN.sub("", text)
    return match[1] == compute_key(content.split())
