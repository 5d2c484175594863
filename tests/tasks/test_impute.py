import numpy as np
import pandas as pd
import pytest
from sklearn.impute import KNNImputer
from sklearn.preprocessing import StandardScaler

from knn_cli.learn.imputing import donors as imputation
from tests import oracle
from tests.conftest import write


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_equals_scikit_learns_imputer(knn, weights):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(600, 8)) * rng.uniform(1, 50, 8) + 1000
    numbers[np.arange(0, 600, 2), rng.integers(0, 8, 300)] = np.nan
    numbers[np.arange(0, 600, 5), rng.integers(0, 8, 120)] = np.nan
    pd.DataFrame(numbers).add_prefix("x").to_csv("t.csv", index=False)
    knn(f"impute t.csv --weights {weights} -o out.csv")
    scaler = StandardScaler().fit(numbers)
    expected = scaler.inverse_transform(
        KNNImputer(weights=weights).fit_transform(scaler.transform(numbers))
    )
    np.testing.assert_allclose(pd.read_csv("out.csv"), expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_mixed_columns_with_many_gaps_match_the_oracle(knn, seed):
    rng, k = np.random.default_rng(seed), [1, 3, 8, 40][seed]
    cells = np.column_stack(
        [rng.integers(0, 5, (120, 3)) + 0.5, rng.integers(0, 3, 120), rng.integers(0, 40, 120)]
    )
    cells[rng.random(cells.shape) < 0.4] = np.nan
    frame = pd.DataFrame(cells, columns=list("abcde")).assign(keep="x")
    frame.to_csv("t.csv", index=False)
    knn(f"impute t.csv -k {k} --scale none --categorical d,e --ignore keep -o out.csv")
    filled = pd.read_csv("out.csv").to_numpy()
    for row, column in np.argwhere(np.isnan(cells)):
        donors = cells[~np.isnan(cells[:, column])]
        squares = (donors - cells[row]) ** 2
        squares[:, 3:] = 2 * np.sign(squares[:, 3:])
        shared = (~np.isnan(squares)).sum(axis=1)
        fit = (shared >= (~np.isnan(cells[row])).sum() / 2) & (shared > 0)
        fit = fit if fit.sum() >= k else shared > 0
        if not fit.any():
            assert np.isnan(filled[row, column])
            continue
        distance, values = (
            np.sqrt(np.nansum(squares[fit], axis=1) * 5 / shared[fit]),
            donors[fit, column],
        )
        if column < 3:
            assert filled[row, column] == pytest.approx(
                oracle.regress(distance, values, min(k, fit.sum()))
            )
        else:
            shares = oracle.classify(distance, values.tolist(), min(k, fit.sum()))[1]
            assert shares[filled[row, column]] == pytest.approx(max(shares.values()))


def test_only_the_gap_changes(knn):
    before = 'a; b ;"c"\n01,50;  NA;"x;y"\n1,5;2,25;"x;y"\n90,0;7;z\n'
    assert knn("impute -k 1", write("t.csv", before)).out == before.replace("NA", "2,25")


def test_a_donor_that_shares_almost_nothing_is_passed_over(knn):
    write("t.csv", "a,b,c,d\n1,2,3,?\n1,?,?,999\n1.1,2.1,3.1,10\n")
    assert knn("impute t.csv -k 1 --scale none").column("d")[0] == "10"


def test_whole_numbers_stay_whole_and_keep_their_sign(knn):
    write("t.csv", "x,n,p\n1,1,10%\n1,2,20%\n1,,\n")
    assert knn("impute t.csv -k 2").out.endswith("1,2,15%\n")


def test_train_columns_and_indicator(knn):
    write("t.csv", "x,n,c\n1,10,red\n9,90,blue\n")
    result = knn(
        "impute --train t.csv -k 1 --columns C --indicator", write("q.csv", "c,x,n\n,8,\nred,2,7\n")
    )
    assert result.out == "c,x,n,c_imputed\nblue,8,,1\nred,2,7,0\n"


def test_coordinates_are_filled_like_any_numbers(knn):
    write("t.csv", "lat,lon,kind\n1,1,p\n1,,p\n50,50,q\n50,49,\n")
    assert knn("impute t.csv -k 1").out == "lat,lon,kind\n1,1,p\n1,1,p\n50,50,q\n50,49,q\n"


def test_a_headerless_file_stays_so(knn):
    assert knn("impute -k 1", write("t.csv", "1,5\n2,\n9,7\n")).out == "1,5\n2,5\n9,7\n"


def test_cells_with_no_donor(knn):
    write("t.csv", "x,none,n,note\n1,,5,a\n2,,6,a\n,,,b\n")
    result = knn("impute t.csv -k 1 --ignore note")
    assert result.out.endswith(",,,b\n")
    assert "Left 2 cells missing" in result.err and "'none' missing" in result.err
    assert "no row has a value" in knn.fails(1, "impute t.csv -k 1 --columns none")


def test_a_file_gets_the_indicators_of_its_training_file(knn):
    write("gaps.csv", "a,b\n1,1\n2,\n3,3\n"), write("full.csv", "a,b\n1,1\n")
    assert knn("impute full.csv --train gaps.csv -k 1 --indicator").out == "a,b,b_imputed\n1,1,0\n"


def test_codes_are_filled_with_codes(knn):
    write("t.csv", "x,zip,c\n1,01001,NA\n2,90210,NA\n3,01001,EU\n2,,\n")
    assert knn("impute t.csv -k 3").out.endswith("3,01001,EU\n2,01001,NA\n")


@pytest.mark.parametrize(("weights", "filled"), [("a=100", "10"), ("b=100", "20")])
def test_feature_weights_choose_the_donor(knn, weights, filled):
    write("t.csv", "a,b,y\n0,9,10\n9,0,20\n1,1,\n")
    assert knn("impute t.csv -k 1 --feature-weights", weights).rows()[2]["y"] == filled


@pytest.mark.parametrize("flags", ["", "-k 2 --weights distance", "--weights kernel --scale rank"])
def test_one_search_for_all_columns_changes_no_byte(knn, monkeypatch, flags):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 3, (200, 12)) + 0.5).add_prefix("x")
    frame = frame.mask(rng.random(frame.shape) < [0.85, *[0.35] * 11])
    pd.concat([frame, frame[:30]]).to_csv("t.csv", index=False)
    command = f"impute t.csv --categorical x1:x4 {flags}"
    # A search for gaps has three arguments. One that measures the error has more.
    searched, own_search = [], imputation.Imputer.from_own_search
    monkeypatch.setattr(
        imputation.Imputer,
        "from_own_search",
        lambda *given: searched.append(len(given[2]) * (len(given) == 3)) or own_search(*given),
    )
    found = knn(command).data
    assert sum(searched) < frame.isna().to_numpy().sum() / 2
    monkeypatch.setattr(imputation, "MIN_GAPS_PER_ROW", 99)
    assert found == knn(command).data
