"""Loading of user-defined optimisers, which a config specifies as `./file.py:ClassName`."""

import importlib.util
import io
import sys
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from slidcli.errors import InputError
from slidcli.options import Component
from slidcli.search.base import Optimiser
from slidcli.store.keys import compute_hash64, compute_stream_digest


class PluginSettings(Component):
    """The options and source code of a plugin optimiser.

    Workers receive the source code in this object, because the file may be edited during a run.
    """

    model_config = ConfigDict(extra="allow")

    source: str = Field(
        description="Digest of the plugin file, computed on loading, so that an edit invalidates "
        "cached searches."
    )
    _source_code: bytes = b""

    @classmethod
    def from_config(cls, config: dict[str, Any], base_directory: Path) -> "PluginSettings":
        """Load the plugin that `config` specifies, and validate its options.

        Args:
            config: The optimiser's options, with "kind" in the format "file.py:ClassName".
            base_directory: The directory against which a relative file path is resolved.

        Raises:
            InputError: If the file does not exist, fails to load, or does not define the class.
        """
        file_name, _, class_name = config["kind"].rpartition(":")
        path = (base_directory / Path(file_name).expanduser()).resolve()
        if not path.is_file():
            raise InputError(f"optimiser plugin file {path} does not exist")
        kind = f"{path}:{class_name}"
        source_code = path.read_bytes()
        options = {key: value for key, value in config.items() if key != "source"}
        optimiser_class = _load_optimiser_class(kind, source_code)
        optimiser_settings = optimiser_class.Settings.model_validate({**options, "kind": kind})
        source_digest = compute_stream_digest(io.BytesIO(source_code))
        plugin_settings = cls(**optimiser_settings.to_dict(), source=source_digest)
        plugin_settings._source_code = source_code
        return plugin_settings

    def get_cache_identity(self) -> dict[str, Any]:
        """Return the cache identity without the file path, so that moving the file preserves it."""
        return super().get_cache_identity() | {"kind": self.kind.rpartition(":")[2]}

    def load_optimiser(self) -> tuple[type[Optimiser], Optimiser.Settings]:
        """Return the optimiser class, loaded from the stored source code, and its settings."""
        optimiser_class = _load_optimiser_class(self.kind, self._source_code)
        return optimiser_class, optimiser_class.Settings(**self.model_dump(exclude={"source"}))


@cache
def _load_optimiser_class(kind: str, source_code: bytes) -> type[Optimiser]:
    """Execute `source_code` as a module, and return the class in `kind` ("path:ClassName")."""
    path, _, class_name = kind.rpartition(":")
    module_name = f"slid_plugin_{compute_hash64(source_code)}"
    module_spec = importlib.util.spec_from_file_location(module_name, path)
    assert module_spec is not None
    module = importlib.util.module_from_spec(module_spec)
    sys.modules[module_name] = module
    try:
        # Bypass Python's bytecode cache, which does not detect two edits within one second.
        exec(compile(source_code, path, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(
            f"optimiser plugin {path} failed to load: {type(error).__name__}: {error}"
        ) from None
    optimiser_class = getattr(module, class_name, None)
    if not (isinstance(optimiser_class, type) and issubclass(optimiser_class, Optimiser)):
        raise InputError(
            f"{path} has no subclass of slidcli.search.base.Optimiser named {class_name}"
        )
    return optimiser_class
