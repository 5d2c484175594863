"""`quick_split`, which checks a whole piece at once, agrees with `csv`, which reads each record."""

import random

import pytest

from knn_cli.errors import KnnError
from knn_cli.files.layout.skipped_rows import SkippedRows
from knn_cli.files.read.csv import splitter
from knn_cli.files.read.csv.parser import Parser
from knn_cli.files.read.csv.quick_split import quick_split
from knn_cli.files.read.csv.records import Shape, split_cells
from knn_cli.options import Reading

CELLS = ["1", "a b", "", '"q"', '""', '"x,y z"', '"a ""b"""', '"two\nlines,\n ,"', '"cr\r\n\nlf"']
DAMAGE = ['"', ",", " ", "\t", "\n", "\r", "\r\n", "h,h\n", "\x1a"]


def random_piece(rng, shape):
    cells = [c for c in CELLS if shape.delimiter != " " or (c and c != "a b")]
    cells = rng.sample(cells, rng.randint(1, 4))
    end = rng.choice(["\n", "\n", "\r\n", "\r", "\n\n"])
    gap = rng.choice([" ", "  ", " \t"]) if shape.delimiter == " " else shape.delimiter
    pad = rng.choice(["", " "]) * (shape.delimiter == " ")
    text = "".join(
        pad + gap.join(rng.choices(cells, k=shape.width)) + gap * shape.spare + pad + end
        for _ in range(rng.randint(1, 6))
    )
    for _ in range(rng.choice([0, 0, 1, 2])):
        place = rng.randint(0, len(text))
        text = text[:place] + rng.choice(DAMAGE) + text[place:]
    lines = text.encode().splitlines(keepends=True)
    return b"".join(lines[: rng.randint(1, 2 * len(lines))])


def outcome(data, shape):
    skipped = SkippedRows("file", shape.width, [["h", "h"]], [], Reading())
    cutter = splitter.Splitter("file", shape, skipped, 7)
    try:
        batch = cutter.batch(data)
    except KnnError as error:
        return str(error)
    records = batch.each(), batch.each_as_typed(), batch.lines.tolist()
    return records, cutter.line, cutter.open_record


@pytest.mark.parametrize("delimiter", [",", " "])
@pytest.mark.parametrize(("width", "spare"), [(1, 0), (2, 0), (3, 0), (2, 2)])
def test_both_ways_agree(monkeypatch, delimiter, width, spare):
    rng = random.Random(width + spare)
    shape = Shape(delimiter, width, spare * (delimiter != " "), [b"h,h"])
    pieces = [random_piece(rng, shape) for _ in range(1500)]
    regular = [piece for piece in pieces if quick_split(piece, 7, shape)]
    assert len(regular) > 300
    quickly = [outcome(piece, shape) for piece in regular]
    monkeypatch.setattr(splitter, "quick_split", lambda *_: None)
    for piece, found in zip(regular, quickly):
        assert found == outcome(piece, shape), piece


@pytest.mark.parametrize("delimiter", [",", " "])
def test_pandas_finds_the_cells_that_csv_does(delimiter):
    rng, shape = random.Random(0), Shape(delimiter, 3, 0)
    pieces = [random_piece(rng, shape) for _ in range(1500)]
    pieces += [piece.replace(b",", b", ") for piece in pieces[:500]]
    batches = [
        splitter.Splitter("file", shape, SkippedRows("file", 3, [], [], Reading()), 1).batch(piece)
        for piece in pieces
    ]
    batches = [batch for batch in batches if len(batch)]
    assert len(batches) > 500
    for batch in batches:
        expected = list(split_cells(map(bytes.decode, batch.each()), delimiter))
        for place, cells in Parser(delimiter, 3, (), ()).parse(batch.data, (), (0, 2), ".").items():
            assert cells.each(str).tolist() == [row[place] for row in expected], batch.data
