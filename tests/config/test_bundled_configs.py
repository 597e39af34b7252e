"""Validity of the configs in `configs/`."""

import pytest

from slidcli.config.load import ConfigSource
from slidcli.config.variants import expand_variants
from tests.helpers import REPOSITORY_ROOT, require_module

pytestmark = require_module("torch")

CONFIG_PATHS = sorted((REPOSITORY_ROOT / "configs").glob("*.yaml"))


@pytest.fixture(params=CONFIG_PATHS, ids=lambda path: path.stem)
def config_source(request):
    return ConfigSource.from_file(request.param)


def test_bundled_config_uses_repository_runs_directory(config_source):
    assert config_source.build_config().runs == REPOSITORY_ROOT / "runs"


def test_bundled_config_variants_are_valid(config_source):
    assert expand_variants(config_source, config_source.build_config())
