"""Labelled sets for `knn match`: the public ones, and variants of them that are harder to fit.

In each frame the column `id` names the thing that a row stands for, so equal ids should match.
"""

import numpy as np
import pandas as pd

from benchmarks.data import SEED, real

TWO_FILES = (
    "abt-buy",
    "abt-buy-half",
    "amazon-google",
    "dblp-acm-half",
    "febrl4-half",
    "historical-link",
)
ONE_FILE = ("fake-1000", "febrl3", "historical-10k", "cora", "patstat", "cddb")


def read(name):
    return pd.read_csv(real(name), dtype=str, na_filter=False)


def two_files(name):
    left, right, truth = (read(f"matching/{name}/{n}.csv") for n in ("left", "right", "truth"))
    partner = left["id"].map(dict(zip(truth["left_id"], "r" + truth["right_id"])))
    return left.assign(id=partner.fillna("l" + left["id"])), right.assign(id="r" + right["id"])


def one_file(name):
    frame, truth = (read(f"matching/{name}/{n}.csv") for n in ("one", "truth"))
    return frame.assign(id="e" + frame["id"].map(dict(zip(truth["id"], truth["entity"]))))


def mistyped(name, rng):
    place = rng.integers(len(name))
    return [
        name[:place] + name[place + 1 :],
        name[:place] + chr(97 + rng.integers(26)) + name[place + 1 :],
        name[: max(len(name) * 3 // 4, 5)],
        " ".join(name.split()[:-1]) or name,
    ][rng.integers(4)]


def numbered(frame):
    return frame.assign(id=[f"e{number}" for number in range(len(frame))])


def contacts(n_people, rng):
    """Return people drawn from FEBRL's names and streets, and the same people typed again."""
    words = one_file("febrl3")

    def drawn(name, n_distinct):
        common = words[name][words[name] != ""].value_counts().index[:n_distinct]
        return pd.Series(rng.choice(common, n_people))

    people = pd.DataFrame(
        {
            "id": [f"e{number}" for number in range(n_people)],
            "name": drawn("given_name", 80) + " " + drawn("surname", 200),
            "address": drawn("street_number", 90) + " " + drawn("address_1", 120),
            "town": drawn("suburb", 40),
            "phone": rng.integers(2 * 10**9, 10**10, n_people).astype(str),
            "dob": (
                np.datetime64("1940")
                + rng.integers(22_000, size=n_people, dtype=int).astype("m8[D]")
            ).astype(str),
        }
    )
    # Every fourth person lives with the one before, and has that one's surname.
    before, is_relative = people.shift(), np.arange(n_people) % 4 == 1
    name = people["name"].str.split(n=1).str[0] + " " + before["name"].str.split(n=1).str[1]
    people["name"] = people["name"].mask(is_relative, name)
    for name, chance in ("address", 1), ("town", 1), ("phone", 0.4):
        is_shared = is_relative & (rng.random(n_people) < chance)
        people[name] = people[name].mask(is_shared, before[name])
    people = people.sample(frac=1, random_state=SEED)
    again = people.copy()
    for name in "name", "address":
        again[name] = [mistyped(cell, rng) if rng.random() < 0.4 else cell for cell in again[name]]
    for name in "address", "phone":  # Some people have moved, or have a new phone.
        again[name] = again[name].mask(rng.random(n_people) < 0.05, rng.permutation(again[name]))
    for name in "town", "phone", "dob":
        again[name] = again[name].mask(rng.random(n_people) < 0.2, "")
    return people, again


def variants():
    """Yield (name, frames) for every set. A name begins with the public set that it comes from."""
    rng, whole = np.random.default_rng(SEED), {}
    for name in TWO_FILES:
        left, right = two_files(name)
        whole[name] = both = pd.concat([left, right], ignore_index=True)
        yield name, (left, right)
        if name in ("abt-buy", "amazon-google", "dblp-acm-half"):
            title = list(left.columns[:2])
            yield f"{name}: titles", (left[title], right[title])
            yield f"{name}: titles in one file", (both[title],)
        if name in ("abt-buy", "amazon-google", "dblp-acm-half", "febrl4-half"):
            yield f"{name}: in one file", (both,)
        if name in ("abt-buy", "dblp-acm-half", "febrl4-half"):
            yield f"{name}: no duplicates", (right,)
            yield (
                f"{name}: no duplicates, fewer columns",
                (right.iloc[:, : 4 if "febrl" in name else 2],),
            )
        if name in ("febrl4-half", "historical-link"):
            for columns in left.columns[:3], left.columns[:4]:
                yield f"{name}: {len(columns) - 1} columns", (left[columns], right[columns])
    for name in ONE_FILE:
        frame = one_file(name)
        yield name, (frame,)
        if name == "cddb":  # Few of its rows have a duplicate, so most of the others are left out.
            frame = frame[frame["id"].duplicated(keep=False) | (rng.random(len(frame)) < 0.2)]
        whole[name], is_first = frame, ~frame["id"].duplicated()
        is_drawn = rng.random(len(frame)) < 0.1 * is_first.mean()
        yield f"{name}: no duplicates", (frame[is_first],)
        yield f"{name}: few duplicates", (frame[is_first | is_drawn],)
        if name in ("fake-1000", "historical-10k", "cddb"):
            yield f"{name}: 3 columns", (frame.iloc[:, :4],)
        if name != "historical-10k":
            is_second = is_first & (rng.random(len(frame)) < 0.7)
            yield (
                f"{name}: in two files",
                (frame[~is_second & ~frame.duplicated()], frame[is_second]),
            )

    for n_people, n_columns in (300, 5), (1000, 3), (1500, 5), (2000, 4):
        people, again = (each.iloc[:, : n_columns + 1] for each in contacts(n_people, rng))
        third, name = n_people // 3, f"contacts: {n_people} by {n_columns}"
        yield name, (again[third:], people[: 2 * third])
        yield f"{name} in one file", (pd.concat([people, again[:third]]),)
        # In order of address, so that a small sample of this set has relatives in it.
        whole[name] = pd.concat([people, again[:third]]).sort_values("address")[:60]

    firms = read("matching/firms-right.csv.gz")[["name"]].drop_duplicates()
    firms = numbered(firms.sample(9000, random_state=SEED))
    typed = firms[3000:].assign(name=[mistyped(name, rng) for name in firms["name"][3000:]])
    yield "firms: half", (typed, firms[:6000])
    yield "firms: no duplicates", (firms[:4000],)
    yield "firms: few duplicates", (pd.concat([firms[:3500], typed[:500]]),)
    houses = read("melbourne.csv")[["Address", "Suburb"]].drop_duplicates()[:4000]
    yield "melbourne: no duplicates", (numbered(houses),)
    passengers = pd.read_csv("sample_data/titanic.csv", dtype=str, na_filter=False)
    yield "titanic: no duplicates", (numbered(passengers[["name", "sex", "age", "home.dest"]]),)

    for name, frame in whole.items():
        for size in 4, 8, 20, 60, 150:
            ids = frame["id"].unique()
            small = frame[frame["id"].isin(rng.choice(ids, min(size, len(ids)), replace=False))]
            small = small.sample(frac=1, random_state=SEED).groupby("id").head(3)
            yield f"{name}: small, {size} in one file", (small,)
            is_second = ~small["id"].duplicated() & (np.arange(len(small)) % 4 != 3)
            if not is_second.all():
                yield f"{name}: small, {size}", (small[~is_second], small[is_second])


def link_f1(left_ids, right_ids, matched_ids):
    """`matched_ids` has the id of each left row's match, or None."""
    n_right = sum(own == matched for own, matched in zip(left_ids, matched_ids))
    n_matched = sum(matched is not None for matched in matched_ids)
    return (2 * n_right + 1e-9) / (n_matched + pd.Index(left_ids).isin(right_ids).sum() + 1e-9)


def group_f1(ids, groups):
    """The F1 score over all pairs of rows."""
    frame = pd.DataFrame({"id": list(ids), "group": list(groups)})

    def n_pairs(*columns):
        sizes = frame.value_counts(list(columns))
        return (sizes * (sizes - 1) // 2).sum()

    return (2 * n_pairs("id", "group") + 1e-9) / (n_pairs("id") + n_pairs("group") + 1e-9)
