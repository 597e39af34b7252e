"""A thread-safe, process-wide cache of loaded networks."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

_MAX_CACHED_NETWORKS = 8
# Without the lock, concurrent calls of an lru_cache function would each load the network.
_LOAD_LOCK = threading.Lock()


def get_cached_network[Network](
    network_class: Callable[..., Network], *arguments: Hashable
) -> Network:
    """Return the shared instance `network_class(*arguments)`, loading it on the first call."""
    with _LOAD_LOCK:
        return _load_network(network_class, *arguments)


@lru_cache(maxsize=_MAX_CACHED_NETWORKS)
def _load_network(network_class: Callable[..., Any], *arguments: Hashable) -> Any:
    return network_class(*arguments)
