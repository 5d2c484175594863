"""Every race, by section."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import data, races, wide
from benchmarks.data import generated
from benchmarks.races import EITHER, FLAT, TREES, Race, pair, predicting

FAST_TREES = TREES[1:]


@dataclass
class Entry:
    name: str
    prepare: Callable[[int], Race]  # Is given how many times the size.


def on_pair(what, shape, race, *details, kind="numbers", classes=3, **options):
    """A race on (training rows, queries, columns). Where the work is rows × queries, or the
    queries are few, only the rows grow."""
    n_rows, n_queries, n_columns = shape
    how = {"kind": kind, "classes": classes, "form": options.get("form", "plain")}

    def prepare(times):
        more = times if n_columns <= 8 and n_queries > 1 else 1
        files = pair(n_rows * times, n_queries * more, n_columns, **how)
        return race(files, *details, **options)

    return Entry(f"{what}, {n_rows:,} × {n_queries:,} × {n_columns}".lstrip(", "), prepare)


def on_file(what, shape, race, *details, kind="numbers", **options):
    """A race on (rows, columns)."""
    n_rows, n_columns = shape
    name = f"{what}, {n_rows:,} × {n_columns}"
    return fixed(name, lambda: race(generated(n_rows, n_columns, kind), *details, **options))


def predict(what, shape, *details, **options):
    return on_pair(what, shape, predicting, *details, **options)


def metric(name, shape, peers, **options):
    return predict(name, shape, peers, metric=name, **options)


def fixed(name, race, *details, **options):
    return Entry(name, lambda _: race(*details, **options))


def sklearn(times):
    return {"targets": {"sklearn": times}}


MILLION, SMALL = (1_000_000, 5), (600, 5)
NARROW, MIDDLING = (200_000, 200_000, 3), (60_000, 20_000, 16)

LINEUP = {
    "predict": [
        predict("", (400, 150, 6), TREES, **sklearn(7)),
        predict("", (300_000, 300_000, 2), TREES),
        predict("", (800_000, 800_000, 3), TREES, **sklearn(3)),
        predict("", (90_000, 30_000, 9), EITHER, targets={"sklearn": 5, "pykdtree": 2.5}),
        predict("", (90_000, 40_000, 28), FLAT, **sklearn(4)),
        on_pair("", (150, 1_000_000, 4), races.copying),
        on_pair("--model", (800_000, 1, 5), races.from_model, classes=2),
    ],
    "wide": [
        fixed(
            "digits, 50,000 × 10,000 × 784",
            lambda: predicting(
                wide.digits(), FLAT, "--scale none", scale="none", targets={"faiss": 2.5}
            ),
        ),
        fixed("digits, scaled", lambda: predicting(wide.digits(), FLAT)),
        fixed(
            "MiniLM, cosine, 50,000 × 10,000 × 384",
            lambda: predicting(wide.embeddings(), ["faiss"], metric="cosine"),
        ),
        fixed("Gaussian, 20,000 × 5,000 × 800", lambda: predicting(pair(20_000, 5_000, 800), FLAT)),
        fixed("one-hot census, 38,842 × 10,000 × 108", lambda: predicting(wide.one_hot(), FLAT)),
    ],
    "metrics": [
        metric("manhattan", (60_000, 10_000, 24), FLAT, **sklearn(4)),
        metric("manhattan", NARROW, ("sklearn kd_tree", "scipy")),
        metric("chebyshev", (60_000, 10_000, 24), ("faiss",)),
        metric("minkowski", (30_000, 3_000, 16), ("faiss", "scipy"), p=3),
        metric("cosine", (60_000, 20_000, 50), FLAT),
        metric("mahalanobis", (60_000, 20_000, 20), FLAT),
        metric("hamming", (40_000, 10_000, 16), ("sklearn brute",), kind="categories", least=0.8),
        metric("jaccard", (30_000, 5_000, 60), ("sklearn brute",), kind="flags", least=0.9),
        metric(
            "haversine", (300_000, 300_000, 2), ("sklearn ball_tree", "pykdtree"), kind="places"
        ),
        metric("gower", (60_000, 10_000, 12), ("faiss", "scipy"), kind="mixed"),
    ],
    "flags": [
        predict("k = 1", MIDDLING, FLAT, k=1),
        predict("k = 50", MIDDLING, FLAT, k=50),
        predict("k = 500", MIDDLING, FLAT, k=500),
        predict("k = 500", (100_000, 20_000, 3), FAST_TREES, k=500),
        predict("--proba, 10 classes", NARROW, FAST_TREES, "--proba", classes=10, add="proba"),
        predict(
            "--interval",
            NARROW,
            FAST_TREES,
            "--interval 0.9",
            classes=0,
            regress=True,
            add="interval",
        ),
        predict("--explain", (100_000, 100_000, 3), FAST_TREES, "--explain", add="explain"),
    ],
    "tables": [
        predict("2 classes", MIDDLING, FLAT, classes=2),
        predict("1,000 classes", NARROW, FAST_TREES, classes=1000),
        predict("mixed columns", (60_000, 20_000, 12), (*FLAT, "scipy"), kind="mixed"),
        predict("categories", (60_000, 20_000, 12), FLAT, kind="categories", least=0.8),
        predict("a category of 200", (60_000, 10_000, 12), FLAT, kind="many values"),
        predict("a rare flag", NARROW, FAST_TREES, kind="rare flag"),
        predict("skewed", (200_000, 100_000, 6), FAST_TREES, kind="skewed"),
        predict("gaps", (100_000, 100_000, 5), FAST_TREES, kind="gaps", least=0.98),
    ],
    "cells": [
        *(
            fixed(
                f"an hour and a unit, {n:,} × {n:,}",
                lambda n=n: races.with_cells(
                    "parsed",
                    pair(n, n, 3, kind="parsed"),
                    "--features when.hour,weight,x0",
                    "pykdtree",
                ),
            )
            for n in (1000, 200_000)
        ),
        fixed(
            "text and 3 numbers, 50,000 × 10,000",
            lambda: races.with_cells(
                "text_and_numbers", data.tickets(50_000, 10_000), "--features text,x*", **sklearn(3)
            ),
        ),
        fixed(
            "vectors, 50,000 × 10,000 × 384",
            lambda: races.with_cells("vectors", data.embeddings(50_000, 10_000)),
        ),
        fixed(
            "vectors, 50,000 × 100 × 384",
            lambda: races.with_cells("vectors", data.embeddings(50_000, 100)),
        ),
    ],
    "thorough": [
        fixed(f"--thorough, {n:,} × 10,000 × 20", lambda n=n: races.thorough(pair(n, 10_000, 20)))
        for n in (10_000, 200_000)
    ],
    "files": [
        predict("quoted categories", (100_000, 300_000, 4), FAST_TREES, kind="quoted"),
        predict("all quoted, CRLF, BOM", NARROW, FAST_TREES, form="excel"),
        predict("decimal commas", NARROW, FAST_TREES, form="european"),
        predict("spaces", NARROW, FAST_TREES, form="spaces"),
        predict(
            "ids, dates, two-line remarks",
            (100_000, 100_000, 3),
            FAST_TREES,
            kind="records",
            drop=("id", "day", "remark"),
        ),
        predict("Parquet", NARROW, FAST_TREES, form="parquet"),
        predict("xlsx", (30_000, 30_000, 3), FAST_TREES, form="xlsx"),
        predict("gzip", NARROW, FAST_TREES, form="gzip"),
        predict("xz", NARROW, FAST_TREES, form="xz"),
    ],
    "commands": [
        on_file("split", MILLION, races.splitting),
        on_file("inspect", MILLION, races.inspecting),
        on_file("inspect, ids, dates, remarks", (200_000, 3), races.inspecting, kind="records"),
        on_file("fit", MILLION, races.fitting),
        on_pair("add", (1_000_000, 10_000, 5), races.adding),
        on_pair("evaluate", (45_000, 15_000, 12), races.evaluating, classes=2),
        on_pair("evaluate", NARROW, races.evaluating, FAST_TREES, classes=2),
        on_file("tune-k, 5 folds", (25_000, 18), races.tuning, "--folds 5", **sklearn(12)),
        on_file("tune-k, leave-one-out", (25_000, 18), races.tuning, **sklearn(12)),
        on_file("neighbors", (200_000, 4), races.listing, TREES, ["label"], **sklearn(3)),
        on_file("neighbors --radius", (200_000, 4), races.listing, ["scipy"], ["label"], 0.1),
        on_file("outliers", (50_000, 20), races.outlying),
        on_file("outliers, LOF", (50_000, 20), races.outlying, True, **sklearn(4)),
        on_file("impute", (20_000, 15), races.imputing, kind="gaps", **sklearn(10)),
    ],
    "small": [
        on_file("split", SMALL, races.splitting),
        on_file("inspect", SMALL, races.inspecting),
        on_file("fit", SMALL, races.fitting),
        on_pair("add", (600, 6, 5), races.adding),
        on_pair("evaluate", (600, 200, 5), races.evaluating, classes=2),
        on_file("tune-k", SMALL, races.tuning, "--folds 5"),
        on_file("neighbors", SMALL, races.listing, TREES, ["label"]),
        on_file("outliers, LOF", SMALL, races.outlying, True),
        on_file("impute", (600, 15), races.imputing, kind="gaps"),
        fixed("--help", races.helping),
        fixed("predict --help", races.helping, "predict"),
    ],
    "python": [
        on_pair("predict", (400, 150, 6), races.estimating, TREES, "predict", classes=2),
        on_pair(
            "predict", (1_000_000, 1_000_000, 3), races.estimating, TREES, "predict", classes=2
        ),
        on_pair("predict_proba", (100_000, 40_000, 30), races.estimating, FLAT, "predict_proba"),
        on_pair("kneighbors", (100_000, 30_000, 10), races.estimating, EITHER, "kneighbors"),
        on_pair("kneighbors, k = 500", MIDDLING, races.estimating, FLAT, "kneighbors", k=500),
        on_pair("load_model", (600, 200, 5), races.from_model, True, classes=2),
        on_pair("load_model", NARROW, races.from_model, True, classes=2),
        *(
            on_pair("fit a frame, predict", shape, races.in_python, "frames", kind="mixed")
            for shape in [(600, 200, 12), (60_000, 20_000, 12)]
        ),
        on_pair(
            "fit a frame, thorough",
            (10_000, 10_000, 20),
            races.in_python,
            "frames",
            "boosted",
            "skrub",
            0.7,
            thorough=True,
        ),
        fixed(
            "sparse TF-IDF, 50,000 × 10,000",
            lambda: races.in_python(data.tickets(50_000, 10_000), "text", target="label"),
        ),
    ],
    "real": [
        fixed("letter recognition", races.real, "letter-recognition.data", "1", header=False),
        fixed("pen digits", races.real, "pendigits.tra", "17", header=False),
        fixed("MAGIC telescope", races.real, "magic04.data", "11", header=False),
        fixed("census income", races.real, "adult.data", "15", header=False),
        fixed("California housing", races.real, "housing.csv", "median_house_value", regress=True),
        fixed("diamonds", races.real, "diamonds.csv", "price", regress=True, least=0.8),
        fixed("MNIST, 5,000", races.real, "mnist_5k.csv.gz", "785", FLAT, header=False),
        fixed(
            "tune-k, letters",
            lambda: races.tuning(
                str(data.real("letter-recognition.data")),
                "--folds 5",
                "1",
                headerless=True,
                **sklearn(12),
            ),
        ),
        fixed(
            "neighbors, diamonds",
            lambda: races.listing(str(data.real("diamonds.csv")), EITHER, **sklearn(3)),
        ),
        fixed("--text, SMS messages", races.texting),
    ],
}

# Those whose time is mostly a matrix product, again on the wider kernel.
_PRODUCTS = ("digits, 50", "MiniLM", "Gaussian", "one-hot", "90,000 × 40", "outliers, LOF, 50")
LINEUP["AVX-512"] = [
    Entry(
        f"{entry.name}, AVX-512", lambda times, entry=entry: races.with_avx512(entry.prepare(times))
    )
    for entries in LINEUP.values()
    for entry in entries
    if entry.name.startswith(_PRODUCTS)
]
# These are also raced at ten times the size.
GROWING = [entry.name for entry in LINEUP["predict"]]
