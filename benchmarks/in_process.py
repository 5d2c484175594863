"""Time the engine with no start-up and no files.

python -m benchmarks.in_process [--only SECTION] [--write]
"""

import argparse
import statistics
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import data, peer, searchers, wide
from benchmarks.races import FLAT, TREES
from benchmarks.report import line, publish, seconds
from knn_cli import KNNRegressor
from knn_cli.arrays import slices


def timed(work, patience=0.7):
    """(the median seconds, the result)."""
    times = []
    while sum(times) < patience and len(times) < 500:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def gaussian(n_rows, n_queries, n_columns):
    rng = np.random.default_rng(data.SEED)
    name = f"{n_rows:,} × {n_queries:,} × {n_columns}"
    return name, rng.normal(size=(n_rows, n_columns)), rng.normal(size=(n_queries, n_columns))


def awkward():
    """Shapes on which a tree that splits at the median can go wrong."""
    _, rows, queries = gaussian(200_000, 50_000, 6)
    forms = {
        "a rare flag": lambda x: np.column_stack([x[:, :2], 4.0 * (x[:, 2] > 1.5)]),
        "whole numbers": lambda x: (8 * x[:, :3]).round(),
        "heavy tails": lambda x: np.exp(2 * x),
        "near a line": lambda x: x[:, :1] + x / 100,
    }
    for name, form in forms.items():
        yield f"{name}, 200,000 × 50,000 × {form(rows[:1]).shape[1]}", form(rows), form(queries)


def real_tables():
    targets = {
        "housing.csv": "median_house_value",
        "diamonds.csv": "price",
        "letter-recognition.data": "1",
    }
    targets |= {
        "magic04.data": "11",
        "pendigits.tra": "17",
        "adult.data": "15",
        "mnist_5k.csv.gz": "785",
    }
    for name, target in targets.items() if data.REAL else ():
        headerless = target.isdigit()
        train, test = (
            peer.read(path, headerless).drop(columns=target)
            for path in data.real_pair(name, not headerless)
        )
        encode = peer.encoder(train)
        yield name, encode(train), encode(test)


def wide_tables():
    for name, files in [("digits", wide.digits), ("MiniLM", wide.embeddings)] if data.REAL else ():
        yield (
            name,
            *(
                np.ascontiguousarray(peer.read(path).drop(columns="label"), float)
                for path in files()
            ),
        )


def our_search(rows, queries, **options):
    return KNNRegressor(**options).fit(rows, np.zeros(len(rows))).kneighbors(queries)[0]


def search():
    yield ["Work", "knn", "Fastest peer", "Ratio", "scikit-learn"]
    either = ("sklearn brute", "sklearn kd_tree", "faiss", "scipy", "pykdtree")
    cases = [
        (gaussian(1_000_000, 200_000, 2), TREES, "euclidean"),
        (gaussian(1_000_000, 1_000_000, 3), TREES, "euclidean"),
        (gaussian(100_000, 30_000, 8), either, "euclidean"),
        (gaussian(100_000, 10_000, 32), FLAT, "euclidean"),
        (gaussian(100_000, 5_000, 128), FLAT, "euclidean"),
        (gaussian(60_000, 2_000, 784), FLAT, "euclidean"),
        (gaussian(60_000, 10_000, 24), FLAT, "manhattan"),
        *((table, ["faiss", "sklearn brute"], "euclidean") for table in wide_tables()),
        *((table, TREES, "euclidean") for table in awkward()),
        *(
            (table, either if table[1].shape[1] < 50 else FLAT, "euclidean")
            for table in real_tables()
        ),
    ]
    for (name, rows, queries), peers, metric in cases:
        ours, distances = timed(lambda: our_search(rows, queries, metric=metric))
        times = {}
        for rival in peers:
            times[rival], found = timed(
                lambda: searchers.search(rival, rows, queries, 5, metric), 0.3
            )
            assert np.allclose(found[0], distances, rtol=1e-2, atol=0.02), (name, rival)
        fastest = min(times, key=times.get)
        sklearn = min(taken for rival, taken in times.items() if rival.startswith("sklearn"))
        name = f"{metric}, {name}".removeprefix("euclidean, ")
        yield [
            name,
            seconds(ours),
            f"{fastest} {seconds(times[fastest])}",
            f"{times[fastest] / ours:.1f}×",
            f"{sklearn / ours:.1f}×",
        ]


def auto():
    algorithms = ("brute", "kd_tree", "ball_tree")
    yield ["Work", *algorithms, "auto", "auto ÷ best"]
    shapes = [(50_000, 15_000, n) for n in (2, 4, 6, 9, 12, 16, 32)]
    shapes += [
        (200_000, 50, 3),
        (200_000, 2_000, 8),
        (500, 200_000, 3),
        (10_000, 2_000, 128),
        (5_000, 1_000, 784),
    ]
    for name, rows, queries in [*(gaussian(*shape) for shape in shapes), *real_tables()]:
        runs = [
            timed(lambda: our_search(rows, queries, algorithm=a), 0.4)
            for a in (*algorithms, "auto")
        ]
        assert len({distances.tobytes() for _, distances in runs}) == 1, name
        *times, chosen = (taken for taken, _ in runs)
        yield [name, *map(seconds, [*times, chosen]), f"{chosen / min(times):.2f}"]


def screen():
    yield ["Work, on one core", "Whole brute-force search", "Its float32 product alone", "Ratio"]
    for name, rows, queries in (
        gaussian(100_000, 5_000, 8),
        gaussian(100_000, 5_000, 32),
        gaussian(50_000, 3_000, 256),
    ):
        whole, _ = timed(lambda: our_search(rows, queries, algorithm="brute", n_jobs=1))
        left, right = (
            np.pad(matrix, ((0, 0), (0, 2))).astype(np.float32) for matrix in (rows, queries)
        )
        tile = np.empty((1000, 250), np.float32)

        def product():
            for mine in slices(len(right), 250):
                for part in slices(len(left), 1000):
                    np.matmul(left[part], right[mine].T, out=tile)

        with threadpool_limits(1):
            alone, _ = timed(product)
        yield [name, seconds(whole), seconds(alone), f"{whole / alone:.2f}"]


def main():
    sections = {section.__name__: section for section in (search, auto, screen)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=sections, action="append")
    parser.add_argument("--write", action="store_true", help="write the tables to the docs")
    options = parser.parse_args()
    for name in options.only or sections:
        rows = []
        for row in sections[name]():
            rows.append(row)
            print(line(row), flush=True)
        if options.write and (data.REAL or name == "screen"):
            publish(name, rows[0], rows[1:])


if __name__ == "__main__":
    main()
