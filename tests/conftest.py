import gc
from functools import cache
from importlib import metadata

import pytest
from hypothesis import settings

from slidcli.threads import limit_to_one_thread
from tests.helpers import create_speech_project, create_table_project, disable_figure_rendering

settings.register_profile("fast", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("fast")


def pytest_configure():
    """Make full garbage collections rare, as `slid` does."""
    gc.set_threshold(*gc.get_threshold()[:2], 100)


@pytest.fixture(autouse=True, scope="session")
def single_default_job():
    """Start worker processes only in the tests that set `jobs`, since xdist occupies the cores."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
        yield


@pytest.fixture(autouse=True, scope="session")
def cached_library_versions():
    """Parse each library's metadata once, instead of once for each command."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(metadata, "version", cache(metadata.version))
        yield


@pytest.fixture(autouse=True, scope="session")
def single_blas_thread():
    with limit_to_one_thread():
        yield


@pytest.fixture(autouse=True, scope="module")
def figure_rendering(request):
    """Skip the rendering of figures, unless the module sets `RENDERS_FIGURES`."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        if not getattr(request.module, "RENDERS_FIGURES", False):
            disable_figure_rendering(monkeypatch)
        yield


@pytest.fixture
def speech_project(tmp_path):
    """A project on eight clips of each demo speaker, with two folds."""
    return create_speech_project(tmp_path)


@pytest.fixture
def table_project(tmp_path):
    """A project on a synthetic feature table, with three folds."""
    return create_table_project(tmp_path)
