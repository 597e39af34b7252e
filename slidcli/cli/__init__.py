"""The command-line interface. Commands import their dependencies lazily, so --help is fast."""

import atexit
import gc
import os
import sys

from slidcli.cli.app import app


def main() -> None:
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Non-ASCII paths could not be opened. The encoding is fixed at startup, so restart.
        arguments = [sys.executable, *sys.orig_argv[1:]]
        os.execve(sys.executable, arguments, os.environ | {"PYTHONUTF8": "1"})
    # A full garbage collection traverses every imported object, which takes up to 0.3 s. With the
    # default thresholds, several run during imports and one runs at exit.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    app(prog_name="slid")
