"""What a method is handed beside its job."""

from dataclasses import dataclass, field

from .environment import Environment
from .progress import Reporter
from .store import Store


@dataclass(frozen=True)
class Context(Environment):
    """The run's environment, with where to report progress and where to keep work.

    It never changes: a part of the run that needs another makes a copy with `dataclasses.replace`.
    """

    progress: Reporter = field(default_factory=Reporter)
    store: Store = field(default_factory=Store)
