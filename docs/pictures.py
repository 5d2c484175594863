"""Draws the README's picture from a real run of its first example: `make docs`."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).parent.parent
COLUMNS, POINTS = 92, 11
# A character of DejaVu Sans Mono is this wide and this tall, in units of the font's size.
CHARACTER_WIDTH, LINE_HEIGHT = 0.602, 1.17


def first_example():
    return re.search(r"```sh\n(.*?)\n```", (ROOT / "README.md").read_text(), re.DOTALL)[1]


def on_a_terminal(command):
    """Return what the command prints when a person runs it."""
    screen, terminal = pty.openpty()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"PATH": path, "COLUMNS": str(COLUMNS), "NO_COLOR": "1"}
    subprocess.run(command, shell=True, check=True, cwd=ROOT, env=settings, stdout=terminal)
    os.close(terminal)
    printed = b""
    with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
        while more := os.read(screen, 4096):
            printed += more
    return printed.decode()


def draw(lines, path):
    inches = POINTS / 72
    width, height = (COLUMNS + 4) * CHARACTER_WIDTH, (len(lines) + 2) * LINE_HEIGHT
    figure = Figure((width * inches, height * inches), facecolor="#1e2127")
    for place, line in enumerate(lines):
        x, y = 2 * CHARACTER_WIDTH / width, 1 - (place + 1.8) * LINE_HEIGHT / height
        figure.text(x, y, line, family="DejaVu Sans Mono", size=POINTS, color="#e6e6e6")
    figure.savefig(path, dpi=144)


if __name__ == "__main__":
    draw(on_a_terminal(first_example()).splitlines(), ROOT / "docs/example.png")
