"""`Session`, which takes a command's results. The command line and Python each have their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from knn_cli.calls.groups import General
from knn_cli.display.figures import save_plot
from knn_cli.errors import KnnError
from knn_cli.files.write.output import Output
lazy from knn_cli.files.write.sink import Sink
lazy from knn_cli.model.file.storage import save_model
lazy from knn_cli.model.model import Model


class Session(ABC):
    """Collects one command's rows, report, files and notes."""

    def __init__(self, files: list[Output]) -> None:
        self.files = files  # The outputs besides -o. One that was not asked for has no path.
        self.notes: list[str] = []
        self.result: Any = None  # The model or the scores that were made, for a Python caller.

    @property
    def is_on_terminal(self) -> bool:
        """Whether a person will see the rows on a screen."""
        return False

    @property
    @abstractmethod
    def sink(self) -> Sink:
        """Where the command's rows go."""

    @abstractmethod
    def sink_for(self, file: Output, escapes_formulas: bool = True) -> Sink | None:
        """Return the sink for one of `files`, or None if nobody wants its rows."""

    @abstractmethod
    def report(
        self,
        json_report: dict[str, Any],
        tables: Callable[[int], Iterable[Any]],
        notes: Sequence[str],
        warnings: Sequence[str] = (),
    ) -> None:
        """Set the command's report. `tables` makes its text form, given the screen's width."""

    def end_rows(self, notes: Sequence[str]) -> None:
        """Finish the `sink`, once a task has written its rows and returned these notes."""
        self.notes += [*notes, *self.sink.notes]
        self.sink.end()

    def plot(self, draw: Callable[[Any], None]) -> None:
        """Draw a plot, and save it as the first of `files`."""
        self.notes += save_plot(draw, self.files[0])

    def save(self, model: Model, file: Output) -> None:
        """Write the model to one of `files`, if that was asked for."""
        if file.path is not None:
            save_model(model, file)

    def fail_if(self, failure: KnnError | None) -> None:
        """End the command if there is a failure. Its results are shown, but no file is written."""
        if failure:
            raise failure


class OpenSession(Protocol):
    def __call__(
        self,
        general: General,
        inputs: Iterable[object],
        *files: str | None,
        writes_rows: bool = False,
        durable: bool = False,
    ) -> AbstractContextManager[Session]:
        """Open -o and the other output `files`. One that was not asked for is None.

        No output may overwrite one of the `inputs`. With `durable`, the files are flushed to disk.
        """
