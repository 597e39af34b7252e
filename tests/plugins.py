"""Plugin optimisers that tests load from a source file."""

# Selects `count` consecutive features. In a synthetic table, only the first four are informative.
PLUGIN_SOURCE = """
import numpy as np
from slidcli.search.base import Optimiser

class Window(Optimiser):
    class Settings(Optimiser.Settings):
        offset: int = 0
        count: int = 4

    def ask(self):
        self.finished = True
        indices = np.arange(self.size) - self.settings.offset
        return [(indices >= 0) & (indices < self.settings.count)]

    def tell(self, fitness):
        pass
"""
PLUGIN_KIND = "./plugin.py:Window"

# A random search that blocks after its first checkpoint, until the file `release` exists. A
# blocked search creates the file `<process id>.pid`.
BLOCKING_PLUGIN_TEMPLATE = """
import os, pathlib, time
from slidcli.search.baselines import RandomSearch
from slidcli.search.driver import CHECKPOINT_INTERVAL_SECONDS

class BlockingSearch(RandomSearch):
    def ask(self):
        release_path = pathlib.Path({directory!r}, "release")
        if not self.progress and not release_path.exists():
            time.sleep(CHECKPOINT_INTERVAL_SECONDS)
        while self.progress and not release_path.exists():
            release_path.with_name(f"{{os.getpid()}}.pid").touch()
            time.sleep(0.02)
        return super().ask()
"""
BLOCKING_PLUGIN_KIND = "./plugin.py:BlockingSearch"


def write_plugin(directory, source=PLUGIN_SOURCE):
    (directory / "plugin.py").write_text(source)


def write_blocking_plugin(directory):
    """Write the plugin of `BLOCKING_PLUGIN_KIND`, and return the path of its `release` file."""
    write_plugin(directory, BLOCKING_PLUGIN_TEMPLATE.format(directory=str(directory)))
    return directory / "release"
