"""A kind of column that is added as one file works in every command."""

import math
from pathlib import Path

import pytest

from knn_cli.features import encodings
from tests.conftest import write


@pytest.fixture
def shifts(monkeypatch, folder):
    monkeypatch.setattr(
        encodings, "__path__", [*encodings.__path__, str(Path(__file__).parent / "clock")]
    )
    encodings.all_encodings.cache_clear()
    rows = (f"{h:02}h{m:02},{'night' if h < 6 else 'day'}" for h in range(18) for m in (0, 20, 40))
    write("t.csv", "\n".join(["time,shift", *rows]))
    yield
    encodings.all_encodings.cache_clear()


def test_it_is_fitted_saved_and_explained(knn, shifts):
    knn("fit t.csv -t shift -k 1 -o m.knn")
    (row,) = knn("predict -m m.knn --row time=23h50 --explain").rows()
    assert (row["prediction"], row["time"]) == ("night", "00h00")
    assert float(row["distance"]) == pytest.approx(2 * math.sin(math.pi * 10 / (24 * 60)))
    assert "clock" in knn("inspect m.knn").out


def test_it_is_scored_and_tuned(knn, shifts):
    assert knn("evaluate t.csv -t shift -k 1 --json").json["scores"]["accuracy"] > 0.9
    assert "accuracy" in knn("tune-k t.csv -t shift").out.lower()
