"""Attribution of a config error to the file or to an override."""

import pytest

from slidcli.config.load import ConfigSource
from slidcli.errors import InputError


def get_error_message(file_values, overrides):
    source = ConfigSource.from_mapping({"corpus": {"path": "corpus"}, **file_values})
    with pytest.raises(InputError) as error_info:
        source.apply_overrides(overrides).build_config()
    return str(error_info.value)


def test_invalid_override_is_attributed_to_override():
    message = get_error_message({}, {"split.fold": 3})
    assert message.startswith("An override of config: split.fold: unknown key")


def test_invalid_file_key_is_attributed_to_file():
    message = get_error_message({"split": {"fold": 3}}, {"seed": 1})
    assert message.startswith("config: split.fold: unknown key")
