"""`match` where text is compared, and a score decides."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import match_sets
from tests.conftest import write


def people(n_rows, seed=0):
    rng = np.random.default_rng(seed)

    def words(n_distinct):
        letters = [
            rng.choice(list("abdeiklmnorstu"), rng.integers(5, 9)) for _ in range(n_distinct)
        ]
        return pd.Series(rng.choice(list(map("".join, letters)), n_rows))

    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(n_rows)],
            "name": words(40) + " " + words(150),
            "address": pd.Series(rng.integers(1, 99, n_rows)).astype(str) + " " + words(80) + " St",
            "phone": rng.integers(2 * 10**9, 10**10, n_rows).astype(str),
            "site": rng.choice(["north", "south"], n_rows),
        }
    )


def retyped(frame):
    """The same people, with a letter lost, the phone in another style, and some gaps."""
    phones = frame["phone"].str.replace(r"(...)(...)", r"(\1) \2-", n=1, regex=True)
    names = frame["name"].str.slice_replace(3, 4).str.upper()
    return frame.assign(name=names, phone=phones.where(np.arange(len(frame)) % 4 > 0))


@pytest.fixture
def two_files(folder):
    """The people p0 to p99 have a partner in b, and p200 to p299 have none."""
    everyone = people(300)
    # The strangers keep their phones, since some share a surname and a street with someone in b.
    pd.concat([retyped(everyone[:100]), everyone[200:]]).to_csv("a", index=False)
    everyone[:200].to_csv("b", index=False)


@pytest.fixture
def one_file(folder):
    everyone = people(200)
    pd.concat([everyone, retyped(everyone[:60]), everyone[:10]]).to_csv("a", index=False)


@pytest.mark.parametrize("flags", ["", "--one-to-one", "--same site", "--algorithm brute"])
def test_rows_without_a_partner_stay_unmatched(knn, two_files, flags):
    result = knn(f"match a b {flags}")
    assert result.column("match_id") == [f"p{n}" for n in range(100)] + [""] * 100
    assert all(0.5 <= float(score) <= 1 for score in result.column("score")[:100])
    assert "Matched 100 of 200 rows" in result.err and "'phone' by digits" in result.err


def test_threshold_and_k_show_the_same_scores(knn, two_files):
    best, listed = knn("match a b --threshold 0").rows(), knn("match a b -k 3").rows()
    assert all(row["match_id"] for row in best)
    assert [row.pop("rank") for row in listed] == ["1", "2", "3"] * 200
    assert listed[::3] == best
    scores = np.array([float(row["score"]) for row in listed]).reshape(-1, 3)
    assert (np.diff(scores) <= 0).all()
    cut = np.sort(scores[:, 0])[150]
    assert [bool(cell) for cell in knn(f"match a b --threshold {cut}").column("score")] == list(
        scores[:, 0] >= cut
    )


def test_one_to_one_uses_no_row_twice(knn, two_files):
    for k in 1, 2:
        used = knn(f"match a b --one-to-one --threshold 0 -k {k}").column("match_id")
        assert sorted(filter(None, used)) == sorted(f"p{n}" for n in range(200))


def test_copies_share_a_partner_unless_it_is_one_to_one(knn):
    write("a", "name\n" + "Acme Ltd\n" * 8)
    write("b", "id,name\n" + "".join(f"b{n},ACME Ltd.\n" for n in range(7)) + "c,Bolt Inc\n")
    assert knn("match a b").column("match_id") == ["b0"] * 8
    assert knn("match a b --one-to-one").column("match_id") == [f"b{n}" for n in range(7)] + [""]


def test_order_and_threads_do_not_matter(knn, two_files):
    expected = knn("match a b --threshold 0").rows()
    for name in "ab":
        pd.read_csv(name, dtype=str)[::-1].to_csv(name, index=False)
    assert knn("match a b --threshold 0 --jobs 1").rows()[::-1] == expected


@pytest.mark.parametrize("flags", ["", "--same site"])
@pytest.mark.parametrize("step", [1, -1])
def test_duplicates_are_grouped(knn, one_file, flags, step):
    pd.read_csv("a", dtype=str)[::step].to_csv("a", index=False)
    result = knn(f"match a --ignore id {flags}")
    assert match_sets.group_f1(result.column("id"), result.column("group")) == 1
    assert "130 of 270 rows are in 60 groups" in result.err


def test_a_threshold_of_1_leaves_only_copies(knn, one_file):
    assert "20 of 270 rows are in 10 groups" in knn("match a --ignore id --threshold 1").err


@pytest.mark.parametrize("on", ["name,address,phone", "address"])
def test_a_file_without_duplicates_is_left_alone(knn, on):
    people(400).drop_duplicates("address").to_csv("a", index=False)
    assert set(knn(f"match a --on {on}").column("group_size")) == {"1"}


def test_merge_takes_the_commonest_filled_cell(knn):
    write("a", "name,city,zip\nAnn Lee,,02134\nBo Ray,NA,\nann lee,Rome,\nann lee,Oslo,n/a\n")
    merged = knn("match a --on name --merge")
    assert merged.out == "name,city,zip,group_size\nann lee,Rome,02134,3\nBo Ray,NA,,1\n"
    assert knn("match a --on name --merge --keep city").out == "city,group_size\nRome,3\nNA,1\n"


def test_a_mark_between_digits_counts(knn):
    write("a", "product\nCola 1.5 L\nPipe 1/2 in\n")
    write("b", "product\nCola 15 L\nCola 1.5 L\nPipe 12 in\nPipe 1/2 in\n")
    for flags in "", "--radius 0":
        assert knn(f"match a b {flags}").column("match_product") == ["Cola 1.5 L", "Pipe 1/2 in"]
    assert knn("match b").column("group_size") == ["1"] * 4


@pytest.mark.parametrize(
    ("birthday", "partner"), [("", "1"), ("19730621", "3"), ("06/21/1973", "3")]
)
@pytest.mark.parametrize("flags", ["--threshold 0", "--radius 1"])
def test_birthdays(knn, birthday, partner, flags):
    write("a", f"name,dob\nAda {'M' if birthday else 'Moss'},{birthday}\n")
    write("b", "n,name,dob\n1,Ada Moss,1931-05-14\n2,Cy Dunn,1980-11-30\n3,Ada Marsh,1973-06-21\n")
    assert knn(f"match a b {flags}").column("match_n") == [partner]


def test_rows_with_nothing_to_compare(knn):
    write("a", "n,name,site\n1,,x\n2,...,x\n3,Ann Lee,\n4,Ann Lee,\n5,qqq,x\n")
    assert knn("match a --on name --same site").column("group_size") == ["1"] * 5
    write("b", "name\nBo Ray\n")
    for flags in "", "-k 2", "--one-to-one":
        assert knn(f"match a b --threshold 0 {flags}").column("score") == [""] * 5


def test_the_summary_shows_pairs_near_the_cut(knn):
    write("a", "name,phone\nAnn Lee,9175559999\n")
    write("b", "name,phone\nAnn Lee,5551230001\nBob Ray,5559870002\nDi Fox,9175550004\n")
    pair = "'Ann Lee, 9175559999' and 'Ann Lee, 5551230001'"
    for threshold, label in (0.01, "Barely matched"), (0.99, "Nearly matched"):
        last = knn(f"match a b --threshold {threshold}").err.splitlines()[-1]
        assert label in last and pair in last


def test_another_commands_config_changes_nothing(knn, two_files):
    write("c.yaml", "k: 7\nthreshold: 2.5\n")
    assert knn("match a b -c c.yaml").out == knn("match a b").out


@pytest.mark.parametrize(
    "flags", ["b --merge", "-k 2", "b --radius 1 --threshold 0.5", "b --on phone --threshold 0.5"]
)
def test_flags_that_can_have_no_effect(knn, two_files, flags):
    assert "can have no effect" in knn.fails(2, f"match a {flags}")


@pytest.mark.parametrize(("name", "splink"), [("febrl4-half", 0.999), ("historical-link", 0.935)])
def test_linking_real_people(knn, real, name, splink):
    folder = real / "matching" / name
    rows = knn("match --keep id --show id", folder / "left.csv", folder / "right.csv").rows()
    found = {(row["id"], row["match_id"]) for row in rows if row["match_id"]}
    truth = set(pd.read_csv(folder / "truth.csv", dtype=str).itertuples(index=False))
    assert 2 * len(found & truth) / (len(found) + len(truth)) >= splink


def test_relatives_at_one_address_are_not_one_person(knn):
    everyone = people(200).assign(dob=pd.date_range("1950-01-01", periods=200, freq="97D"))
    surnames = everyone["name"].str.split().str[1]
    spouses = everyone.assign(name=people(200, 1)["name"].str.split().str[0] + " " + surnames)
    spouses = spouses.assign(phone=people(200, 1)["phone"], dob=everyone["dob"].to_numpy()[::-1])
    pd.concat([retyped(everyone[:100]), spouses[100:]]).to_csv("a", index=False)
    everyone.to_csv("b", index=False)
    assert knn("match a b").column("match_id") == [f"p{n}" for n in range(100)] + [""] * 100


def test_one_file_needs_no_order_of_day_and_month(knn):
    write("a", "name,dob\nAda Moss,03/04/1980\nada moss,03/04/1980\nBo Ray,01/02/1990\n")
    assert knn("match a").column("group") == ["1", "1", "3"]
    write("b", "name,dob\nAda Moss,1980-04-03\n")
    assert "ambiguous" in knn.fails(1, "match b a")


def test_same_takes_a_phone_in_any_style(knn):
    write("a", "name,phone\nAda Moss,(973) 673-5312\n")
    write("b", "n,name,phone\n1,Ada Moss,9736735313\n2,Ada Moss,9736735312\n")
    assert knn("match a b --same phone").column("match_n") == ["2"]


def test_a_files_own_score_column_is_kept(knn):
    write("a", "name,score\nAda Moss,7\n"), write("b", "name\nAda Moss\n")
    (row,) = knn("match a b").rows()
    assert row["score"] == "7" and float(row["knn_score"]) > 0.5
