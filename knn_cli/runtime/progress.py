"""How far the work has come. The work reports here, and the display looks when it likes."""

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
        """The work, counting one step each time it is done."""

        def counted(item: T) -> R:
            result = work(item)
            self.done += 1
            return result

        return counted


_stages: list[Stage] = []


@contextmanager
def stage(label: str, total: float | None = None) -> Iterator[Stage]:
    """A stretch of work. Those begun on worker threads are parts of a larger one, and not shown."""
    started = Stage(label, total)
    shown = _stages if threading.current_thread() is threading.main_thread() else []
    shown.append(started)
    try:
        yield started
    finally:
        shown.remove(started)


def each[T](label: str, items: Sequence[T]) -> Iterator[T]:
    """The items, as the steps of a stage. A lone item is left to show its own stages."""
    if len(items) == 1:
        yield items[0]
        return
    with stage(label, len(items)) as started:
        for item in items:
            yield item
            started.done += 1


def current() -> Stage | None:
    """The outermost stage under way."""
    return next(iter(_stages[:1]), None)
