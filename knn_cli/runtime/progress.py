"""The progress of a command. The work records it here, and the display polls it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Stage:
    label: str
    total: float | None
    done: float = 0

    def counting[T, R](self, work: Callable[[T], R]) -> Callable[[T], R]:
        """Wrap a function so that each call that finishes counts as one step of this stage."""

        def counted(item: T) -> R:
            result = work(item)
            self.done += 1
            return result

        return counted


_stages: list[Stage] = []


@contextmanager
def stage(label: str, total: float | None = None) -> Iterator[Stage]:
    """Record a stage of work for as long as the `with` block runs.

    A stage that begins on a worker thread is not shown, because it is part of a larger one.
    """
    started = Stage(label, total)
    shown = _stages if threading.current_thread() is threading.main_thread() else []
    shown.append(started)
    try:
        yield started
    finally:
        shown.remove(started)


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
    outermost = _stages[:1]  # A copy, since the main thread may empty the list at any moment.
    return outermost[0] if outermost else None
