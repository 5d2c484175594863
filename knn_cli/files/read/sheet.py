"""Opening one sheet of a workbook with python-calamine, and explaining any failure."""

import io
import re
import zipfile
from typing import NamedTuple

import numpy as np
import python_calamine as calamine
lazy from xlsxwriter.utility import xl_col_to_name

from knn_cli.errors import KnnError, listed, quoted, suggestion
from knn_cli.files.read.compression import check_unpacked_size
from knn_cli.plain_data import plain_data
from knn_cli.table.names import Names

MAX_CELLS = 100_000_000  # calamine's own limit, from a sheet's first filled cell to its last.
# calamine needs at most this many bytes of memory for each byte that it decompresses.
_MEMORY_PER_BYTE = 4
# A password-protected workbook is wrapped in a container that has a member of this name.
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


class MergedRange(NamedTuple):
    columns: slice
    last_row: int


@plain_data
class Sheet:
    name: str
    cells: calamine.CalamineSheet
    visible_names: list[str]  # The names of all the workbook's sheets that are not hidden.
    merged_cells: list[tuple[tuple[int, int], tuple[int, int]]]  # Each range's corners, from 0.
    xml_start: bytes  # The start of an .xlsx sheet's XML, if its formulas are still to be computed.

    def merged_ranges(self) -> dict[int, list[MergedRange]]:
        """Group the ranges by their first row, from 1. Column 0 is the first filled column."""
        ranges, left = dict[int, list[MergedRange]](), (self.cells.start or (0, 0))[1]
        for (top, first), (bottom, last) in self.merged_cells:
            if 0 <= first - left < self.cells.width:
                merged = MergedRange(slice(first - left, last - left + 1), bottom + 1)
                ranges.setdefault(top + 1, []).append(merged)
        return ranges

    def has_uncomputed_formulas(self, place: int) -> bool:
        letters = xl_col_to_name(place + (self.cells.start or (0, 0))[1]).encode()
        return re.search(rb'<c r="%b\d+"[^>]*><f' % letters, self.xml_start) is not None


def open_sheet(name: str, file: io.BufferedIOBase, wanted: str | None) -> Sheet:
    data = file.read()
    archive = zipfile.ZipFile(io.BytesIO(data)) if zipfile.is_zipfile(io.BytesIO(data)) else None
    members = [] if archive is None else archive.infolist()
    size = sum(item.file_size for item in members if item.filename.endswith((".xml", ".bin")))
    check_unpacked_size(name, size or len(data))
    # calamine aborts if memory runs out, so a trial allocation raises a MemoryError first.
    np.empty(_MEMORY_PER_BYTE * (size or len(data)), np.uint8)
    try:
        with _opened(data, archive) as book:
            visible = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ] or book.sheet_names
            chosen = wanted if wanted in book.sheet_names else _sheet_named(name, wanted, visible)
            is_ods = any(item.filename == "content.xml" for item in members)
            cells = book.get_sheet_by_name(chosen, load_merged_cells=not is_ods)
            xml_start = _xml_start(archive, book.sheet_names.index(chosen))
            merged_cells = [] if is_ods else cells.merged_cell_ranges
            return Sheet(chosen, cells, visible, merged_cells, xml_start)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        if isinstance(error, calamine.PasswordError) or (archive is None and _ENCRYPTED in data):
            raise KnnError(f"{name} has a password. Save a copy without one.") from None
        if "limit" in str(error):
            raise KnnError(
                f"{name} has a sheet of more than the limit of {MAX_CELLS:,} cells, counted up to "
                "its farthest one. Remove any stray cell, or save it as CSV."
            ) from None
        raise KnnError(f"{name} is damaged, or is not a workbook ({error}).") from None


def _opened(data: bytes, archive: zipfile.ZipFile | None) -> calamine.CalamineWorkbook:
    """Open a workbook, repacking it first if its zip file is too irregular for calamine."""
    try:
        return calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    except calamine.CalamineError:
        if archive is None:
            raise
    with zipfile.ZipFile(tidy := io.BytesIO(), "w") as packed:
        for member in archive.namelist():
            if member.endswith((".xml", ".bin", ".rels", "mimetype")):
                packed.writestr(member.replace("\\", "/"), archive.read(member))
    return calamine.CalamineWorkbook.from_filelike(io.BytesIO(tidy.getvalue()))


def _sheet_named(name: str, wanted: str | None, visible: list[str]) -> str:
    chosen = next(iter(visible), None) if wanted is None else Names(name, visible).lookup(wanted)
    if chosen is None:
        raise KnnError(
            f"{name} has no sheet {quoted(wanted or '1')} (given to --sheet)."
            f"{suggestion(wanted or '', visible)} Its sheets are {listed(visible)}."
        )
    return chosen


def _xml_start(archive: zipfile.ZipFile | None, place: int) -> bytes:
    """Return the start of a sheet's XML if the workbook leaves its formulas to compute on load."""
    part = f"xl/worksheets/sheet{place + 1}.xml"
    if archive is None or not {part, "xl/workbook.xml"} <= set(archive.namelist()):
        return b""
    is_pending = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    return archive.open(part).read(1 << 20) if is_pending else b""
