import pytest

from tests.conftest import write


def read(knn, cells, flags=""):
    write("t.csv", "v\tother\n" + "".join(f"{cell}\t0\n" for cell in cells))
    result = knn(f"inspect t.csv --json {flags}")
    return result.json["columns"][0], result.err


@pytest.mark.parametrize(
    ("cells", "low", "high"),
    [
        ("74 bhp|103.5 bhp|88 BHP", 74, 103.5),
        ("185cm|170 cm|0", 0, 185),
        ("CHF 12|CHF 1'200.50|-CHF 3", -3, 1200.5),
        ("12,50 zł|1 200,00 zł", 12.5, 1200),
        ("€95.5M|€565K|€0", 0, 95_500_000),
        ("1,1 Mio|2,5 Mio", 1.1, 2.5),
        ("950|1.1K|2M", 950, 2_000_000),
        ("300K|273.1K", 273.1, 300),
        ("6400*|6043|5120†", 5120, 6400),
        ("125 b|127|: |130 ep", 125, 130),
        ("34.5Sq. Meter|80 Sq. Meter", 34.5, 80),
        ("1 year|10 years", 1, 10),
        ("85 m²|40.5 m2", 40.5, 85),
        ("-5°C|21.5 °C", -5, 21.5),
        ("$12/month|$1,200.50/month", 12, 1200.5),
        ("10,000+|1,000,000+", 10_000, 1_000_000),
    ],
)
def test_numbers_with_a_note(knn, cells, low, high):
    column, notes = read(knn, cells.split("|"))
    assert (column["kind"], column["range"]) == ("number", [low, high]) and "'v'" in notes


@pytest.mark.parametrize(
    "cells",
    ["13T|21R|14T", "13T|21T", "12 High St|14 High St", "4 elm road|9 elm road", "A11|A12", "Room 1|Room 2", "4th|5th", "12K|13A|14B", "2 door|4 door|other", "2 BHK|4 Bedroom", "5 mW|5 MW"],
)  # fmt: skip
def test_codes_stay_codes(knn, cells):
    assert read(knn, cells.split("|") * 10)[0]["kind"] == "category"


@pytest.fixture
def cars(folder):
    return write("cars.csv", "power,y\n" + "".join(f"{n} bhp,{n}.5\n" for n in range(50, 90)))


def test_a_query_may_leave_the_unit_off_but_not_change_it(knn, cars):
    knn("fit cars.csv -t y -k 1 -o m")
    write("q.csv", "power\n60\n61bhp\n62 bhp*\n")
    assert knn("predict q.csv -m m").column("prediction") == ["60.5", "61.5", "62.5"]
    write("q.csv", "power\n60 bhp\n45 kW\n")
    error = knn.fails(1, "predict q.csv -m m")
    assert (
        "line 3, column 'power': '45 kW' has another unit" in error and "--numeric power" in error
    )
    assert knn("predict q.csv -m m --numeric power").column("prediction") == ["60.5", ""]
    assert "no column 'powr'" in knn.fails(1, "predict q.csv -m m --numeric powr")


def test_numeric_makes_gaps_counts_them_and_is_remembered(knn, cars):
    with open(cars, "a") as file:
        file.write("45 kW,1.5\n60 - 70,2.5\n45 kW,3.5\n")
    assert "line 42, column 'power'" in knn.fails(1, "fit cars.csv -t y -o m")
    note = "treated as missing 3 cells of 'power', such as '45 kW'"
    assert note in knn("fit cars.csv -t y --numeric power -o m").err
    assert note in knn("predict cars.csv -m m").err
    assert note in knn("split cars.csv --numeric 1 --train a --test b").err
    assert "cannot be --numeric" in knn.fails(
        2, "fit cars.csv -t y --numeric 1 --categorical 1 -o m"
    )


def test_numeric_reads_zero_padded_amounts(knn):
    assert read(knn, ["007", "120", "045"], "--numeric v")[0]["range"] == [7, 120]


def test_an_imputed_cell_has_the_unit(knn, cars):
    with open(cars, "a") as file:
        file.write(",60.5\n")
    assert knn("impute cars.csv -k 1").column("power")[-1] == "60 bhp"
