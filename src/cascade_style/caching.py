"""Work that is kept: the one cache, and the digest that names a piece of work."""

import hashlib
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

V = TypeVar("V")


def digest(text: str, *buffers: Any) -> str:
    found = hashlib.sha256(text.encode())
    for buffer in buffers:
        found.update(buffer)
    return found.hexdigest()


class Cache(Generic[V]):
    """Keeps what was used last, up to a total size. Threads may share it, and a copy or a pickle of it is empty."""

    def __init__(self, most: float, size: Callable[[V], float] | None = None) -> None:
        self._arguments, self._items, self._lock = (most, size), LRUCache[Hashable, V](most, size), threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, self._arguments

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            return self._items.get(key)

    def put(self, key: Hashable, value: V) -> V:
        with self._lock, suppress(ValueError):  # It alone is larger than the cache.
            self._items[key] = value
        return value

    def fetch(self, key: Hashable, compute: Callable[[], V]) -> V:
        """Threads that miss at once each compute the value."""
        found = self.get(key)
        return self.put(key, compute()) if found is None else found
