"""A plugin optimiser whose source file changes or returns invalid masks."""

import pickle

from slidcli.config.load import ConfigSource
from slidcli.search import plugin_loader
from tests.plugins import PLUGIN_KIND, PLUGIN_SOURCE, write_plugin


def test_pickled_plugin_ignores_later_source_edit(table_project):
    write_plugin(table_project.directory)
    source = ConfigSource.from_file(table_project.config_path)
    config = source.apply_overrides({"select.method": PLUGIN_KIND}).build_config()
    pickled_method = pickle.dumps(config.select.method)
    write_plugin(table_project.directory, PLUGIN_SOURCE.replace("class Window", "class Renamed"))
    plugin_loader._load_optimiser_class.cache_clear()  # a worker process has an empty cache
    optimiser_class, _ = pickle.loads(pickled_method).load_optimiser()
    assert optimiser_class.__name__ == "Window"


def test_real_valued_mask_is_rejected(table_project):
    write_plugin(table_project.directory, PLUGIN_SOURCE.replace("[(indices >= 0) &", "[0.5 *"))
    message = table_project.get_cli_error("select", select__method=PLUGIN_KIND)
    assert "Window.ask(): mask values must be booleans" in message
