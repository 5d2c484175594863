"""Each metric on columns as users have them."""

import numpy as np
import pytest

from tests.conftest import write


def distances(knn, train, row, *flags):
    k = train.count("\n") - 1
    result = knn(f"neighbors --train {write('t.csv', train)} -k {k} --row", row, *flags)
    return [
        d for _, d in sorted(zip(result.column("neighbor", int), result.column("distance", float)))
    ]


@pytest.mark.parametrize("train", ["lat,lon\n50.85,4.35\n", "Longitude,Latitude\n4.35,50.85\n"])
def test_haversine_finds_its_columns_by_name(knn, train):
    row = "lat=48.86,lon=2.35" if "lon\n" in train else "latitude=48.86,longitude=2.35"
    assert distances(knn, train, row) == pytest.approx([264], abs=0.5)
    assert distances(knn, train, row, "--scale", "none") == distances(knn, train, row)


def test_haversine_wraps_round_the_globe(knn):
    train = "n,e\n0,180\n90,10\n"
    flags = "--lat", "n", "--lon", "e"
    assert distances(knn, train, "n=0,e=-180", *flags)[0] == 0
    assert distances(knn, train, "n=90,e=-77", *flags)[1] == 0


def test_haversine_refusals(knn):
    write("t.csv", "lat,lon,y\n120,4,a\n")
    assert "line 2, column 'lat': '120' is not a latitude" in knn.fails(
        1, "fit t.csv -t y -k 1 -o m"
    )
    assert "--lat" in knn.fails(1, "fit iris.csv -t species --metric haversine -o m")


def test_a_row_without_coordinates_gets_no_prediction(knn):
    write("t.csv", "lat,lon,kind,y\n1,1,p,a\n,50,p,c\n50,50,q,b\n")
    result = knn("predict --train t.csv -t y -k 1", write("q.csv", "lat,lon\n49,50\n49,\n"))
    assert result.column("prediction") == ["b", ""]
    assert (
        "'kind' (not a coordinate)" in result.err
        and "no coordinates were left out: 1 row" in result.err
    )


def test_a_singular_covariance_does_not_hide_a_row(knn):
    train = "a,b\n1,2\n2,4\n3,6\n4,8\n"
    on_line = distances(knn, train, "a=2.5,b=5", "--metric", "mahalanobis")
    off_line = distances(knn, train, "a=2,b=5", "--metric", "mahalanobis")
    assert max(on_line) < 2 and 20 < min(off_line) < np.inf


def test_jaccard(knn):
    train = "a,b,c\n1,yes,TRUE\n0,no,FALSE\n1,no,FALSE\n"
    flags = "--metric", "jaccard"
    assert distances(knn, train, "a=1,b=Yes,c=false", *flags) == pytest.approx([1 / 3, 1, 1 / 2])
    assert distances(knn, train, "a=0,b=no,c=false", *flags) == [1, 0, 1]
    write("t.csv", "a,b\n0,1\n1,1\n7,0\n")
    assert "line 4, column 'a': '7'" in knn.fails(1, "neighbors --train t.csv -k 1", *flags)


@pytest.mark.parametrize(
    ("train", "row"), [("s\nGATT\nGACC\n", "s=GATC"), ("s\n0011\n0000\n", "s=0010")]
)
def test_hamming_compares_strings_by_position(knn, train, row):
    assert distances(knn, train, row, "--metric", "hamming") == [0.25, 0.25]
    assert "4 characters" in knn.fails(
        1, "neighbors --train t.csv -k 1 --metric hamming --row s=01"
    )


def test_gower(knn):
    found = distances(knn, "a,c\n0,red\n10,blue\n", "a=2,c=red", "--metric", "gower")
    assert found == pytest.approx([0.1, 0.9])


def test_cosine_and_zero_rows(knn):
    train = "a,b\n0,0\n3,0\n-1,0\n"
    assert distances(knn, train, "a=7,b=0", "--metric", "cosine") == [1, 0, 2]
    assert distances(knn, train, "a=0,b=0", "--metric", "cosine") == [0, 1, 1]


@pytest.mark.parametrize(
    ("scale", "spread"),
    [
        ("none", 1),
        ("minmax", 10),
        ("standard", np.std([0, 1, 2, 4, 10])),
        ("robust", 3),
        ("rank", 5 / 12**0.5),
    ],
)
def test_scalings(knn, scale, spread):
    found = distances(knn, "a\n0\n1\n2\n4\n10\n", "a=0", "--scale", scale)
    assert found[1] == pytest.approx(1 / spread)


def test_robust_falls_back_on_the_deviation(knn):
    found = distances(knn, "a\n0\n0\n0\n0\n5\n", "a=0", "--scale", "robust")
    assert found[-1] == pytest.approx(5 / 2)


def test_given_feature_weights(knn):
    flags = "--scale", "none", "--feature-weights", "A=3,c=2"
    assert distances(knn, "a,b,c\n1,1,p\n", "a=0,b=0,c=p", *flags) == pytest.approx([10**0.5])
    assert distances(knn, "a,b,c\n0,0,p\n0,0,q\n", "a=0,b=0,c=q", *flags) == pytest.approx(
        [8**0.5, 0]
    )


def test_weights_are_learned_from_wildly_scaled_numbers(knn):
    write("t.csv", "a,b,y\n1e140,0,p\n1e-140,1,q\n-1e140,1,q\n0,0,p\n1e-300,1,q\n")
    report = knn("fit t.csv -t y -k 1 --scale robust --feature-weights learn -o m --json").json
    assert max(report["feature_weights"].values()) == 1


def test_numbers_too_large_to_measure_are_refused(knn):
    write("t.csv", "a,y\n1,p\n1e308,q\n")
    assert "line 3, column 'a'" in knn.fails(1, "fit t.csv -t y -k 1 -o m")
