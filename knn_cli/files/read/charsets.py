"""Detecting the character encoding of a text file."""

import codecs
import re

lazy import chardet

# Windows-1250 is left out: given that choice, chardet takes some Spanish and Italian for it.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp1253", "cp1254", "cp1255",
    "cp1256", "cp932", "cp949", "gb18030", "big5",
)  # fmt: skip
_MAX_LINES = 5000
# These English words go before the sample, to tip a close call such as a lone £ to Windows-1252.
_LEAD_IN = b"the name of,"


def encoding_of(head: bytes) -> str | None:
    """Return the encoding of a file that starts with these bytes, or None if it is not text."""
    if not (sample := _sample(head)):
        return "utf-8"
    detected = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    return detected and codecs.lookup("utf-8" if detected == "ascii" else detected).name


def _sample(head: bytes) -> bytes:
    """Return the distinct non-ASCII cells. Digits and repeated cells would mislead chardet."""
    if b"\0" in head or head.startswith(codecs.BOM_UTF8):  # UTF-16, binary, or UTF-8 with a BOM.
        return head
    if not (cells := non_ascii_cells(head)):
        return b""
    # Text in another encoding is seldom valid UTF-8 by chance. So if half of the cells are valid,
    # the rest are taken to be damaged, and the reader will report their lines.
    valid = [cell for cell in cells if cell.decode(errors="ignore").encode() == cell]
    judged = valid if 2 * len(valid) >= len(cells) else cells
    distinct = {cell.translate(None, b"0123456789. "): cell for cell in judged}
    return _LEAD_IN + b",".join(distinct.values()) + b","


def non_ascii_cells(head: bytes) -> list[bytes]:
    if head.isascii():
        return []
    lines = [line for line in head.splitlines() if not line.isascii()][:_MAX_LINES]
    return [cell for cell in re.split(rb'[,;\t"]', b",".join(lines)) if not cell.isascii()]
