"""One command's outputs. Files are put in place last, so a command that fails changes none."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from knn_cli.cli.common import General
from knn_cli.display.bars import progress_bar
from knn_cli.display.figures import save_plot
from knn_cli.display.messages import is_terminal, say, visible
from knn_cli.errors import KnnError
from knn_cli.files.write.output import Output, outputs
from knn_cli.runtime.signals import ignore_later_signals
from knn_cli.wording import merged
lazy from knn_cli.display.json_reports import as_json
lazy from knn_cli.display.preview import Preview
lazy from knn_cli.display.tables import rendered, width_of
lazy from knn_cli.files.formats import check_report_name, sink_for
lazy from knn_cli.files.write.sink import Sink


class Session:
    """Collects a command's report, rows and notes, and shows them when it has finished."""

    def __init__(self, general: General, main: Output, files: list[Output]) -> None:
        self.general, self._main, self.files = general, main, files
        self.sink: Sink | None = None
        self._text = ""
        self.notes: list[str] = []
        self._warnings: Sequence[str] = ()
        self.failure: KnnError | None = None
        # A model or rows on standard output must not have a report among them.
        self._stream = sys.stderr if any(file.is_stdout for file in files) else sys.stdout

    @property
    def is_on_terminal(self) -> bool:
        return self.general.output is None and is_terminal(sys.stdout)

    def report(
        self,
        json_report: dict[str, Any],
        tables: Callable[[int], Iterable[Any]],
        notes: Sequence[str],
        warnings: Sequence[str] = (),
        failure: KnnError | None = None,
    ) -> None:
        """Set the command's report. `tables` makes its text form, given the screen's width.

        With a `failure`, the report is shown and no file is written.
        """
        to_file = self.general.output is not None and not self._main.is_stdout and not failure
        terminal = not to_file and is_terminal(self._stream)
        if self.general.json:
            text = as_json(json_report)
        else:
            text = rendered(tables(width_of(terminal)), terminal)
            if self.general.quiet or to_file:  # Warnings must travel with the score.
                text += "".join(f"Warning: {visible(warning)}\n" for warning in warnings)
        self.notes[:0], self._warnings = notes, warnings
        if to_file:
            self._main.write(text.encode(errors="replace"))
        else:
            self._text = text
        if failure:
            self.failure = failure
            raise failure

    def plot(self, draw: Callable[[Any], None]) -> None:
        """Draw a plot, and save it as the first of `files`."""
        self.notes += save_plot(draw, self.files[0])

    def rows(
        self,
        write: Callable[[Sink], Sequence[str]],
        notes: Sequence[str] = (),
        failure: KnnError | None = None,
    ) -> None:
        """Run a task that writes rows. `write` is given the sink, and returns its notes.

        With a `failure`, rows for standard output are shown and no file is written.
        """
        sink = self.sink
        assert sink is not None, "the session was not opened for rows"
        self.notes = [*notes, *write(sink), *sink.notes]
        sink.end()
        if self.is_on_terminal:
            assert isinstance(sink, Preview)
            self._text = rendered(sink.report(width_of(True)), True)
        if failure:
            self.failure = failure
            raise failure

    def choose_format(self, writes_rows: bool) -> None:
        """Check -o's name and choose the sink. This comes first, so that an error costs no work."""
        if not writes_rows:
            check_report_name(self.general.output or "")
        elif self.is_on_terminal:
            self.sink = Preview()
        else:
            self.sink = sink_for(self._main, not self.general.no_escape)

    def show(self) -> None:
        quiet = self.general.quiet
        say("Note", () if quiet else merged(self.notes))
        with suppress(BrokenPipeError):  # The files are still written if nobody reads the report.
            if self._stream is sys.stderr:
                sys.stderr.write("" if quiet else self._text)
            elif self._text:
                encoding = sys.stdout.encoding if is_terminal(sys.stdout) else "utf-8"
                Output("-").write(self._text.encode(encoding, "replace"))
        say("Warning", () if quiet else self._warnings)


@contextmanager
def session(
    general: General,
    inputs: Iterable[str | None],
    *files: str | None,
    writes_rows: bool = False,
    durable: bool = False,
) -> Iterator[Session]:
    """Open -o and the other output `files`. One that was not asked for is None.

    No output may overwrite one of the `inputs`. With `durable`, the files are flushed to disk.
    """
    with outputs(general.output, *files, inputs=[*inputs, general.config]) as opened:
        current = Session(general, opened[0], opened[1:])
        current.choose_format(writes_rows)
        try:
            with progress_bar(general.quiet):
                yield current
        except KnnError as error:
            if error is current.failure:
                current.show()
            raise
        for output in opened:
            output.finish(durable)
        current.show()
        ignore_later_signals()
