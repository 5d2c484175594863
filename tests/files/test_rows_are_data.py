"""No row is dropped, no cell changed and no file refused on a guess."""

import csv
import random
import re
import shlex

import pytest

from tests.conftest import write
from tests.files.test_stored_types import inspected, save_sheet

AWKWARD = {
    "tweet": [
        "#blessed what a day",
        "#fail",
        "# 1 fan",
        "100",
        "Source: my aunt",
        "(3 rows)",
        "fine",
    ],
    "sign": ["-", "+", "--", "++"],
    "brand": ["Total", "Shell", "Sum", "brand"],
    "phone": ["+44 20 7946 0958", "+1 (555) 010-1234", "020 7946 0001"],
    "handle": ["@jon", "+ve", "-ve"],
    "region": ["NA", "EMEA", "APAC"],
    "company name": ["Acme Corp", "Big Blue Co", "Bolt Ltd"],
}


def rows_of(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("seed", range(25))
def test_awkward_values_lose_no_row_and_no_cell(knn, seed):
    rng = random.Random(seed)
    names, n_rows = rng.sample(list(AWKWARD), rng.randint(2, 5)), rng.randint(12, 40)
    columns = {name: rng.sample((AWKWARD[name] * n_rows)[:n_rows], n_rows) for name in names}
    columns["x"] = [f"{n + rng.random():.3f}" for n in range(n_rows)]
    write("t.csv", [list(columns), *zip(*columns.values())])
    rows, target = rows_of("t.csv"), names[-1]
    assert {each["missing"] for each in inspected(knn, "t.csv").values()} == {0}
    for command in "outliers t.csv", "impute t.csv", "match t.csv --on x":
        assert [{name: row[name] for name in columns} for row in knn(command).rows()] == rows
    matched = knn("match t.csv t.csv --on x --no-escape").rows()
    assert [{name: row[f"match_{name}"] for name in columns} for row in matched] == rows
    knn("fit t.csv -k 1 --features x -o m.knn -t", target)
    assert knn("predict t.csv -m m.knn --no-escape").column("prediction") == columns[target]
    knn("split t.csv --train a.csv --test b.csv")
    assert sorted(rows_of("a.csv") + rows_of("b.csv"), key=lambda row: float(row["x"])) == rows


@pytest.mark.parametrize(
    ("content", "n_rows", "first_name", "n_columns"),
    [
        ("tweet,label,\n#blessed what a day,pos,\nhate this,neg,\n#fail again,neg,\n", 3, "tweet", 2),
        ("tweet,label\n100,pos\n#blessed what a day,pos\nhate this,neg\n", 3, "tweet", 2),
        ("name,address,,\nAnn Lee,Rose Cottage,Mill Lane,Otley\nBob Ray,Flat B,High Street,Bath\n", 2, "name", 4),
        ("fever,cough,test\n-,-,-\n+,+,+\n+,-,-\n-,-,-\n", 4, "fever", 3),
        ("rank,brand,price\n1,Shell,1.50\n2,BP,1.64\n3,Total,1.56\n4,Esso,1.52\n", 4, "rank", 3),
        ("Company Name\nAcme Corp\nAcme Corp.\nBolt Ltd\nBig Blue Co\n", 4, "Company Name", 1),
    ],
)  # fmt: skip
def test_a_line_with_the_tables_shape_is_data(knn, content, n_rows, first_name, n_columns):
    found = knn("inspect --json", write("t.csv", content)).json
    assert (found["rows"], found["columns"][0]["name"]) == (n_rows, first_name)
    assert len(found["columns"]) == n_columns


def test_a_title_with_a_label(knn):
    titles = [["Sales report"], ["Region:", "North"], []]
    save_sheet("t.xlsx", [*titles, ["a", "b", "y"], [1, 2, "u"], [3, 4, "v"], [5, 6, "u"]])
    assert list(inspected(knn, "t.xlsx")) == ["a", "b", "y"]


def test_all_rows_overrules_totals_and_repeats(knn):
    write("t.csv", "name,x\na,40\nb,25\nTotal,65\n")
    assert "--all-rows" in knn.fails(1, "outliers t.csv -k 1")
    assert len(knn("outliers t.csv -k 1 --all-rows").rows()) == 3
    write("t.csv", "name,town\na,b\nname,town\nc,d\n")
    counts = [
        knn(f"inspect t.csv --json --header {flag}").json["rows"] for flag in ("", "--all-rows")
    ]
    assert counts == [2, 3]


def test_a_refund_is_no_missing_code(knn):
    amounts = ["500", "-999", "999", "-499", "1200", "300"]
    write("t.csv", [("amount", "y"), *zip(amounts, "ab" * 3)])
    assert knn("impute t.csv").column("amount") == amounts


def test_a_unit_without_a_number_is_a_gap(knn):
    write("t.csv", "power\n" + "".join(f"{n} bhp\n" for n in range(50, 60)) + "bhp\nbhp\n")
    power = inspected(knn, "t.csv")["power"]
    assert (power["range"], power["missing"]) == ([50, 59], 2)


def test_a_limit_among_measurements_is_not_silently_a_category(knn):
    write("t.csv", [["searches"], *([n] for n in ["<1", "<1", 1, 2, 3, 5, 8, 14, 30, 61, 100] * 4)])
    assert "'<1' is not a number" in knn.fails(1, "outliers t.csv")
    assert inspected(knn, "t.csv", "--numeric", "searches")["searches"]["missing"] == 8


@pytest.mark.parametrize(("unit", "other"), [("ms", "m"), ("MB", "Mb")])
def test_a_query_in_a_similar_unit_is_refused(knn, unit, other):
    write("t.csv", [("x", "y"), *((f"{n} {unit}", "ab"[n % 2]) for n in range(1, 11))])
    assert "another unit" in knn.fails(1, "predict --train t.csv -t y --row", f"x=3 {other}")


def test_no_escape_writes_a_formula_as_it_is(knn):
    write("t.csv", "x,y\n1,=A1\n2,b\n")
    command = "predict --train t.csv -t y -k 1 --row x=1"
    assert knn(command).column("prediction") == ["'=A1"]
    assert knn(command, "--no-escape").column("prediction") == ["=A1"]


@pytest.mark.parametrize("ending", ["pdf", "html", "docx"])
@pytest.mark.parametrize("command", ["outliers iris.csv", "evaluate iris.csv -t species"])
def test_an_output_is_not_named_for_a_format_that_it_lacks(knn, command, ending):
    assert f"report.{ending}" in knn.fails(2, command, "-o", f"report.{ending}")


def test_inspect_lists_every_problem(knn):
    rows = [[n, n / 2, n * 3] for n in range(30)]
    rows[4][0], rows[9][2] = "oops", "#DIV/0!"
    write("t.csv", [["a", "b", "c"], *rows, ["The end"]])
    result = knn.attempt("inspect t.csv")
    assert result.code == 1 and "first of the 3 problems" in result.err
    assert all(part in result.out for part in ("distinct", "'oops'", "'#DIV/0!'", "line 32"))
    columns = knn.attempt("inspect t.csv --json").json["columns"]
    assert [each["problem"] is None for each in columns] == [False, True, False]
    knn("inspect t.csv --numeric a,c --skip-footer")


def test_a_row_of_units_gets_flags_that_work(knn):
    head = (
        '"TOA5","Site","CR1000","1","OS"\n"TIME","Volts","Temp"\n"TS","V","Deg C"\n"","Min","Avg"\n'
    )
    write("t.dat", head + "".join(f'"2024-01-01 {n:02}:00",12.{n},2{n}.5\n' for n in range(20)))
    flags = re.search(r"To skip it, add (.*?);", knn.fails(1, "outliers t.dat"))[1]
    assert len(knn("outliers t.dat", *shlex.split(flags)).column("Temp")) == 20


def test_a_repeated_name_below_a_title(knn):
    write(
        "t.csv",
        "Updated on:,,27 Dec,\nname,x,cert,cert\n" + "".join(f"n{n},{n},p,q\n" for n in range(9)),
    )
    assert "2 columns named 'cert'" in knn.fails(1, "inspect t.csv")
    assert knn("inspect t.csv --names a,b,c,d --json").json["rows"] == 9


def test_a_name_with_a_comma_needs_no_quotes(knn):
    write("t.csv", '"Temp, C",rh,y\n1,9,a\n5,1,b\n')
    found = knn("predict --train t.csv -t y -k 1 --row 4 --features", "Temp, C")
    assert found.column("prediction") == ["b"]


@pytest.mark.parametrize("command", ["neighbors t.csv --train t.csv", "match t.csv t.csv"])
@pytest.mark.parametrize(
    ("names", "unit"), [("Lattitude,Longtitude", "standard deviations"), ("lat,lon", "kilometres")]
)
def test_a_note_gives_the_unit_of_a_radius(knn, command, names, unit):
    write("t.csv", f"{names}\n51.5,-0.1\n48.9,2.3\n52.5,13.4\n")
    assert f"--radius 1 is in {unit}" in knn(command, "--radius", 1).err


def test_impute_invents_no_phone_number(knn):
    phones = [*(f"+4477009001{n:02}" for n in range(30)), ""]
    write("t.csv", [("phone", "x"), *((phone, n / 7) for n, phone in enumerate(phones))])
    assert knn("impute t.csv").column("phone") == phones


def test_inspect_goes_on_past_rows_of_the_wrong_width(knn):
    rows = [[n, n * 1.5, "ab"[n % 2]] for n in range(40)]
    rows[5], rows[20], rows[30][1] = [5, 1], [20, 1, "a", "b"], "oops"
    write("t.csv", [("n", "x", "y"), *rows])
    found = knn.attempt("inspect t.csv --json")
    shown = found.out + found.err
    assert "line 7: 2 cells" in shown and "at line 22" in shown and "line 32" in shown
    assert "line 7" in knn.fails(1, "evaluate t.csv -t y")
