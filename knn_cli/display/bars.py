"""A progress bar, for work that turns out to be long."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from knn_cli.display.messages import is_terminal, visible
from knn_cli.runtime import progress

_DELAY_SECONDS = 0.7
_REFRESH_SECONDS = 0.1


@contextmanager
def progress_bar(quiet: bool) -> Iterator[None]:
    if quiet or not is_terminal(sys.stderr):
        yield
        return
    finished = threading.Event()
    watcher = threading.Thread(target=_watch, args=(finished,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def _watch(finished: threading.Event) -> None:
    """Redraw the bar until the work has finished. Quick work never shows one."""
    if finished.wait(_DELAY_SECONDS):
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        shown, task, share_shown = None, bar.add_task("Working", total=None), 0.0
        while not finished.is_set():
            if (stage := progress.current()) is not None:
                if stage is not shown:
                    bar.remove_task(task)
                    task = bar.add_task(visible(stage.label), total=None)
                    shown, share_shown = stage, 0.0
                if (share := stage.share_done) is not None:
                    # A total may be an estimate, so the bar stops short of the end, and it never
                    # goes back.
                    share_shown = max(share_shown, min(share, 0.99))
                    bar.update(task, total=1, completed=share_shown)
            bar.refresh()
            finished.wait(_REFRESH_SECONDS)
