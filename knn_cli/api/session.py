"""A command's outputs in Python. Rows are kept as frames, and nothing is printed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

lazy import pandas as pd

from knn_cli.calls.groups import General
from knn_cli.calls.session import Session
from knn_cli.files.formats import sink_for
from knn_cli.files.write.output import Output, outputs
from knn_cli.files.write.sink import Sink
from knn_cli.table.names import TYPED_ROWS
from knn_cli.wording import merged
lazy from knn_cli.files.frames.reader import FrameInput
lazy from knn_cli.files.frames.sink import FrameSink


class PythonSession(Session):
    def __init__(self, wants_input: bool = True) -> None:
        """Without `wants_input`, predictions do not come after the cells of their rows."""
        super().__init__([])
        self._wants_input = wants_input
        self.values: dict[str, Any] = {}  # The options with which the command was run.
        self.json_report: dict[str, Any] = {}
        self.other_sinks: list[FrameSink] = []  # These stand in for files that were not named.

    @contextmanager
    def open(
        self,
        general: General,
        inputs: Iterable[object],
        *files: str | None,
        writes_rows: bool = False,
        durable: bool = False,
    ) -> Iterator[Session]:
        if not files:
            yield self
            return
        with outputs(*files, inputs=[*inputs, general.config]) as self.files:
            yield self
            for output in self.files:
                output.finish(durable)

    @cached_property
    def sink(self) -> FrameSink:
        return FrameSink(self._wants_input)

    def sink_for(self, file: Output, escapes_formulas: bool = True) -> Sink:
        if file.path is not None:
            return sink_for(file, escapes_formulas)
        self.other_sinks.append(FrameSink())
        return self.other_sinks[-1]

    def report(
        self,
        json_report: dict[str, Any],
        tables: Callable[[int], Iterable[Any]],
        notes: Sequence[str],
        warnings: Sequence[str] = (),
    ) -> None:
        # The tables are made from `result`, if the caller prints it.
        self.json_report, self.notes[:0] = json_report, notes

    def frame(
        self, sink: FrameSink | None = None, labels: Mapping[str, pd.Index | None] = {}
    ) -> pd.DataFrame:
        """Return a sink's rows, by default the command's own, with the notes attached."""
        frame = (sink or self.sink).frame(labels)
        frame.attrs["notes"] = merged(self.notes)
        return frame

    def listing(self, training: pd.Index | None, is_frame: bool) -> pd.DataFrame:
        """Return a list of neighbours, in which a frame's rows are named by their index labels.

        `is_frame` says whether the training rows were a frame, and `training` is its index if that
        is still known.
        """
        # Without `data`, the queries are training rows, unless they were typed out with `row`.
        is_typed = self.sink.heading.source and self.sink.heading.source.name == TYPED_ROWS
        queries = self.index_of("data") if "data" in self.values or is_typed else training
        labels = training if training is not None and training.is_unique else None
        frame = self.frame(labels={"query": queries, "neighbor": labels, "neighbor_row": labels})
        if is_frame and labels is None and "neighbor" in self.sink.columns_of_whole_numbers:
            # The caller must not take these row numbers for the labels of the training frame.
            return frame.rename(columns={"neighbor": "neighbor_row"})
        return frame

    def index_of(self, keyword: str) -> pd.Index | None:
        """Return the index of the frame that was given for a keyword, or None if none was."""
        rows = self.values.get(keyword)
        return rows.frame.index if isinstance(rows, FrameInput) else None
