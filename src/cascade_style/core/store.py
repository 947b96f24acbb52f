"""Where work is kept, so that it need not be done again."""

from collections.abc import Callable

from torch import Tensor

State = dict[str, Tensor]


class Store:
    """Whatever a store holds, a run gives the same picture. This one holds nothing."""

    keeps_tensors = False
    """Whether it goes on using the very tensors that it was offered, so that nobody may write over them."""

    def get(self, key: Callable[[], str]) -> State | None:
        return None

    def offer(self, key: Callable[[], str], state: Callable[[], State], finished: bool) -> None:
        """Keep a state, or not. Both come as functions, so that declining costs nothing."""
