"""Writing measured tables into the docs."""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"


def line(cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def publish(section, headings, rows):
    """Replace what stands between the section's two markers."""
    table = "\n".join(map(line, [headings, ["---"] * len(headings), *rows]))
    start, end = f"<!-- {section} -->", f"<!-- end {section} -->"
    page, count = re.subn(
        f"{start}.*?{end}", lambda _: f"{start}\n{table}\n{end}", PAGE.read_text(), flags=re.S
    )
    assert count == 1, f"{PAGE} has no place for {section}"
    PAGE.write_text(page)


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 0.1 else f"{value:.2f} s"
