"""A minimal config, and a loader for config text."""

from slidcli.config.load import ConfigSource, parse_settings

MINIMAL_CONFIG = "corpus:\n  layout: manifest\n  path: clips.csv\n"


def load_config_text(directory, text, *settings):
    """Write `text` to `example.yaml` in `directory`, and load it with the `--set` `settings`."""
    config_path = directory / "example.yaml"
    config_path.write_text(text, encoding="utf-8")
    source = ConfigSource.from_file(config_path)
    return source.apply_overrides(parse_settings(settings)).build_config()
