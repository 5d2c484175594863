from pathlib import Path

import matplotlib
import pytest
from matplotlib import font_manager

from knn_cli import extras
from tests.conftest import write

REGIONS = "--x bill_length_mm --y body_mass_g --row bill_length_mm=45,body_mass_g=4000"


@pytest.fixture(autouse=True)
def text_as_text(monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")


@pytest.mark.parametrize(
    ("command", "texts"),
    [
        (
            "tune-k iris.csv -t species --weights uniform,distance",
            ["training", "best: k = ", "√n/2: k = 7"],
        ),
        ("evaluate iris.csv -t species", ["true species", ">versicolor<", ">50<"]),
        ("evaluate diabetes.csv -t progression", ["predicted progression", "RMSE"]),
        ("inspect penguins.csv -t species --features 3,4", ["bill_depth_mm", ">Gentoo<"]),
        ("inspect iris.csv --features 1", ["sepal_length"]),
        (f"inspect penguins.csv -t species {REGIONS}", [">query<", ">neighbour<", "k = 5"]),
        (
            f"inspect penguins.csv -t flipper_length_mm {REGIONS} -k 9",
            ["flipper_length_mm", "k = 9"],
        ),
    ],
)
def test_what_each_plot_says(knn, command, texts):
    knn(command, "--plot", "plot.svg")
    assert [text for text in texts if text not in Path("plot.svg").read_text()] == []


def test_a_model_can_be_plotted_as_a_png(knn):
    knn("fit iris.csv -t species -o m"), knn("inspect m --plot plot.png --x 1 --y 2")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_dollars_are_not_mathematics(knn):
    write("t.csv", "x,y\n1,$a^$\n2,$a^$\n8,_b\n9,_b\n")
    for command in "evaluate t.csv -k 1", "inspect t.csv":
        knn(command, "-t", "y", "--plot", "plot.svg")
        assert ">$a^$<" in Path("plot.svg").read_text() and ">_b<" in Path("plot.svg").read_text()


def test_without_matplotlib(knn, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert "[plot]" in knn.fails(1, "evaluate iris.csv -t species --plot plot.png")


def test_letters_that_the_default_font_lacks(knn, monkeypatch):
    def installed(*names):
        folder = Path(matplotlib.get_data_path(), "fonts/ttf")
        monkeypatch.setattr(
            font_manager, "findSystemFonts", lambda: [str(folder / n) for n in names]
        )

    write("t.csv", "x,y\n1,Ⓐ\n2,Ⓐ\n8,b\n9,b\n")
    command = "evaluate t.csv -t y -k 1 --plot plot.svg"
    installed("DejaVuSerif.ttf")
    assert "No installed font has 'Ⓐ'" in knn(command).err
    installed("DejaVuSerif.ttf", "STIXGeneral.ttf")
    assert "font" not in knn(command).err and "STIXGeneral" in Path("plot.svg").read_text()
