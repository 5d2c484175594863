"""Which reader or sink a file gets."""

import io
from contextlib import ExitStack

from knn_cli.files.csv.reader import CsvReader
from knn_cli.files.csv.sink import CsvSink
from knn_cli.files.input import display_name, open_binary
from knn_cli.files.output import Output
from knn_cli.files.reader import HeaderHints
from knn_cli.files.sink import Sink
from knn_cli.files.source import Source
from knn_cli.options import Reading


def open_source(
    path: str,
    reading: Reading,
    hints: HeaderHints | None = None,
    file: io.BufferedReader | None = None,
) -> Source:
    """`file` is the path's, if that is already open."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(file or open_binary(path))
        reader = CsvReader(display_name(path), file, reading, hints or HeaderHints())
        on_failure.pop_all()
    return Source(reader, reading)


def sink_for(output: Output) -> Sink:
    return CsvSink(output)
