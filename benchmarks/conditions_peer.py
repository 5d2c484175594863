"""The scripts that a capable user would write for the jobs in `conditions.py`."""

import re
import sys

import numpy as np
import pandas as pd

K = 5


def ball_tree(train_path, queries_path, n_features, flags):
    """List the rows within the distance, filter them, and average the k nearest by the features."""
    from sklearn.neighbors import BallTree

    features, is_dated = [f"x{n}" for n in range(int(n_features))], "--before" in flags
    needed = [*features, "price", "lat", "lon", *["kind", "sold"] * is_dated]
    train, queries = pd.read_csv(train_path, usecols=needed), pd.read_csv(queries_path)
    spread = train[features].std(ddof=0)
    rows, asked = ((frame[features] / spread).to_numpy() for frame in (train, queries))
    tree = BallTree(np.radians(train[["lat", "lon"]]), metric="haversine")
    radius = float(re.search(r"([\d.]+)km", flags)[1]) / 6371.0088
    lists = tree.query_radius(np.radians(queries[["lat", "lon"]]), radius)
    if is_dated:
        kinds = [
            frame.kind.astype(pd.CategoricalDtype(train.kind.unique())).cat.codes.to_numpy()
            for frame in (train, queries)
        ]
        times = [pd.to_datetime(frame.sold).to_numpy() for frame in (train, queries)]
    prices, predictions = train.price.to_numpy(), np.full(len(queries), np.nan)
    for query, near in enumerate(lists):
        if is_dated:
            age = times[1][query] - times[0][near]
            is_recent = (age > np.timedelta64(0, "s")) & (age <= np.timedelta64(180, "D"))
            near = near[(kinds[0][near] == kinds[1][query]) & is_recent]
        if len(near):
            squares = np.square(rows[near] - asked[query]).sum(axis=1)
            predictions[query] = prices[near[squares.argsort()[:K]]].mean()
    return queries.assign(prediction=predictions)


def merge_asof(train_path, queries_path):
    train = pd.read_csv(train_path, usecols=["sold", "kind", "price"], parse_dates=["sold"])
    queries = pd.read_csv(queries_path, parse_dates=["sold"]).sort_values("sold")
    merged = pd.merge_asof(
        queries,
        train.sort_values("sold").rename(columns={"price": "match_price"}),
        on="sold",
        by="kind",
        tolerance=pd.Timedelta("10min"),
        allow_exact_matches=False,
    )
    return merged.set_index(queries.index).sort_index()


if __name__ == "__main__":
    train_path, queries_path, output, script, *more = sys.argv[1:]
    globals()[script](train_path, queries_path, *more).to_csv(output, index=False)
