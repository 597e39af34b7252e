"""Formatting of numbers and terminal text, without pandas, so that `slid predict` starts fast."""

import math
import os
import re

# A value is first rounded to this many extra decimals, which removes floating-point error.
_GUARD_DIGITS = 6


def round_to_integer(value: float) -> int:
    """Round `value` half to even, treating a value within floating-point error of a tie as one."""
    return round(round(float(value), _GUARD_DIGITS))


def format_number(value: float, decimals: int, *, show_sign: bool = False) -> str:
    """Format `value` with `decimals` digits after the point, and never as a negative zero.

    Scores are all rounded here, so that a score is the same in every table and
    sentence even if it is computed as 86.25 for one and as 86.25000000000001 for another.
    """
    if math.isfinite(value):
        scale = 10**decimals
        value = round_to_integer(float(value) * scale) / scale
    sign_option = "+" if show_sign else ""
    return f"{value:{sign_option}z.{decimals}f}"


def format_percentage(fraction: float, decimals: int = 1) -> str:
    """Format `fraction` as a percentage, such as "87.5%" for 0.875."""
    return f"{format_number(100 * fraction, decimals)}%"


def escape_control_characters(text: str) -> str:
    """Replace each control character in `text`, except newline, with its Python escape sequence."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def align_columns(rows: list[list[str]], is_right_aligned: list[bool]) -> str:
    """Join `rows` into lines of padded columns. `is_right_aligned` has a flag for each column."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = []
    for row in rows:
        padded_cells = [
            cell.rjust(width) if align_right else cell.ljust(width)
            for cell, width, align_right in zip(row, widths, is_right_aligned)
        ]
        lines.append("  ".join(padded_cells).rstrip())
    return "\n".join(lines)


def strip_common_directory(paths: list[str]) -> list[str]:
    """Return `paths` relative to their deepest common parent directory."""
    common_directory = os.path.commonpath([os.path.dirname(path) for path in paths])
    return [os.path.relpath(path, common_directory) for path in paths]


def format_timestamp(seconds: float) -> str:
    """Format `seconds` as M:SS.s, or as H:MM:SS.s from one hour."""
    minutes, deciseconds = divmod(round_to_integer(10 * seconds), 600)
    prefix = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)
    return f"{prefix}:{deciseconds / 10:04.1f}"
