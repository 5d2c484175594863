"""`predict --top`, `--reasons` and `--explain --show`."""

import re

import numpy as np
import pandas as pd
import pytest

import knn_cli
from knn_cli.dataset.queries import batches
from tests.conftest import write

MODELS = [
    "-k 15", "--weights distance", "--weights kernel -k 30", "--local-linear -k 30", "--learn-map",
    "--feature-weights learn", "--kriging", "--thorough", "--metric manhattan", "--same region",
]  # fmt: skip


def customers(name, n_rows, seed):
    """Write customers whose target depends on the contract and the tenure, and nothing else."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"c{n}" for n in range(n_rows)],
            "contract": rng.choice(["Monthly", "Yearly", "Long"], n_rows),
            "tenure": rng.integers(1, 60, n_rows),
            "noise": rng.normal(size=n_rows).round(2),
            "region": rng.choice(["north", "south"], n_rows),
        }
    )
    risk = 3 * (frame.contract == "Monthly") + 3 * (frame.tenure < 15) + rng.normal(0, 0.2, n_rows)
    frame = frame.assign(risk=risk.round(3), churn=np.where(risk > 4.5, "yes", "no"))
    frame.to_csv(name, index=False)
    return frame


def parsed(cell):
    return {
        name: (value, float(effect))
        for name, value, effect in re.findall(r"(?:^|; )(.+?)=(.*?) \(([-+].*?)\)", cell)
    }


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("target", "level"), [("risk", "prediction"), ("churn", "proba_yes")])
def test_reasons_are_the_largest_effects_and_find_the_planted_causes(knn, model, target, level):
    customers("a.csv", 500, 0)
    queries, other = customers("b.csv", 120, 1), "churn" if target == "risk" else "risk"
    knn(f"fit a.csv -t {target} --ignore {other} {model} -o m.knn")
    command = "predict -m m.knn" + " --proba" * (target == "churn")
    result, effects = knn(command, "b.csv", "--reasons"), {}
    for name in knn("inspect m.knn --json").json["features"]:
        queries.assign(**{name: None}).to_csv("gap.csv", index=False)
        effects[name] = np.subtract(
            result.column(level, float), knn(command, "gap.csv").column(level, float)
        )
    reasons = list(map(parsed, result.column("reasons")))
    for row, given in enumerate(reasons):
        sizes = sorted(
            (abs(each[row]) for each in effects.values() if abs(each[row]) > 1e-7), reverse=True
        )
        assert [abs(effect) for _, effect in given.values()][: len(sizes)] == pytest.approx(
            sizes[:3], abs=0.0051
        )
        for name, (value, effect) in given.items():
            assert effect == pytest.approx(effects[name][row], abs=0.0051)
            assert value == str(queries[name][row]) or float(value) == queries[name][row]
    at_risk = np.flatnonzero((queries.contract == "Monthly") & (queries.tenure < 10))
    firsts = [next(iter(reasons[row].items())) for row in at_risk]
    assert len(firsts) > 3 and all(
        name in ("contract", "tenure") and effect > 0 for name, (_, effect) in firsts
    )


def test_reasons_for_every_kind_of_column(knn):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "note": rng.choice(["very late and rude", "quick and kind service"], 80),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 999, 80), "h"),
            "vector": [f"[{a}, {b}, {c}]" for a, b, c in rng.integers(0, 9, (80, 3))],
            "flag": rng.choice(["yes", "no"], 80),
            "y": rng.normal(size=80),
        }
    )
    frame.to_csv("a.csv", index=False)
    for feature in "note", "when", "when.hour", "vector", "flag":
        cells = knn(f"predict a.csv --train a.csv -t y --features {feature} --reasons").column(
            "reasons"
        )
        assert any(cells) and all(list(parsed(cell)) == [feature] for cell in cells if cell)
    model = knn_cli.fit(frame, "y", features=["flag"])
    assert model.predict(frame, reasons=True).reasons.tolist() == cells


@pytest.mark.parametrize("n_rows", [1, 25, 1000])
@pytest.mark.parametrize(
    ("flags", "level"),
    [
        ("-t risk --ignore churn --interval 0.9", "prediction"),
        ("-t risk --ignore churn --within noise=0.01", "prediction"),
        ("-t churn --ignore risk --proba --reasons", "proba_yes"),
        ("-t contract --proba --cutoff Long=0.4 --keep id", "proba_Long"),
    ],
)
def test_top_is_the_whole_output_sorted_and_cut(knn, monkeypatch, flags, level, n_rows):
    customers("a.csv", 200, 0), customers("b.csv", 400, 1)
    monkeypatch.setattr(batches, "max_batch_rows", lambda cells_per_row: 37)
    command = f"predict b.csv --train a.csv {flags}"
    ranked = sorted(
        (row for row in knn(command).rows() if row[level]),
        key=lambda row: -round(float(row[level]), 9),
    )
    result = knn(command, "--top", n_rows)
    assert result.rows() == ranked[:n_rows]
    cuts_a_tie = len(ranked) > n_rows and ranked[n_rows - 1][level] == ranked[n_rows][level]
    assert ("tied with rows further down" in result.err) == cuts_a_tie


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_top_in_typed_files(knn, monkeypatch, suffix):
    customers("a.csv", 200, 0)
    monkeypatch.setattr(batches, "max_batch_rows", lambda cells_per_row: 37)
    knn(f"impute a.csv -o b.{suffix}")
    command = "--train a.csv -t churn --ignore risk --top 9 --reasons --keep id"
    assert knn(f"predict b.{suffix} {command}").rows() == knn(f"predict a.csv {command}").rows()


def test_top_needs_one_class_to_rank_by(knn):
    assert "--cutoff" in knn.fails(2, "predict iris.csv --train iris.csv -t species --top 3")
    write("a.csv", "x,y\n1,1.5\n2,2.5\n")
    assert (
        knn("predict --train a.csv -t y -k 1 --task regress --before x --row x=0 --top 1").out
        == "x,prediction,n_neighbors\n"
    )


def test_explain_shows_columns_of_the_top_rows(knn):
    train = customers("a.csv", 200, 0).set_index("id")
    command = "predict a.csv --train a.csv -t risk --features contract,tenure --top 4"
    voters = knn(command, "--explain", "--show", "region,tenure").rows()
    assert list(dict.fromkeys(row["query"] for row in voters)) == knn(command).column("id")
    assert list(voters[0])[-4:] == ["share", "region", "tenure", "contract"]
    assert all(row["region"] == train.region[row["neighbor"]] for row in voters)
    assert "needs --explain" in knn.fails(2, command, "--show", "region")


def test_a_model_shows_the_date_of_a_condition(knn):
    write("a.csv", "sold,x,y\n2024-01-05,1,1.5\n2024-02-07,2,2.5\n")
    knn("fit a.csv -t y -k 1 --task regress --before sold -o m.knn")
    result = knn("predict -m m.knn --row sold=2024-02-01,x=2 --explain --show sold")
    assert result.column("sold") == ["2024-01-05"]
