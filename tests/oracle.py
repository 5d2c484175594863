"""k-NN the slow, obvious way: every distance, straight from its definition, and plain loops."""

import math
from collections import Counter, defaultdict

import numpy as np

TOLERANCE = 1e-9


def one_hot(codes, sizes):
    """One 0/1 column a value. An unseen value (−1) has none."""
    parts = [codes[:, [c]] == np.arange(size) for c, size in enumerate(sizes)]
    return np.hstack([np.empty((len(codes), 0)), *parts])


def distances(metric, train, query, *, scale=1.0, p=2.0, codes=None, sizes=(), weights=None):
    """From one query to every training row. `codes` is (training codes, the query's codes)."""
    train_codes, query_codes = codes or (np.empty((len(train), 0)), np.empty(0))
    n_numbers = train.shape[1]
    weights = np.ones(n_numbers + len(sizes)) if weights is None else weights
    spread = np.repeat(weights[n_numbers:], sizes)
    hot = one_hot(train_codes, sizes) * spread
    query_hot = one_hot(query_codes[None], sizes)[0] * spread
    factors = scale * weights[:n_numbers]
    gaps = np.abs(np.hstack([(train - query) * factors, hot - query_hot]))
    mismatches = (train_codes != query_codes) * weights[n_numbers:]
    if metric == "euclidean":
        return np.sqrt((gaps**2).sum(axis=1))
    if metric == "manhattan":
        return gaps.sum(axis=1)
    if metric == "chebyshev" or (metric == "minkowski" and p == math.inf):
        return gaps.max(axis=1)
    if metric == "minkowski":
        largest = gaps.max(axis=1, keepdims=True)
        return largest[:, 0] * ((gaps / np.where(largest, largest, 1)) ** p).sum(axis=1) ** (1 / p)
    if metric == "gower":
        return (gaps[:, :n_numbers].sum(axis=1) + mismatches.sum(axis=1)) / weights.sum()
    if metric == "hamming":
        differing = ((train != query) * weights[:n_numbers]).sum(axis=1)
        return (differing + mismatches.sum(axis=1)) / weights.sum()
    if metric == "haversine":
        return np.array([_haversine(row, query) for row in train])
    rows = np.hstack([train * factors, hot])
    mine = np.hstack([query * factors, query_hot])
    if metric == "cosine":
        return _cosine(rows, mine)
    if metric == "jaccard":
        either, both = ((rows > 0) | (mine > 0)).sum(axis=1), ((rows > 0) & (mine > 0)).sum(axis=1)
        return (either - both) / np.maximum(either, 1)
    assert metric == "mahalanobis", f"the oracle does not know {metric}"
    return _mahalanobis(np.hstack([train, hot]), np.hstack([query, query_hot]))


def _cosine(rows, query):
    def unit(vector):
        return vector / math.hypot(*vector[vector != 0])

    direction = unit(query) if query.any() else query

    def between(row):
        if not row.any() or not query.any():
            return float(row.any() or query.any())
        half = ((unit(row) - direction) ** 2).sum() / 2
        return 0.0 if half < 1e-30 else half

    return np.array([between(row) for row in rows])


def _haversine(a, b):
    east = (a[1] - b[1] + 180) % 360 - 180 if abs(a[1] - b[1]) > 180 else a[1] - b[1]
    cosines = math.prod(0 if abs(x) == 90 else math.cos(math.radians(x)) for x in (a[0], b[0]))
    h = (
        math.sin(math.radians(a[0] - b[0]) / 2) ** 2
        + cosines * math.sin(math.radians(east) / 2) ** 2
    )
    return 2 * 6371.0088 * math.asin(math.sqrt(1 if h > 1 else h))


def _mahalanobis(rows, query):
    varying = rows.min(axis=0) < rows.max(axis=0)
    rows, query = rows[:, varying], query[varying]
    deviation = (rows - rows[0]).std(axis=0, ddof=1)
    correlation = np.atleast_2d(np.corrcoef(((rows - rows[0]) / deviation).T))
    values = np.linalg.eigvalsh(correlation)
    if values[0] < 1e-12 * values[-1]:
        correlation += 1e-4 * np.eye(len(correlation))
    gaps = (rows - query) / deviation
    return np.sqrt(np.maximum((gaps * np.linalg.solve(correlation, gaps.T).T).sum(axis=1), 0))


def shares(distance, k):
    """Each row's votes before weighting."""
    kth = sorted(distance)[k - 1]
    nearer = [d < kth * (1 - TOLERANCE) for d in distance]
    tied = [not near and d <= kth * (1 + TOLERANCE) for d, near in zip(distance, nearer)]
    rest = (k - sum(nearer)) / sum(tied)
    return np.array([1.0 if near else rest if tie else 0.0 for near, tie in zip(nearer, tied)])


def votes(distance, k, weights):
    share = shares(distance, k)
    if weights == "uniform":
        return share
    if weights == "kernel":
        return share * np.exp(-5 * (distance / (distance[share > 0].max() or 1)) ** 2)
    return share * (distance == 0) if (distance == 0).any() else share / distance


def regress(distance, targets, k, weights="uniform"):
    vote = votes(distance, k, weights)
    return (vote * targets).sum() / vote.sum()


def classify(distance, labels, k, weights="uniform", balanced=False):
    """The winner, and each label's share."""
    frequency, share, vote = Counter(labels), shares(distance, k), votes(distance, k, weights)
    total, voters, far = defaultdict(float), defaultdict(float), defaultdict(float)
    for row in np.flatnonzero(vote):
        label = labels[row]
        total[label] += vote[row] / (frequency[label] if balanced else 1)
        voters[label] += share[row]
        far[label] += share[row] * distance[row]
    leaders = [label for label in total if total[label] >= max(total.values()) * (1 - TOLERANCE)]
    nearest = min(far[label] / voters[label] for label in leaders)
    leaders = [c for c in leaders if far[c] / voters[c] <= nearest * (1 + TOLERANCE)]
    winner = min(leaders, key=lambda label: (-frequency[label], label))
    return winner, {label: value / sum(total.values()) for label, value in total.items()}


def admitted(train, query, same=(), within=None, before=None, km=None):
    """Which rows of a data frame may be the neighbours of a query, which is one row of another.

    `within` maps columns to amounts, and `km` limits the distance between `lat` and `lon`.
    """
    allowed = np.ones(len(train), bool)
    for name in same:
        allowed &= (train[name] == query[name]).to_numpy() & train[name].notna().to_numpy()
    for name, amount in (within or {}).items():
        apart = abs(train[name] - query[name])
        allowed &= ((apart.round(9) if apart.dtype == float else apart) <= amount).to_numpy()
    if before is not None:
        allowed &= (train[before] < query[before]).to_numpy()
    if km is not None:
        places = train[["lat", "lon"]].to_numpy(float)
        apart = np.array([_haversine(place, (query["lat"], query["lon"])) for place in places])
        allowed &= apart <= km * (1 + TOLERANCE)
    return allowed
