"""Which reader a file gets, by its first bytes; and which sink, by its name."""

import io
from contextlib import ExitStack

from knn_cli.errors import UsageError
from knn_cli.extras import require_extra
from knn_cli.files.csv.arff import ArffReader, is_arff
from knn_cli.files.csv.compression import COMPRESSED_ENDINGS
from knn_cli.files.csv.reader import CsvReader
from knn_cli.files.csv.sink import CsvSink
from knn_cli.files.csv.text_stream import TextStream
from knn_cli.files.input import display_name, open_binary
from knn_cli.files.output import Output
from knn_cli.files.reader import HeaderHints, Reader
from knn_cli.files.sink import Sink
from knn_cli.files.source import Source
from knn_cli.options import Reading

_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ARROW_FORMS = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff\xff\xff\xff": "stream"}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}

_PARQUET_ENDINGS, _ARROW_ENDINGS = (".parquet", ".pq"), (".arrow", ".feather")
_BINARY_ENDINGS = (".xlsx", *_PARQUET_ENDINGS, *_ARROW_ENDINGS)
_UNWRITTEN_ENDINGS = (
    ".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".json", ".jsonl", ".ndjson", ".zst", ".zip", ".7z",
    ".tar", ".tgz",
)  # fmt: skip


def open_source(
    path: str,
    reading: Reading,
    hints: HeaderHints | None = None,
    file: io.BufferedReader | None = None,
) -> Source:
    """`file` is the path's, if that is already open."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(file or open_binary(path))
        reader = _reader_for(display_name(path), file, reading, hints or HeaderHints())
        on_failure.pop_all()
    return Source(reader, reading)


def _reader_for(name: str, file: io.BufferedReader, reading: Reading, hints: HeaderHints) -> Reader:
    start = file.peek(8)
    form = next((form for sign, form in _ARROW_FORMS.items() if start.startswith(sign)), None)
    # These keep their table of contents at the end, so a pipe must be read whole.
    if (start.startswith((_ZIP, _XLS)) or form in ("parquet", "arrow")) and not file.seekable():
        with file:
            file = io.BufferedReader(io.BytesIO(file.read()))
    if form:
        require_extra("pyarrow", "parquet", name)
        from knn_cli.files.arrow.reader import ArrowReader

        return ArrowReader(name, file, form, reading, hints)
    if start.startswith(_XLS) or (start.startswith(_ZIP) and _is_workbook(file)):
        from knn_cli.files.workbook import WorkbookReader

        return WorkbookReader(name, file, reading, hints)
    stream = TextStream(name, file, reading.encoding)
    if is_arff(stream.upcoming):
        return ArffReader(stream, reading)
    return CsvReader(stream, reading, hints)


def _is_workbook(file: io.BufferedReader) -> bool:
    import zipfile

    try:
        return not _WORKBOOK_MEMBERS.isdisjoint(zipfile.ZipFile(file).namelist())
    except zipfile.BadZipFile:
        return False  # Unpacking it will name the damage.
    finally:
        file.seek(0)


def sink_for(output: Output) -> Sink:
    name, packing = (output.path or "").lower(), ""
    if name.endswith(COMPRESSED_ENDINGS):
        name, _, packing = name.rpartition(".")
    if name.endswith(_UNWRITTEN_ENDINGS) or (packing and name.endswith(_BINARY_ENDINGS)):
        raise UsageError(
            f"knn does not write the format of {output.name}. End the name with .csv, .tsv, "
            ".csv.gz, .xlsx, .parquet or .arrow."
        )
    if name.endswith(".xlsx"):
        from knn_cli.files.xlsx_sink import XlsxSink

        return XlsxSink(output)
    if name.endswith(_BINARY_ENDINGS):
        require_extra("pyarrow", "parquet", output.name)
        from knn_cli.files.arrow.sink import ArrowSink

        return ArrowSink(output, is_parquet=name.endswith(_PARQUET_ENDINGS))
    return CsvSink(output, "\t" if name.endswith(".tsv") else None, packing)


def check_report_name(path: str) -> None:
    if path.lower().endswith((*_BINARY_ENDINGS, *COMPRESSED_ENDINGS)):
        raise UsageError(f"This command's -o gets a report as text or --json, so not {path}.")
