"""Rewriting quotes that are escaped with a backslash, as Spark, MySQL and PHP write them."""

import re

_BETWEEN = rb'[^"\r\n]*+'
_OPEN, _CLOSE = rb'(?<![^,;|\t \r\n])"', rb'"(?= *+(?:[,;|\t\r\n]|\Z))'
_DOUBLED, _ESCAPED = rb'(?:[^"]++|"")*+', rb'(?:[^"\\]++|\\.)*+'
_END = rb"(?:\r\n?|\n|\Z)"


def _cells(inside: bytes) -> bytes:
    return _BETWEEN + rb"(?:" + _OPEN + inside + _CLOSE + _BETWEEN + rb")*+"


# Each record is matched separately. One that is valid CSV already, such as "C:\temp\", is kept.
_RECORD = b"|".join(
    [
        rb"(?:" + _cells(_DOUBLED) + _END + rb")++",
        rb"(?P<escaped>" + _cells(_ESCAPED) + _END + rb")",
        rb"(?P<unfinished>" + _cells(_ESCAPED) + _OPEN + _ESCAPED + rb"\Z)",
        rb"[^\r\n]*+" + _END,
    ]
)


def with_doubled_quotes(data: bytes) -> tuple[bytes, bytes]:
    """Return the records with \\" changed to "", and apart from them any unfinished last one."""
    if b"\\" not in data or b'\\"' not in data:
        return data, b""
    records: list[bytes] = []
    for record in re.finditer(_RECORD, data, re.DOTALL):
        if record.lastgroup == "unfinished":
            return b"".join(records), record[0]
        if record.lastgroup == "escaped":
            parts = record[0].split(b"\\\\")  # A quote after an escaped backslash ends its cell.
            records.append(b"\\\\".join(part.replace(b'\\"', b'""') for part in parts))
        else:
            records.append(record[0])
    return b"".join(records), b""
