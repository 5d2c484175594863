"""Notes and errors, as plain lines on stderr that are never wrapped."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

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


def visible(text: str) -> str:
    return text.translate(_VISIBLE)


def wants_color() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(kind: str, messages: Iterable[str]) -> None:
    if sys.stderr is None:
        return
    colored = sys.stderr.isatty() and wants_color()
    label = f"\x1b[{_COLORS[kind]}m{kind}:\x1b[0m" if colored else f"{kind}:"
    with suppress(OSError):  # Nobody is listening, which is no reason to fail.
        for message in dict.fromkeys(messages):
            print(label, visible(message), file=sys.stderr, flush=True)
