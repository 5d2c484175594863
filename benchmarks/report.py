"""Writing measured tables into the docs."""

from pathlib import Path

SUMMARY = Path(__file__).parent.parent / "docs" / "benchmarks.md"
TABLES = SUMMARY.with_name("benchmark-tables.md")


def line(cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def _around(section, page):
    """The page before a section's table, the table, and the page after it."""
    before, start, rest = page.read_text().partition(f"<!-- {section} -->\n")
    table, end, after = rest.partition(f"<!-- end {section} -->")
    assert end, f"{page} has no place for {section}"
    return before + start, table, end + after


def published(section):
    """The rows that a section has now, by their first cell."""
    rows = (text[2:-2].split(" | ") for text in _around(section, TABLES)[1].splitlines()[2:])
    return {row[0]: row for row in rows}


def publish(section, headings, rows, page=TABLES):
    before, _, after = _around(section, page)
    table = "".join(line(row) + "\n" for row in [headings, ["---"] * len(headings), *rows])
    page.write_text(before + table + after)


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 0.1 else f"{value:.2f} s"
