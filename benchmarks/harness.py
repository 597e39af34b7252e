"""Benchmark selection from the command line, and Markdown table output."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

Row = list[str]


def print_table(header: Row, rows: Iterable[Row]) -> None:
    """Print a Markdown table, and flush each row as soon as `rows` yields it."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_data_frame(frame: "pd.DataFrame") -> None:
    """Print `frame`, whose first column has names and whose others have percentages."""
    rows = ([name, *(f"{value:.1f}" for value in values)] for name, *values in frame.to_numpy())
    print_table(list(frame), rows)


def format_percentage(fraction: float, decimal_count: int = 1) -> str:
    """Format `fraction` as a percentage without the percent sign."""
    return f"{100 * fraction:.{decimal_count}f}"


def select_benchmarks[Benchmark](benchmarks_by_name: Mapping[str, Benchmark]) -> list[Benchmark]:
    """Return the benchmarks that `sys.argv` names, or all benchmarks if it names none."""
    requested_names = sys.argv[1:]
    unknown_names = set(requested_names) - set(benchmarks_by_name)
    if unknown_names:
        valid_names = ", ".join(benchmarks_by_name)
        sys.exit(f"Unknown benchmark '{min(unknown_names)}'. Valid names: {valid_names}.")
    return [benchmarks_by_name[name] for name in requested_names or benchmarks_by_name]
