"""A command's outputs in a shell. Files are put in place last, so a failure changes none."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from knn_cli.calls.groups import General
from knn_cli.calls.session import Session
from knn_cli.display.bars import progress_bar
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


class ShellSession(Session):
    """Collects a command's report, rows and notes, and shows them when it has finished."""

    def __init__(self, general: General, main: Output, files: list[Output]) -> None:
        super().__init__(files)
        self._general, self._main = general, main
        # This makes the text of the report or the preview, given whether it is for the file of -o.
        self._text: Callable[[bool], str] | None = None
        self._warnings: Sequence[str] = ()
        self.failure: KnnError | None = None
        # A model or rows on standard output must not have a report among them.
        self._stream = sys.stderr if any(file.is_stdout for file in files) else sys.stdout

    @property
    def is_on_terminal(self) -> bool:
        return self._general.output is None and is_terminal(sys.stdout)

    @cached_property
    def sink(self) -> Sink:
        if self.is_on_terminal:
            return Preview()
        return sink_for(self._main, not self._general.no_escape)

    def sink_for(self, file: Output, escapes_formulas: bool = True) -> Sink | None:
        return None if file.path is None else sink_for(file, escapes_formulas)

    def report(
        self,
        json_report: dict[str, Any],
        tables: Callable[[int], Iterable[Any]],
        notes: Sequence[str],
        warnings: Sequence[str] = (),
    ) -> None:
        def text(to_file: bool) -> str:
            if self._general.json:
                return as_json(json_report)
            terminal = not to_file and is_terminal(self._stream)
            report = rendered(tables(width_of(terminal)), terminal)
            if self._general.quiet or to_file:  # Warnings must travel with the score.
                report += "".join(f"Warning: {visible(warning)}\n" for warning in warnings)
            return report

        self._text, self.notes[:0], self._warnings = text, notes, warnings

    def end_rows(self, notes: Sequence[str]) -> None:
        super().end_rows(notes)
        if self.is_on_terminal:
            preview = self.sink
            assert isinstance(preview, Preview)
            self._text = lambda _: rendered(preview.report(width_of(True)), True)

    def fail_if(self, failure: KnnError | None) -> None:
        self.failure = failure
        super().fail_if(failure)

    def write_report(self) -> None:
        """Write the report to the file of -o, if there is one. Otherwise `show` prints it."""
        if self._text and self._general.output is not None and not self._main.is_stdout:
            self._main.write(self._text(True).encode(errors="replace"))
            self._text = None

    def show(self) -> None:
        quiet, text = self._general.quiet, self._text(False) if self._text else ""
        say("Note", () if quiet else merged(self.notes))
        with suppress(BrokenPipeError):  # The files are still written if nobody reads the report.
            if self._stream is sys.stderr:
                sys.stderr.write("" if quiet else text)
            elif text:
                encoding = sys.stdout.encoding if is_terminal(sys.stdout) else "utf-8"
                Output("-").write(text.encode(encoding, "replace"))
        say("Warning", () if quiet else self._warnings)


@contextmanager
def shell_session(
    general: General,
    inputs: Iterable[object],
    *files: str | None,
    writes_rows: bool = False,
    durable: bool = False,
) -> Iterator[Session]:
    paths = general.output, *files
    with outputs(*paths, inputs=[*inputs, general.config], prints=general.output is None) as opened:
        current = ShellSession(general, opened[0], opened[1:])
        # The name of -o is checked first, so that a wrong one costs no work.
        if writes_rows:
            _ = current.sink
        else:
            check_report_name(general.output or "")
        try:
            with progress_bar(general.quiet):
                yield current
        except KnnError as error:
            if error is current.failure:
                current.show()
            raise
        current.write_report()
        for output in opened:
            output.finish(durable)
        current.show()
        ignore_later_signals()
