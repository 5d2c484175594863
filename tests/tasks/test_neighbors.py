import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_distances
from sklearn.neighbors import BallTree

from tests import oracle
from tests.conftest import write, write_table

ITEMS = "code,x,price\nA,1,1.50\nB,3,2.00\nC,1,9\nD,5,=A1\nE,1,NA\n"
COMMAND = "neighbors --train t.csv --features x --scale none"


def test_exactly_k_rows_with_equal_distances_in_row_order(knn):
    write("t.csv", ITEMS)
    assert knn(COMMAND, "--row", "x=2", "-k", 3, "--show", "price,code").out.splitlines() == [
        "query,rank,neighbor,distance,price,code",
        "1,1,1,1,1.50,A",
        "1,2,2,1,2.00,B",
        "1,3,3,1,9,C",
    ]


def test_each_training_row_against_the_others(knn):
    write("t.csv", ITEMS)
    result = knn(COMMAND, "--id", "code", "-k", 1)
    assert list(zip(result.column("query"), result.column("neighbor"))) == list(
        zip("ABCDE", "CAABA")
    )
    assert "k is 5, but there are only 4" in knn.fails(1, COMMAND)


def test_a_radius_lists_duplicates_and_counts_the_lonely(knn):
    write("t.csv", ITEMS)
    result = knn(COMMAND, "--id", "code", "--radius", 0)
    assert ["".join(pair) for pair in zip(result.column("query"), result.column("neighbor"))] == [
        "AC",
        "AE",
        "CA",
        "CE",
        "EA",
        "EC",
    ]
    assert "2 rows had no neighbour within 0" in result.err
    result = knn(COMMAND, "--row", "x=99", "--radius", 1)
    assert result.out == "query,rank,neighbor,distance\n" and "1 row had no neighbour" in result.err


def test_a_model_shows_what_it_stores_and_keeps_row_numbers(knn):
    write("t.csv", "x,note,y\n1,p,\n2,q,a\n9,r,b\n")
    knn("fit t.csv -t y --ignore note -k 1 -o m")
    result = knn("neighbors -m m --row x=0 -k 2 --show y")
    assert (result.column("neighbor"), result.column("y")) == (["2", "3"], ["a", "b"])
    assert "--train can show" in knn.fails(1, "neighbors -m m --show note")


def test_haversine_equals_scikit_learns_ball_tree(knn):
    places = np.random.default_rng(0).uniform([-90, -180], [90, 180], (3000, 2))
    write("t.csv", [("lng", "lat"), *places[:, ::-1].tolist()])
    result = knn("neighbors --train t.csv -k 3")
    angles, rows = BallTree(np.radians(places), metric="haversine").query(np.radians(places), 4)
    assert result.column("neighbor", int) == (rows[:, 1:].ravel() + 1).tolist()
    assert result.column("distance", float) == pytest.approx(
        angles[:, 1:].ravel() * 6371.0088, rel=1e-9
    )


def messages(n_rows, seed):
    rng = np.random.default_rng(seed)
    words = np.array(
        [f"{stem}{n}" for n in range(150) for stem in ("Wörd", "w_")] + ["a", "don't", "!"]
    )
    chances = 1 / (1 + np.arange(len(words)))
    return [
        " ".join(rng.choice(words, rng.integers(1, 12), p=chances / chances.sum()))
        for _ in range(n_rows)
    ]


def test_text_equals_tfidf_under_cosine(knn):
    train, queries = messages(900, 0), messages(120, 1)
    queries[:20] = [text.upper() + " unknown" for text in train[:20]]
    labels = ["ham", "spam", "ham"] * 300
    nothing = np.empty((900, 0))
    write_table("t.csv", nothing, body=train, y=labels), write_table("q.csv", nothing, body=queries)
    words = TfidfVectorizer().fit(train)
    known = words.transform(queries).getnnz(axis=1) > 0
    expected = cosine_distances(words.transform(queries), words.transform(train)).round(14)
    found = np.reshape(
        knn("neighbors q.csv --train t.csv --text body -k 4").column("distance", float), (-1, 4)
    )
    np.testing.assert_allclose(found, np.sort(expected, axis=1)[known, :4], atol=1e-12)
    assert not found[:20, 0].any()
    shares = knn("predict q.csv --train t.csv -t y --text body --proba").column("proba_spam")
    assert [share != "" for share in shares] == known.tolist()
    assert [float(share) for share in shares if share] == pytest.approx(
        [oracle.classify(row, labels, 5)[1].get("spam", 0) for row in expected[known]]
    )


def test_a_message_with_no_known_word(knn):
    pd.DataFrame({"body": ["win cash", "see you", "you too"], "y": ["spam", "ham", "ham"]}).to_csv(
        "t.csv", index=False
    )
    write("q.csv", "n,body\n1,zzz qqq\n2,\n")
    result = knn("predict q.csv --train t.csv -t y --text body -k 1")
    assert result.column("prediction") == ["", ""]
    assert (
        "do not help to find neighbours: q.csv (1 in body)" in result.err
        and "2 rows with no usable feature" in result.err
    )
    assert "brute and auto" in knn.fails(
        2, "predict q.csv --train t.csv -t y --text body -k 1 --algorithm kd_tree"
    )


@pytest.mark.parametrize("command", ["neighbors", "predict --explain"])
@pytest.mark.parametrize("flags", ["", "--features sqft", "--ignore Id"])
def test_row_numbers_never_pass_for_ids(knn, command, flags):
    write("t.csv", "Id,sqft,y\n3,1000,a\n1,2000,b\n2,3000,c\n"), write("q.csv", "Id,sqft\n7,1010\n")
    (row,) = knn(f"{command} q.csv --train t.csv -t y -k 1 {flags}").rows()
    assert (row["query"], row["neighbor"]) == ("7", "3")
    assert "--id" in knn(f"fit t.csv -t y -k 1 -o m {flags}").err
    (row,) = knn(f"{command} q.csv -m m").rows()
    assert (row["query"], row["neighbor_row"], "neighbor" in row) == ("7", "1", False)


def test_an_unnamed_counter_serves_as_the_id(knn):
    write("t.csv", [("n", "x"), *((40 - n, n / 8) for n in range(40))])
    (row,) = knn("neighbors --train t.csv -k 1 --row n=77,x=0").rows()
    assert (row["query"], row["neighbor"]) == ("77", "40")
