"""What a person at a terminal sees."""

import re

import numpy as np
import pytest

from knn_cli.cli import session
from knn_cli.display import messages
from knn_cli.display.tables import number, share
from tests.conftest import write, write_table


@pytest.fixture
def shown(knn, monkeypatch):
    """Gives the rows of the first table that a command shows on 80 columns."""
    monkeypatch.setattr(session, "is_terminal", lambda _: True)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")

    def rows(command):
        first = knn(command).out.partition("╰")[0]
        return [
            [cell.strip() for cell in line.split("│")[1:-1]]
            for line in first.splitlines()
            if "│" in line
        ]

    return rows


@pytest.fixture
def wide(folder):
    numbers = np.random.default_rng(0).normal(size=(200, 40)).round(2)
    numbers[:4, 33] += 30
    return write_table("wide.csv", numbers, y=list("ab" * 100))


def test_outliers_shows_the_column_that_it_blames(shown, wide):
    header, first, *_ = shown(f"outliers {wide} --top 3")
    assert first[header.index("outlier_reason")] == "x33" and float(first[header.index("x33")]) > 25


def test_explain_shows_the_query_and_the_columns_that_tell(shown, wide):
    row = ",".join("31" if place == 33 else "0" for place in range(40))
    header, query, *voters = shown(f"predict --train {wide} -t y -k 3 --row {row} --explain")
    assert (query[0], float(query[header.index("x33")])) == ("query", 31)
    assert [voter[header.index("vote")] for voter in voters] == ["33.3%"] * 3
    assert {voter[0] for voter in voters} <= {"1", "2", "3", "4"}


def test_explain_shows_the_heaviest_voters_and_sums_up_the_rest(shown):
    write("t.csv", [("x", "price"), *((n + 0.5, 9_000_000 + 1000 * n) for n in range(30))])
    command = "predict --train t.csv -t price -k 12 --weights distance --scale none --row x=0"
    header, query, *voters, rest = shown(f"{command} --explain")
    weights = 1 / (np.arange(12) + 0.5)
    assert header == ["row", "vote", "distance", "price", "x"] and query[-1] == "0"
    assert [voter[1] for voter in voters] == [f"{w / weights.sum():.1%}" for w in weights[:5]]
    assert [voter[3] for voter in voters] == [f"9,00{n},000" for n in range(5)]
    share_left = f"{weights[5:].sum() / weights.sum():.1%}"
    mean_left = np.average(9_000_000 + 1000 * np.arange(5, 12), weights=weights[5:])
    assert rest[:4] == ["7 more", share_left, "to 11.500", f"mean {mean_left:,.0f}"]


def test_explain_gives_each_of_a_files_first_queries_a_table(knn, shown):
    screen = knn("predict titanic.csv --train titanic.csv -t survived -k 17 --explain").out
    assert screen.count("╭") == screen.count("predicted survived = ") == 3
    assert "Showing 3 of 1,309 queries" in screen and max(map(len, screen.splitlines())) <= 80


def test_a_columns_numbers_have_the_same_decimals(shown):
    header, *rows = shown(
        "predict iris.csv --train iris.csv -t sepal_width -k 7 --weights kernel --keep species"
    )
    assert all(re.fullmatch(r"\d\.\d{4}", row[header.index("prediction")]) for row in rows)
    assert (share(2.776e-17), share(-1e-9), number(0.000512, like=0.25)) == (
        "0.0000",
        "0.0000",
        "0.0005",
    )


def test_a_note_is_not_broken_inside_a_name(monkeypatch):
    monkeypatch.setattr(
        messages.os, "get_terminal_size", lambda _: messages.os.terminal_size((46, 9))
    )
    note = "Left out 'a long name' (free text), 'the user's other name'; --case-sensitive helps."
    assert messages._wrapped(note, 6).split("\n      ") == [
        "Left out 'a long name' (free text),",
        "'the user's other name';",
        "--case-sensitive helps.",
    ]


def test_only_an_ignored_column_is_called_so(knn):
    flags = "-t species --group island --ignore year --features sex,body_mass_g --json"
    left_out = knn(f"fit penguins.csv -o m.knn {flags}").json["left_out"]
    assert [name for name, reason in left_out.items() if reason == "ignored"] == ["year"]
