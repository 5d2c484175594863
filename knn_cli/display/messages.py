"""Printing notes, warnings and errors. Each is one line, except that a terminal wraps it."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

lazy from rich.cells import cell_len

_MIN_ROOM = 30
_COLORS = {"Note": "2", "Warning": "1;33", "Error": "1;31"}
# Control characters, and those that reorder text, would let a cell rewrite the screen.
_HIDDEN = [
    *range(32),
    *range(127, 160),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
    0x2028,
    0x2029,
]
_VISIBLE = {code: chr(code).encode("unicode_escape").decode() for code in _HIDDEN}


# What stands for knn's own symbols on a terminal that cannot show them.
_IN_ASCII = str.maketrans(
    {"±": "+/-", "√": "sqrt ", "²": "2", "–": "-", "−": "-", "…": "~", "█": "#"}
    | dict.fromkeys("▏▎▍▌▋▊▉", "")
)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def is_limited_terminal(stream: TextIO | None) -> bool:
    """Whether this is a terminal that does not take Unicode."""
    return stream is not None and stream.isatty() and not stream.encoding.lower().startswith("utf")


def visible(text: str) -> str:
    """Replace control characters with escapes such as \\x1b, so that text is safe to print."""
    return text.translate(_VISIBLE)


def in_ascii(text: str) -> str:
    return text.translate(_IN_ASCII)


def wants_color() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(kind: str, messages: Iterable[str]) -> None:
    """Print each distinct message on standard error. `kind` is Note, Warning or Error."""
    if sys.stderr is None:
        return
    colored = sys.stderr.isatty() and wants_color()
    label = f"\x1b[{_COLORS[kind]}m{kind}:\x1b[0m" if colored else f"{kind}:"
    with suppress(OSError):  # Nobody is listening, which is no reason to fail.
        for message in dict.fromkeys(messages):
            shown = in_ascii(message) if is_limited_terminal(sys.stderr) else message
            shown = visible(shown)
            if sys.stderr.isatty():
                shown = _wrapped(shown, len(kind) + 2)
            print(label, shown, file=sys.stderr, flush=True)


def _wrapped(message: str, indent: int) -> str:
    """Wrap a message to the terminal's width, but never inside a quoted name or a command."""
    try:
        room = os.get_terminal_size(sys.stderr.fileno()).columns - indent
    except OSError:
        return message
    if room < _MIN_ROOM:
        return message
    lines: list[str] = []
    for word in re.findall(r"\(?'.*?'(?!\w)\S*|`.*?`\S*|\S+", message):
        if lines and cell_len(f"{lines[-1]} {word}") <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return ("\n" + " " * indent).join(lines)
