"""Building blocks for reports, in which users' text is never taken for markup."""

import io
import math
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from knn_cli.display.messages import in_ascii, is_limited_terminal, visible, wants_color
from knn_cli.errors import first_few

# A table lists at most this many rows of something that JSON gives in full.
MAX_ROWS = 60
# Where output is not a terminal, lines are not wrapped.
_UNBOUNDED = 4000
# A cell is cut to the first length, or to the second if there is room.
_USUAL_CELL, _LONGEST_CELL = 24, 70
# Borders and padding take this many characters for each column, and one more for the table.
_AROUND_CELL = 3
_NUMBER = re.compile(r"[-+]?[\d.,]*(e[-+]?\d+)?%?")

Cell = str | Text


def width_of(terminal: bool) -> int:
    return shutil.get_terminal_size().columns if terminal else _UNBOUNDED


def rendered(parts: Iterable[RenderableType], terminal: bool) -> str:
    """Return a report as text, with colours and wrapping only if it is for a terminal."""
    is_limited = terminal and is_limited_terminal(sys.stdout)
    file = _AsciiText() if is_limited else io.StringIO()
    console = Console(
        file=file,
        width=width_of(terminal),
        force_terminal=terminal,
        color_system="standard" if terminal and wants_color() else None,
        markup=False,
        emoji=False,
        highlight=False,
    )
    for part in parts:
        if is_limited:
            _replace_symbols(part)
        console.print(part)
    return "".join(line.rstrip(" ") + "\n" for line in file.getvalue().split("\n")[:-1])


class _AsciiText(io.StringIO):
    """rich draws ASCII boxes for a file with this encoding."""

    encoding = "ascii"


def _replace_symbols(part: RenderableType) -> None:
    """Replace symbols with ASCII. This comes before layout, since +/- is wider than ±."""
    if isinstance(part, Text):
        part.plain = in_ascii(part.plain)
    elif isinstance(part, Table):
        for column in part.columns:
            for cell in column.header, *column.cells:
                _replace_symbols(cell)


def text(content: Cell, style: str = "") -> Text:
    return content if isinstance(content, Text) else Text(visible(content), style)


def shortened(content: str, limit: int) -> str:
    content = visible(content[: 4 * limit])
    if cell_len(content) <= limit:
        return content
    cut = Text(content)
    cut.truncate(limit, overflow="ellipsis")
    return cut.plain


def number(value: float | None, digits: int = 4, like: float | None = None) -> str:
    """Format a number for a table's column, or give a dash if it is undefined.

    With `like`, it gets the decimals that `like` would get, so that the two line up.
    """
    if value is None:
        return "–"
    size = abs(like or value)
    if (size and not 1e-3 <= size < 1e12) or abs(value) >= 1e12:
        return f"{value:.{digits}g}"
    before = math.floor(math.log10(size)) + 1 if size >= 10 else 0
    return f"{value:z,.{max(digits + 1 - before, 0) if before else digits}f}"


def share(value: float | None) -> str:
    """Format a score that has no unit, always to four decimals."""
    return number(value, like=1)


def table(
    headings: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    align: str,
    limit: int | None = MAX_ROWS,
) -> Table:
    """Make a table. `align` has an l (left) or an r (right) for each column."""
    made = Table(box=box.ROUNDED, header_style="bold", border_style="dim")
    for heading, side in zip(headings, align):
        made.add_column(text(heading), justify="right" if side == "r" else "left", overflow="fold")
    for row in rows[:limit]:
        made.add_row(*map(text, row))
    if limit is not None and len(rows) > limit:
        made.caption = text(f"{len(rows) - limit:,} more; --json gives all")
    return made


def fitting_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    width: int,
    wanted: Iterable[int],
    long: Collection[int] = (),
) -> tuple[Table, int]:
    """Make a table of as many of the `wanted` columns as fit. Also return how many that is.

    The `long` columns get more room than the others.
    """

    def column(place: int, limit: int) -> list[str]:
        return [shortened(row[place].strip(), limit) for row in [header, *rows]]

    widths: dict[int, int] = {}
    room = width - 1
    for place in wanted:
        needed = max(
            map(
                cell_len,
                column(place, min(_LONGEST_CELL, width // 2) if place in long else _USUAL_CELL),
            )
        )
        if needed + _AROUND_CELL > room and widths:
            break
        widths[place], room = needed, room - needed - _AROUND_CELL
    shown = []
    for place in sorted(widths):  # Long cells take what room is left.
        shown.append(column(place, min(widths[place] + max(room, 0), _LONGEST_CELL)))
        room -= max(map(cell_len, shown[-1])) - widths[place]
    filled = (list(filter(None, cells[1:])) for cells in shown)
    numeric = (sum(bool(_NUMBER.fullmatch(c)) for c in cells) > len(cells) / 2 for cells in filled)
    headings, *body = zip(*shown) if shown else [()]
    return table(headings, body, "".join("r" if each else "l" for each in numeric)), len(shown)


def facts(pairs: Iterable[tuple[str, str]]) -> Table:
    """Make a table of names and values, with no header."""
    made = Table(box=box.ROUNDED, show_header=False, border_style="dim")
    made.add_column(style="bold", no_wrap=True)
    made.add_column(overflow="fold")
    for name, value in pairs:
        made.add_row(text(name), text(value))
    return made


def heading(title: str) -> Text:
    return text(title, "bold")


def bar(part: float, width: int, style: str = "cyan") -> Text:
    """Draw a bar that fills this part, from 0 to 1, of `width` characters."""
    eighths = round(max(0.0, min(part, 1.0)) * width * 8)
    return Text("█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip(), style)


def names(every: Iterable[str], limit: int = 30) -> str:
    return first_few([shortened(name, 40) for name in every], limit)
