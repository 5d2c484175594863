"""A fast way to split text into records, which checks them all at once by counting delimiters.

Nothing here parses a cell or reports an error. Anything unusual gives None, and is left to `csv`.
"""

import codecs
import re

import numpy as np

from knn_cli.arrays import Bools, Ints, offsets_of
from knn_cli.files.read.csv.records import SPACES, Records, Shape
from knn_cli.files.read.csv.text_stream import MAX_RECORD_BYTES

_LF, _CR, _QUOTE = b'\n\r"'
_MAYBE_REMARK = re.compile(rb"#\D|\([\d,]+ row")


def quick_split(data: bytes, line: int, shape: Shape) -> tuple[Records, int, bytes] | None:
    """Return the records from `line` on, the next line's number, and any unfinished last record."""
    if (piece := _whole_records(data, shape.delimiter)) is None:
        return None
    data, unfinished = piece
    data += b"" if data.endswith(b"\n") else b"\n"
    text = np.frombuffer(data, np.uint8)
    line_ends = (text == _LF).nonzero()[0]
    lines, next_line = line + np.arange(len(line_ends)), line + len(line_ends)
    if _may_repeat_header(data, np.append(0, line_ends[:-1] + 1), shape):
        return None
    empty = np.diff(line_ends, prepend=-1) == 1
    if empty.any() and b'"' in data:
        empty &= ~_quoted(text).take(line_ends)
    if empty.any():
        data, lines = np.delete(text, line_ends[empty]).tobytes(), lines[~empty]
    batch = _checked_records(data, lines, shape) if data else None
    return None if batch is None else (batch, next_line, unfinished)


def _checked_records(typed: bytes, lines: Ints, shape: Shape) -> Records | None:
    """Return the records, or None if one has the wrong width or may need to be skipped."""
    data = _tidied(typed, shape)
    text = np.frombuffer(data, np.uint8)
    is_end = (text == _LF) | (text == ord(shape.delimiter))
    if b'"' in data:
        is_end &= ~_quoted(text)
    line_ends = (text == _LF).nonzero()[0]
    ends = line_ends[is_end.take(line_ends)]
    n_records = len(ends)
    if (_count_before(is_end, ends) + 1 != shape.width * np.arange(1, n_records + 1)).any():
        return None
    starts = np.append(0, ends[:-1] + 1)
    longest = int((ends - starts).max()) + len(typed) - len(data)
    if longest > MAX_RECORD_BYTES or _has_blank_row(data, starts, ends, shape.blank):
        return None
    if _may_hold_remark(data, starts):
        return None
    if n_records == len(lines):
        untidied = None if typed == data else typed.split(b"\n")[:-1]
        return Records(lines, data, None, untidied)
    if typed != data:  # Tidying may have reached into a cell of several lines.
        return None
    listed = [data[start:end] for start, end in zip(starts.tolist(), ends.tolist())]
    lines = lines.take(line_ends.searchsorted(starts))
    return Records(lines, data, listed)


def _count_before(flags: Bools, places: Ints) -> Ints:
    """Count the true flags before each place, 64 at a time: ten times as fast as `cumsum`."""
    packed = np.packbits(flags, bitorder="little")
    words = np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")
    earlier_bits = (np.uint64(1) << (places & 63).view(np.uint64)) - 1
    within = np.bitwise_count(words.take(places >> 6) & earlier_bits)
    counts: Ints = offsets_of(np.bitwise_count(words)).take(places >> 6) + within
    return counts


def _are_paired(text: Ints, quotes: Ints, delimiter: str) -> bool:
    """Return whether each pair of quotes has a cell's edge, or another quote, on both sides."""
    edges = b'\r\n"' + (b" \t" if delimiter == SPACES else delimiter.encode())
    # At either end of the data, the clipped index finds the quote itself, which counts as an edge.
    beside = (text.take(quotes[start::2] + step, mode="clip") for start, step in ((0, -1), (1, 1)))
    return all(_among(side, edges).all() for side in beside)


def _quoted(text: Ints) -> Bools:
    """Flag the bytes from each opening quote up to, but not including, its closing quote."""
    return np.bitwise_xor.accumulate((text == _QUOTE).view(np.uint8)).view(bool)


def _among(text: Ints, members: bytes) -> Bools:
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table.take(text)


def _whole_records(data: bytes, delimiter: str) -> tuple[bytes, bytes] | None:
    """Return the complete records with LF endings and any unfinished one, or None if unsure."""
    if b'"' not in data:
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data, b""
    text = np.frombuffer(data, np.uint8)
    quotes, returns = (text == _QUOTE).nonzero()[0], (text == _CR).nonzero()[0]
    if not _are_paired(text, quotes, delimiter):
        return None
    if (text.take(returns + 1, mode="clip") != _LF).any():
        return None
    end = len(data)
    if len(quotes) % 2:
        ends = ((text == _LF) & ~_quoted(text)).nonzero()[0]
        if not len(ends) or len(data) - ends[-1] > MAX_RECORD_BYTES:
            return None
        end = int(ends[-1]) + 1
    returns = returns[returns < end]
    if (is_outside := quotes.searchsorted(returns) % 2 == 0).all():
        return data[:end].replace(b"\r", b""), data[end:]
    return np.delete(text[:end], returns[is_outside]).tobytes(), data[end:]


def _tidied(data: bytes, shape: Shape) -> bytes:
    """Return the data without spare columns, and with single spaces if spaces separate cells."""
    if shape.delimiter == SPACES:
        text = np.frombuffer(data, np.uint8).copy()
        is_space = (text == ord(" ")) | (text == ord("\t"))
        if b'"' in data:
            is_space &= ~_quoted(text)
        np.copyto(text, ord(" "), where=is_space)
        is_space[:-1] &= is_space[1:] | (text[1:] == _LF)  # Keep one space before a cell.
        data = text[~is_space].tobytes().removeprefix(b" ").replace(b"\n ", b"\n")
    if shape.spare:
        data = data.replace(shape.delimiter.encode() * shape.spare + b"\n", b"\n")
    return data


def _has_blank_row(data: bytes, starts: Ints, ends: Ints, blank: bytes) -> bool:
    """Look for an empty row, testing in full only those blank in their first two and last bytes."""
    text = np.frombuffer(data, np.uint8)
    probes = text.take(np.array([starts, np.minimum(starts + 1, ends), ends - 1]))
    likely = _among(probes, blank).all(axis=0)
    spans = zip(starts[likely].tolist(), ends[likely].tolist())
    return any(not data[start:end].strip(blank) for start, end in spans)


def _may_repeat_header(data: bytes, starts: Ints, shape: Shape) -> bool:
    text = np.frombuffer(data, np.uint8)
    for line in codecs.BOM_UTF8, *shape.above_table:
        likely = starts
        for place, byte in enumerate(line[:4]):
            likely = likely[text.take(likely + place, mode="clip") == byte]
        if any(data.startswith(line, start) for start in likely.tolist()):
            return True
    return False


def _may_hold_remark(data: bytes, starts: Ints) -> bool:
    likely = starts[_among(np.frombuffer(data, np.uint8).take(starts), b"#(")]
    return any(_MAYBE_REMARK.match(data, start) for start in likely.tolist())
