"""Writing measured tables into the docs."""

from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def line(cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def _around(section):
    """The page before a section's table, the table, and the page after it."""
    before, start, rest = PAGE.read_text().partition(f"<!-- {section} -->\n")
    table, end, after = rest.partition(f"<!-- end {section} -->")
    assert end, f"{PAGE} has no place for {section}"
    return before + start, table, end + after


def published(section):
    """The rows that a section has now, by their first cell."""
    rows = (text[2:-2].split(" | ") for text in _around(section)[1].splitlines()[2:])
    return {row[0]: row for row in rows}


def publish(section, headings, rows):
    before, _, after = _around(section)
    table = "".join(line(row) + "\n" for row in [headings, ["---"] * len(headings), *rows])
    PAGE.write_text(before + table + after)


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 0.1 else f"{value:.2f} s"
