"""Stop work in other threads once its caller has left. Ctrl-C reaches only the main thread."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

_current: ContextVar["Cancellable | None"] = ContextVar("cancellable", default=None)


class Cancellable:
    """A ``with`` block that hands work to other threads. Leaving it calls that work off."""

    over = False

    def __enter__(self) -> "Cancellable":
        return self

    def __exit__(self, *error: object) -> None:
        self.over = True

    def run(self, work: Callable, *arguments: Any) -> Any:
        """Call `work` in this thread, until a `checkpoint` finds that the block has been left."""
        token = _current.set(self)
        try:
            return work(*arguments)
        finally:
            _current.reset(token)


def checkpoint() -> None:
    """Interrupt this thread if nobody waits for its work any more. Long loops call this."""
    if (cancellable := _current.get()) is not None and cancellable.over:
        raise KeyboardInterrupt
