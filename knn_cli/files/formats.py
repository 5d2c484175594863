"""Choosing a file's reader from its first bytes, and an output's sink from its name."""

import io
from contextlib import ExitStack

from knn_cli.errors import UsageError
from knn_cli.extras import require_extra
from knn_cli.files.read.compression import COMPRESSORS, ZIP, seekable, unpacked
from knn_cli.files.read.csv.arff import ArffReader, is_arff
from knn_cli.files.read.csv.reader import CsvReader
from knn_cli.files.read.csv.text_stream import TextStream
from knn_cli.files.read.input import Input, display_name, open_binary
from knn_cli.files.reader import HeaderHints, Reader
from knn_cli.files.source import Source
from knn_cli.files.write.csv_sink import CsvSink
from knn_cli.files.write.output import Output
from knn_cli.files.write.sink import Sink
from knn_cli.options import Reading
lazy from knn_cli.files.read.arrow import ArrowReader
lazy from knn_cli.files.read.workbook import WorkbookReader
lazy from knn_cli.files.write.arrow_sink import ArrowSink
lazy from knn_cli.files.write.xlsx_sink import XlsxSink

_XLS = b"\xd0\xcf\x11\xe0"
_ARROW_FORMS = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff\xff\xff\xff": "stream"}

_PARQUET_ENDINGS, _ARROW_ENDINGS = (".parquet", ".pq"), (".arrow", ".feather")
_BINARY_ENDINGS = (".xlsx", *_PARQUET_ENDINGS, *_ARROW_ENDINGS)
# These endings name formats in which knn writes neither rows nor reports.
_FOREIGN_ENDINGS = (
    ".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".zst", ".zip", ".7z", ".tar", ".tgz", ".pdf",
    ".html", ".htm", ".xml", ".doc", ".docx", ".odt", ".pptx", ".png", ".jpg", ".svg", ".db",
    ".sqlite", ".pkl", ".npy", ".npz", ".h5", ".sav", ".dta", ".rds", ".orc", ".avro",
)  # fmt: skip
_UNWRITTEN_ENDINGS = (*_FOREIGN_ENDINGS, ".json", ".jsonl", ".ndjson", ".yaml", ".yml")


def open_source(
    path: Input,
    reading: Reading,
    hints: HeaderHints | None = None,
    file: io.BufferedReader | None = None,
) -> Source:
    """Open a data frame, or a file of any format. Pass `file` if it has already been opened."""
    name, hints = display_name(path), hints or HeaderHints()
    if not isinstance(path, str):
        return Source(path.reader(), reading, hints)
    with ExitStack() as on_failure:
        file = unpacked(name, on_failure.enter_context(file or open_binary(path)))
        source = Source(_reader_for(name, file, reading, hints), reading, hints)
        on_failure.pop_all()
    return source


def _reader_for(name: str, file: io.BufferedReader, reading: Reading, hints: HeaderHints) -> Reader:
    start = file.peek(8)
    if form := next((form for sign, form in _ARROW_FORMS.items() if start.startswith(sign)), None):
        require_extra("pyarrow", "parquet", name)
        return ArrowReader(name, file if form == "stream" else seekable(name, file), form)
    if start.startswith((ZIP, _XLS)):
        return WorkbookReader(name, seekable(name, file), reading, hints)
    stream = TextStream(name, file, reading.encoding)
    if is_arff(stream.start):
        return ArffReader(stream, reading)
    return CsvReader(stream, reading, hints)


def sink_for(output: Output, escapes_formulas: bool = True) -> Sink:
    name = (output.path or "").lower()
    compression = next(filter(name.endswith, COMPRESSORS), "")
    name = name.removesuffix(compression)
    if name.endswith(_UNWRITTEN_ENDINGS) or (compression and name.endswith(_BINARY_ENDINGS)):
        raise UsageError(
            f"knn does not write the format of {output.name}. End the name with .csv, .tsv, "
            ".csv.gz, .xlsx, .parquet or .arrow."
        )
    if name.endswith(".xlsx"):
        return XlsxSink(output)
    if name.endswith(_BINARY_ENDINGS):
        require_extra("pyarrow", "parquet", output.name)
        return ArrowSink(output, is_parquet=name.endswith(_PARQUET_ENDINGS))
    return CsvSink(output, "\t" if name.endswith(".tsv") else None, compression, escapes_formulas)


def check_report_name(path: str) -> None:
    if path.lower().endswith((*_BINARY_ENDINGS, *COMPRESSORS, *_FOREIGN_ENDINGS)):
        raise UsageError(f"This command's -o is a text or JSON report, so it cannot be {path}.")
