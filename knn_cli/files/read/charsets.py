"""Which encoding a file's text is in."""

import codecs
import re

lazy import chardet

# Windows-1250 is left out: given that choice, chardet takes some Spanish and Italian for it.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "cp1253", "cp1254", "cp1255",
    "cp1256", "cp932", "cp949", "gb18030", "big5",
)  # fmt: skip
_MAX_LINES = 5000
# A few English words before the sample decide a close call, such as a lone £, for Windows-1252.
_LEAD_IN = b"the name of,"


def encoding_of(head: bytes) -> str | None:
    """The encoding of a file that starts like this, or None if it is not text."""
    if not (sample := _sample(head)):
        return "utf-8"
    found = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    return found and codecs.lookup("utf-8" if found == "ascii" else found).name


def _sample(head: bytes) -> bytes:
    """The part of a file that shows its encoding: digits and repeats would drown that out."""
    if b"\0" in head or head.startswith(codecs.BOM_UTF8):  # UTF-16, binary or marked.
        return head
    if not (cells := non_ascii_cells(head)):
        return b""
    # Other text is seldom valid UTF-8 by chance. So if half of the cells are, the rest are
    # damaged, and reading will name their lines.
    valid = [cell for cell in cells if cell.decode(errors="ignore").encode() == cell]
    judged = valid if 2 * len(valid) >= len(cells) else cells
    distinct = {cell.translate(None, b"0123456789. "): cell for cell in judged}
    return _LEAD_IN + b",".join(distinct.values()) + b","


def non_ascii_cells(head: bytes) -> list[bytes]:
    if head.isascii():
        return []
    lines = [line for line in head.splitlines() if not line.isascii()][:_MAX_LINES]
    return [cell for cell in re.split(rb'[,;\t"]', b",".join(lines)) if not cell.isascii()]
