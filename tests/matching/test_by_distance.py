"""`match` by distance, and the parts of `neighbors` that share its search, against all the distances."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from knn_cli.matching.distance import chains
from tests import oracle
from tests.conftest import write


def people(name, n_rows, seed):
    rng = np.random.default_rng(seed)
    names = ["".join(rng.choice(list("abcde"), rng.integers(2, 8))) for _ in range(n_rows)]
    frame = pd.DataFrame({"id": [f"{name}{n}" for n in range(n_rows)], "name": names})
    frame = frame.assign(
        age=rng.integers(20, 40, n_rows),
        site=rng.choice(list("pqrs"), n_rows, p=[0.7, 0.2, 0.07, 0.03]),
    )
    frame.to_csv(name, index=False)
    return frame


def distances(first, second, on, conditions):
    """Infinite where two rows cannot match."""
    counts = (
        CountVectorizer(analyzer="char", ngram_range=(3, 3))
        .fit_transform(" " + pd.concat([first.name, second.name]) + " ")
        .toarray()
    )
    mine, theirs = np.split(counts, [len(first)])
    idf = np.log((1 + len(second)) / (1 + (theirs > 0).sum(axis=0))) + 1
    text = np.maximum(1 - normalize(mine * idf) @ normalize(theirs * idf).T, 0).round(13)
    age = np.abs(first.age.to_numpy()[:, None] - second.age.to_numpy()) / second.age.std(ddof=0)
    apart = {
        "name": np.where(text < 1, text, np.inf),
        "age": age,
        "name,age": np.sqrt(age**2 + 2 * text),
    }[on]
    admitted = [
        oracle.admitted(second, row, **CONDITIONS[conditions]) for _, row in first.iterrows()
    ]
    return np.where(admitted, apart.round(10), np.inf)


CONDITIONS = {
    "": {},
    " --same site": {"same": ["site"]},
    " --same site --within age=1": {"same": ["site"], "within": {"age": 1}},
    " --before age": {"before": "age"},
}


@pytest.fixture(params=CONDITIONS)
def conditions(request):
    return request.param


@pytest.mark.parametrize("on", ["name", "age", "name,age"])
@pytest.mark.parametrize("radius", [1000, 0.45])
@pytest.mark.parametrize("once", [False, True])
def test_two_files(knn, conditions, on, radius, once):
    first, second = people("a", 150, 0), people("b", 120, 1)
    apart, expected = distances(first, second, on, conditions), {}
    for query, row in zip(*np.unravel_index(apart.argsort(axis=None, kind="stable"), apart.shape)):
        is_free = query not in expected and not (once and row in expected.values())
        if is_free and apart[query, row] <= radius:
            expected[query] = row
    flags = f"--on {on}" + conditions + " --one-to-one" * once + f" --radius {radius}"
    result = knn(f"match a b {flags}")
    assert (
        result.column("id") == first.id.tolist() and f"Matched {len(expected)} of 150" in result.err
    )
    assert result.column("match_id") == [
        f"b{expected[q]}" if q in expected else "" for q in range(150)
    ]
    found = [float(cell) for cell in result.column("distance") if cell]
    assert found == pytest.approx([apart[q, expected[q]] for q in sorted(expected)], abs=1e-6)


@pytest.mark.parametrize(
    ("on", "radius"), [("name", 0), ("name", 0.4), ("age", 0), ("name,age", 0.9), ("age", 0.2)]
)
@pytest.mark.parametrize("listed", [1, 12])
def test_one_file(knn, monkeypatch, conditions, on, radius, listed):
    monkeypatch.setattr(chains, "LISTED", listed)
    frame = people("a", 200, 0)
    if "--before" in conditions:
        assert "Try --within" in knn.fails(2, f"match a --on {on}" + conditions)
        return
    _, group = connected_components(distances(frame, frame, on, conditions) <= radius)
    result = knn(f"match a --on {on} --radius {radius}" + conditions)
    assert result.column("group") == [f"a{(group == each).argmax()}" for each in group]
    assert result.column("group_size", int) == np.bincount(group)[group].tolist()


def test_neighbors_with_same_k_and_radius(knn, conditions):
    frame = people("a", 200, 0)
    apart = distances(frame, frame, "age", conditions) + np.diag(np.full(200, np.inf))
    expected = [
        (f"a{q}", f"a{r}")
        for q in range(200)
        for r in apart[q].argsort(kind="stable")[:3]
        if apart[q, r] <= 0.2
    ]
    command = "neighbors --train a --features age -k 3 --radius 0.2" + conditions
    assert [(row["query"], row["neighbor"]) for row in knn(command).rows()] == expected
    assert knn(command, "--row", "id=a7").column("neighbor") == [
        r for q, r in expected if q == "a7"
    ]
    typed = knn(command, "--row", f"age={frame.age[0]},site={frame.site[0]}").column("neighbor")
    assert ("a0" in typed) == ("--before" not in conditions)
    assert "no row whose id is 'x'" in knn.fails(1, command, "-q", "--row", "id=x")


def test_places_are_found_under_their_usual_names(knn):
    write("a", "name,Lat,Lng,state\nAnn,40.7,-74,NY\nBo,,,NY\nCy,34,-118,ca\nDi,34,-118,\n")
    write(
        "b", "name,longitude,latitude,state\n=x,-74.1,40.7,NJ\n007,-73.8,40.70,NY\nLA,-119,35,CA\n"
    )
    result = knn("match a b --keep name --show name,latitude --same state --radius 50")
    assert [list(row.values())[:3] for row in result.rows()] == [
        ["Ann", "007", "40.70"],
        *([n, "", ""] for n in ("Bo", "Cy", "Di")),
    ]
    kilometres = oracle.distances("haversine", np.array([[40.7, -73.8]]), np.array([40.7, -74]))
    assert (
        float(result.column("distance")[0]) == pytest.approx(kilometres[0])
        and "kilometres" in result.err
    )
    assert knn("match a b").column("match_name") == ["'=x", "", "LA", "LA"]


def test_case_accents_and_spacing_do_not_count_but_extra_letters_do(knn):
    write("a", "name,city\nCAFÉ  Müller,Łódź\nCafe Muller Zzz,Lodz\nqqq,\n")
    write("b", "company,city\nTea House,Paris\ncafe muller,Lodz\n")
    exact, longer, unlike = knn("match a b --on name=company,city --radius 1").column("distance")
    assert (exact, unlike) == ("0", "") and 0.1 < float(longer) < 0.7


def test_duplicates_keep_names_and_gaps_apart(knn):
    write(
        "a",
        "name,age\nAnn,30\nBob,30\nann ,30\nAnn,\n,\n,\nCy,20\nDi,40\n".replace(
            "\n,\n,\n", "\nNA,NA\nNA,NA\n"
        ),
    )
    assert knn("match a --radius 0").column("group", int) == [1, 2, 1, 4, 5, 6, 7, 8]


def test_errors_name_both_files(knn):
    write("a.csv", "size,x\nlarge,1\nsmall,2\n"), write("b.csv", "size,y\n10,1\n20,2\n")
    for command in "a.csv b.csv", "b.csv a.csv", "a.csv b.csv --on x", "a.csv b.csv --ignore size":
        error = knn.fails(1, f"match {command}")
        assert "a.csv" in error and "b.csv" in error


@pytest.mark.parametrize("on", ["age", "name,age"])
def test_each_case_gets_its_controls_in_turns(knn, conditions, on):
    first, second = people("a", 40, 2), people("b", 100, 3)
    apart, expected, used = (
        distances(first, second, on, conditions),
        {q: [] for q in range(40)},
        set(),
    )
    for turn in range(3):
        for query, row in zip(*np.unravel_index(apart.argsort(None, kind="stable"), apart.shape)):
            if len(expected[query]) == turn and row not in used and apart[query, row] <= 1.5:
                expected[query].append(f"b{row}"), used.add(row)
    result = knn(f"match a b --on {on} --one-to-one -k 3 --radius 1.5" + conditions)
    assert [(row["id"], row["match_id"], row["rank"]) for row in result.rows()] == [
        (f"a{query}", row, str(rank) if row else "")
        for query, rows in expected.items()
        for rank, row in enumerate(rows or [""], 1)
    ]


def test_k_lists_the_nearest_with_their_ranks(knn):
    write("a", "x\n0.9\n7.5\n"), write("b", "x\n0\n1\n3\n7\n")
    result = knn("match a b -k 2")
    assert result.column("match_x", int) == [1, 0, 7, 3]
    assert result.column("rank", int) == [1, 2, 1, 2]


def test_standardised_differences(knn):
    write("a", "age\n40\n50\n"), write("b", "age\n20\n30\n41\n53\n")
    spread = np.sqrt((np.var([40, 50], ddof=1) + np.var([20, 30, 41, 53], ddof=1)) / 2)
    assert (
        f"'age' {9 / spread:.3f} before and {-2 / spread:.3f} after"
        in knn("match a b --one-to-one").err
    )


def test_a_gap_is_not_the_median(knn):
    write("a", "amount,fee\n,1\n,3\n"), write("b", "amount,fee\n10,3\n50,1\n90,2\n50,2.9\n")
    assert knn("match a b --radius 0").column("distance") == ["", ""]
    result = knn("match a b")
    assert result.column("match_fee") == ["1", "3"]
    assert result.column("distance", float) == pytest.approx([2**0.5] * 2)


def test_a_constant_column_still_counts(knn):
    write("a", "name,total\nAcme,99999\nAcme,100\n"), write("b", "name,total\nAcme,100\nBolt,100\n")
    assert knn("match a b --radius 0").column("match_name") == ["", "Acme"]


def test_a_category_is_equal_or_not(knn):
    write("a", "age,status\n40,smoker\n")
    write("b", "age,status\n40,non-smoker\n54,smoker\n25,non-smoker\n60,smoker\n")
    assert knn("match a b").column("match_age") == ["54"]


@pytest.mark.parametrize("day", ["01/15/2024", "20240115", "15 Jan 2024"])
def test_dates_agree_in_any_spelling(knn, day):
    write("a", f"day,amount\n{day},12\n"), write("b", "day,amount\n2024-01-16,12\n2024-01-15,13\n")
    assert knn("match a b --on amount --same day").column("match_amount") == ["13"]
    assert knn("match b a --on amount --same day").column("match_amount") == ["", "12"]


@pytest.mark.parametrize(
    ("name", "cells", "groups"),
    [
        ("phone", ["(555) 010-2233", "555-010-2233", "555-010-2299"], [1, 1, 3]),
        ("acct", [f"123456789012345678{last}" for last in "1233"], [1, 2, 3, 3]),
        ("acct", ["5550010002", "5550001002"], [1, 2]),  # These have the conditions trigrams.
    ],
)
def test_numbers_that_name_things_are_compared_by_their_digits(knn, name, cells, groups):
    write("a", [[name, "amount"], *([cell, 5] for cell in cells)])
    assert knn("match a").column("group", int) == groups
