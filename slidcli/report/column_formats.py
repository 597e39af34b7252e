"""The number formats of table columns."""

from typing import NamedTuple


class NumberFormat(NamedTuple):
    """How the floating-point values of a column are displayed.

    Attributes:
        decimals: The digits after the point, or None to derive them from the column's magnitude.
        min_value: A smaller value is displayed as "<" and this limit. None disables the limit.
    """

    decimals: int | None
    min_value: float | None = None


AUTOMATIC_FORMAT = NumberFormat(decimals=None)
PERCENTAGE_FORMAT = NumberFormat(decimals=1)
STATISTIC_FORMAT = NumberFormat(decimals=3)
P_VALUE_FORMAT = NumberFormat(decimals=3, min_value=0.001)

# A stored result has its tables as bare DataFrames, so the terminal output needs these two
# mappings too. The other floating-point columns of both tables are percentages.
SUMMARY_COLUMN_FORMATS = {
    "rank": STATISTIC_FORMAT,
    "rank by fitness": STATISTIC_FORMAT,
    "fitness": AUTOMATIC_FORMAT,
    "stability": STATISTIC_FORMAT,
    "select s": AUTOMATIC_FORMAT,
}
CONFOUND_COLUMN_FORMATS = {"AUC": STATISTIC_FORMAT}
