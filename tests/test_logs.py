"""The log file of a run."""

import threading
from concurrent.futures import ThreadPoolExecutor

from slidcli.logs import log_to_file, logger


def test_log_files_are_isolated_between_threads(tmp_path):
    barrier = threading.Barrier(2, timeout=30)

    def write_log(name):
        with log_to_file(tmp_path / name):
            barrier.wait()
            logger.debug("from %s", name)
            barrier.wait()

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(write_log, "b")
        write_log("a")
        future.result()
    messages = [(tmp_path / name).read_text().split()[3:] for name in "ab"]
    assert messages == [["from", "a"], ["from", "b"]]
