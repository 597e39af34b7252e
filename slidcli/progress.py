"""Progress of a stage and its remaining time, as a terminal bar and as log lines."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Self

from slidcli.logs import logger

REFRESH_INTERVAL_SECONDS = 1.0
# The interval grows with the elapsed time, so that an overnight run logs about 100 lines.
MIN_LOG_INTERVAL_SECONDS = 15.0


class Progress:
    """A context manager that reports progress from a background thread.

    The caller adds to `completed_work`. A stage shorter than one refresh interval prints nothing.

    Args:
        description: The name of the stage.
        total: The amount of work, in any unit.
        show_bar: Whether to draw a bar on stderr.
        get_partial_work: Returns the work that unfinished tasks have done.
        is_logged: Whether to log progress lines at level INFO when there is no bar.
    """

    def __init__(
        self,
        description: str,
        total: float,
        show_bar: bool,
        get_partial_work: Callable[[], float] = lambda: 0,
        *,
        is_logged: bool = True,
    ) -> None:
        self.description = description
        self.total = total
        self.show_bar = show_bar
        self.get_partial_work = get_partial_work
        self.completed_work = 0.0
        self._log_level = logging.INFO if is_logged and not show_bar else logging.DEBUG
        self._finished = threading.Event()
        # The copied context sends the thread's lines to the log file of the current run.
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._report_until_finished], daemon=True
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()

    @contextmanager
    def suspend_bar(self) -> Iterator[None]:
        """Clear the bar while the caller prints, and draw it again afterwards."""
        if not self.show_bar:
            yield
            return
        from tqdm import tqdm

        with tqdm.external_write_mode():
            yield

    def _get_completed_fraction(self) -> float:
        if not self.total:
            return 0.0
        return min(1.0, (self.completed_work + self.get_partial_work()) / self.total)

    def _report_until_finished(self) -> None:
        start_time = time.monotonic()
        initial_fraction = self._get_completed_fraction()  # above 0 for a resumed stage
        next_log_seconds = MIN_LOG_INTERVAL_SECONDS
        if self._finished.wait(REFRESH_INTERVAL_SECONDS):
            return
        from tqdm import tqdm

        with tqdm(
            total=1, disable=not self.show_bar, leave=False, bar_format="{desc} |{bar}|"
        ) as bar:
            while True:
                elapsed_seconds = time.monotonic() - start_time
                fraction = self._get_completed_fraction()
                line = f"{self.description}: {int(100 * fraction)}%"
                line += f" after {format_duration(elapsed_seconds)}"
                if fraction > initial_fraction:
                    fraction_increase = fraction - initial_fraction
                    remaining_seconds = elapsed_seconds * (1 - fraction) / fraction_increase
                    line += f", about {format_duration(remaining_seconds)} left"
                bar.n = fraction
                bar.set_description_str(line)
                if elapsed_seconds >= next_log_seconds:
                    logger.log(self._log_level, "%s.", line)
                    interval_seconds = max(MIN_LOG_INTERVAL_SECONDS, elapsed_seconds / 15)
                    next_log_seconds = elapsed_seconds + interval_seconds
                if self._finished.wait(REFRESH_INTERVAL_SECONDS):
                    return


def format_duration(seconds: float) -> str:
    """Format `seconds` in seconds under 90 s, in minutes under 90 min, and else in hours."""
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
