"""One command's outputs: files are published if the work succeeds, and then the rest is shown."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from knn_cli.cli.common import General
from knn_cli.display.bars import progress_bar
from knn_cli.display.messages import say, visible
from knn_cli.errors import KnnError
from knn_cli.files.output import Output, outputs

if TYPE_CHECKING:
    from knn_cli.files.writer import Rows


class Session:
    def __init__(self, general: General, main: Output, files: list[Output]) -> None:
        self.general, self._main, self.files = general, main, files
        self._text = ""
        self._notes: Sequence[str] = ()
        self._warnings: Sequence[str] = ()
        self.failure: KnnError | None = None
        # A model or rows on standard output must not have a report among them.
        self._stream = sys.stderr if any(file.is_stdout for file in files) else sys.stdout

    @property
    def is_on_terminal(self) -> bool:
        return self.general.output is None and sys.stdout.isatty()

    def report(
        self,
        record: dict[str, Any],
        tables: Callable[[int], Iterable[Any]],
        notes: Sequence[str],
        warnings: Sequence[str] = (),
        failure: KnnError | None = None,
    ) -> None:
        """`tables` is given the width that there is room for.

        With a `failure`, the report is shown and no file is written.
        """
        to_file = self.general.output is not None and not self._main.is_stdout and not failure
        terminal = not to_file and self._stream.isatty()
        if self.general.json:
            from knn_cli.display.records import as_json

            text = as_json(record)
        else:
            from knn_cli.display.tables import rendered, width_of

            text = rendered(tables(width_of(terminal)), terminal)
            if self.general.quiet or to_file:  # A score is not passed on without its warnings.
                text += "".join(f"Warning: {visible(warning)}\n" for warning in warnings)
        self._notes, self._warnings = notes, warnings
        if to_file:
            self._main.write(text.encode(errors="replace"))
        else:
            self._text = text
        if failure:
            self.failure = failure
            raise failure

    def rows(self, rows: "Rows", notes: Sequence[str]) -> None:
        if self.is_on_terminal:
            from knn_cli.display.preview import preview
            from knn_cli.display.tables import rendered, width_of

            self._text = rendered(preview(rows, width_of(True)), True)
        else:
            for chunk in rows.as_file():
                self._main.write(chunk)
        self._notes = [*notes, *rows.notes()]

    def show(self) -> None:
        quiet = self.general.quiet
        say("Note", () if quiet else self._notes)
        if self._stream is sys.stderr:
            sys.stderr.write("" if quiet else self._text)
        else:
            encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
            Output("-").write(self._text.encode(encoding, "replace"))
        say("Warning", () if quiet else self._warnings)


@contextmanager
def session(
    general: General, inputs: Iterable[str | None], *files: str | None, durable: bool = False
) -> Iterator[Session]:
    """Open -o and the other `files`, of which any may be None for not wanted."""
    current = None
    try:
        with outputs(
            general.output, *files, inputs=[*inputs, general.config], durable=durable
        ) as opened:
            current = Session(general, opened[0], opened[1:])
            with progress_bar(general.quiet):
                yield current
    except KnnError as error:
        if current is not None and error is current.failure:
            with suppress(BrokenPipeError):  # A missed gate must fail even if nobody reads why.
                current.show()
        raise
    current.show()
