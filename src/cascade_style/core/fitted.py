"""The statistics that a method takes of a content, as a value that it returns and takes back."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ..kernels.buffers import lasting

T = TypeVar("T")


class Fitted:
    """Taken afresh in each tile or frame, a statistic would cause seams or flicker. Give them all one of these.

    One that is `recording` keeps what it is asked for, until it is `sealed`. An empty one fits everything afresh.
    """

    def __init__(self, recording: bool = False) -> None:
        self.recording, self._values = recording, dict[Hashable, Any]()

    def __bool__(self) -> bool:
        return bool(self._values)

    def take(self, key: Hashable, fit: Callable[[], T]) -> T:
        """Return what was fitted under this key, or else fit it now."""
        if key in self._values:
            return self._values[key]
        if not self.recording:
            return fit()
        with lasting():
            return self._values.setdefault(key, fit())

    def part(self, key: Hashable) -> "Fitted":
        """Return what belongs to one stage or inner method."""
        return self.take(("part", key), lambda: Fitted(self.recording))

    def sealed(self) -> "Fitted":
        copy = Fitted()
        copy._values = {key: x.sealed() if isinstance(x, Fitted) else x for key, x in self._values.items()}
        return copy
