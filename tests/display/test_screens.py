"""Help, notes and reports say what a newcomer needs, and no more."""

import re

import numpy as np
import pytest

from knn_cli.commands.catalog import COMMANDS, command_named
from knn_cli.wording import NoteOfKind, merged, plain_number
from tests.conftest import write, write_table


@pytest.mark.parametrize("name", COMMANDS)
def test_the_short_help_fits_a_screen_and_the_long_has_every_flag(knn, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    short, long = knn(f"{name} -h").out, knn(f"{name} --help").out
    assert len(short.splitlines()) <= 50 and short.index("Examples:") < short.index("Options:")
    assert "<bool>" not in long and max(map(len, long.splitlines())) <= 80
    usual, _, expert = long.partition("For experts:")
    for option in command_named(name).options.values():
        entry = f"\n  {option.usage}"
        assert entry in (expert if option.level == "expert" else usual)
        assert entry in short or option.level != "everyday"
        assert option.level == "everyday" or not option.flag.required


def test_the_readmes_example_gives_no_warning(knn):
    knn("split titanic.csv -t survived --train train.csv --test test.csv")
    for command in (
        "tune-k train.csv -t survived",
        "fit train.csv -t survived -k 17 -o m.knn",
        "evaluate test.csv -m m.knn",
        "predict test.csv --train train.csv -t survived",
    ):
        messages = knn(command).err
        assert "Warning" not in messages and messages.count("Note:") <= 2


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        (["Yes", "No"], None),
        ([0, 1], None),
        ([n + 0.5 for n in range(40)], None),
        (range(0, 4000, 100), None),
        (range(3, 10), "--task regress"),
        (range(40), "--task classify"),
    ],
)
def test_the_task_gets_a_note_only_if_it_is_in_doubt(knn, values, advice):
    write_table("t.csv", np.random.default_rng(0).normal(size=(200, 2)), y=list(values) * 200)
    notes = knn("fit t.csv -t y -o m.knn").err
    assert advice in notes if advice else "--task" not in notes


def test_tune_k_leads_with_its_answer_in_words(knn):
    command = "tune-k iris.csv -t species --metric cosine"
    first, second, *_ = knn(command).out.splitlines()
    assert first.startswith(f"Best: k = {knn(command, '--json').json['best']['k']}, with accuracy")
    assert second == "Settings: cosine distance, no scaling, equal votes."


def test_a_rule_of_thumb_at_the_end_of_the_range_is_left_out(knn):
    command = "tune-k titanic.csv -t survived --k-max"
    assert knn(command, 11, "--json").json["k_within_one_stderr"] == 11
    assert not re.search("1 SE|√n/2", knn(command, 11).out)
    assert re.search("1 SE: k = .*\n√n/2: ", knn(command, 401).out)


def test_thorough_shows_the_loss_that_decided(knn):
    screen = knn("tune-k penguins.csv -t sex --thorough").out
    rivals = screen.partition("each kind of model")[2]
    losses = [float(loss) for loss in re.findall(r"│ +([\d.]+) │$", rivals, re.MULTILINE)]
    assert len(losses) > 1 and losses == sorted(losses)
    assert float(re.search(r"lowest loss: ([\d.]+),", screen)[1]) == pytest.approx(losses[0], 1e-3)


def test_prices_have_no_exponent(knn):
    write("t.csv", [("price", "y"), *((9_000_000 + 50_001 * n, "ab"[n % 2]) for n in range(30))])
    knn("fit t.csv -t y -o m.knn")
    for command in "inspect t.csv", "inspect m.knn", "predict -m m.knn --row price=1":
        result = knn(command)
        assert "9,000,000" in result.out + result.err and "e+0" not in result.out + result.err


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.80327, "0.8033"), (2024, "2024"), (1234.56, "1235"), (9e6, "9,000,000"), (-12345.6, "-12,346"), (1e-7, "1e-07"), (3e20, "3e+20"), (0, "0")],
)  # fmt: skip
def test_plain_numbers(value, text):
    assert plain_number(value) == text


def test_notes_of_one_kind_are_merged():
    notes = [
        NoteOfKind("Filled", "a.csv", "Look."),
        "Other.",
        NoteOfKind("Filled", "b.csv", "Look."),
    ]
    assert merged([*notes, "Other."]) == ["Filled: a.csv; b.csv. Look.", "Other."]


def test_the_list_of_commands_shows_no_type_beside_a_switch(knn):
    page = knn("-h").out
    assert knn.attempt("").out == page
    assert "--version" in page and "<bool>" not in page and all(name in page for name in COMMANDS)
