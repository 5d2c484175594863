"""The progress of a command. The work records it here, and the display polls it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(eq=False)
class Stage:
    label: str
    total: float | None  # How many steps it has, if that is known.
    done: float = 0
    parts: list[Stage] = field(default_factory=list)  # The stages under way inside its steps.

    @property
    def share_done(self) -> float | None:
        """From 0 to 1, or None if it is unknown. A step that is under way counts in part."""
        shares = [share for part in self.parts.copy() if (share := part.share_done) is not None]
        if not self.total:
            return max(shares, default=None)
        return min((self.done + sum(shares)) / self.total, 1)

    def counting[T, R](self, work: Callable[[T], R]) -> Callable[[T], R]:
        """Wrap a function so that each call that finishes counts as one step of this stage."""

        def counted(item: T) -> R:
            result = work(item)
            self.done += 1
            return result

        return counted


# Its parts are the outermost stages.
_command = Stage("", None)
# Worker threads copy the context, so a stage that they begin becomes a part of their caller's.
_enclosing: ContextVar[Stage] = ContextVar("stage", default=_command)


@contextmanager
def stage(label: str, total: float | None = None) -> Iterator[Stage]:
    """Record a stage of work for as long as the `with` block runs."""
    started, enclosing = Stage(label, total), _enclosing.get()
    enclosing.parts.append(started)
    _enclosing.set(started)
    try:
        yield started
    finally:
        _enclosing.set(enclosing)
        enclosing.parts.remove(started)


def each[T](label: str, items: Sequence[T]) -> Iterator[T]:
    """Yield the items, counting each as one step of a stage.

    A single item gets no stage, so that the stages inside it are shown instead.
    """
    if len(items) == 1:
        yield items[0]
        return
    with stage(label, len(items)) as started:
        for item in items:
            yield item
            started.done += 1


def current() -> Stage | None:
    """Return the outermost stage that is under way, if any."""
    outermost = _command.parts[:1]  # A copy, since another thread may empty the list at any moment.
    return outermost[0] if outermost else None
