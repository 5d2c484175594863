"""What is raced: a knn command, the same job for each peer, and how their answers are compared."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.data import WORK, generated

KNN = str(Path(sys.executable).parent / "knn")
OURS, THEIRS = str(WORK / "ours.csv"), str(WORK / "theirs.csv")
GOAL = 2

TREES = ("sklearn kd_tree", "scipy", "pykdtree")
FLAT = ("sklearn brute", "faiss")
EITHER = ("sklearn brute", "faiss", "scipy", "pykdtree")


@dataclass
class Race:
    ours: list[str]
    peers: dict[str, list[str]]
    agreement: Callable[[str, str], float]  # From both standard outputs, the share that agrees.
    least_agreement: float = 0.99
    targets: dict[str, float] = field(default_factory=dict)  # By peer, where above the goal.


def script(job, peers, **options):
    program = str(Path(__file__).parent / "peer.py")
    return {
        p: [sys.executable, program, job, json.dumps({"peer": p, "out": THEIRS, **options})]
        for p in peers
    }


def same_column(name=None, sep=",", rtol=1e-4):
    """Where a vote is tied, the peers pick by label, so only clear majorities are compared."""

    def agreement(*_):
        ours, theirs = pd.read_csv(OURS, sep=sep), pd.read_csv(THEIRS)
        assert len(ours) == len(theirs)
        if "confidence" in theirs:
            clear = theirs["confidence"] > 0.5
            ours, theirs = ours[clear], theirs[clear]
        a, b = (frame[name or list(theirs)].to_numpy() for frame in (ours, theirs))
        return float((np.isclose(a, b, rtol, 1e-6) if a.dtype.kind == "f" else a == b).mean())

    return agreement


def same_figure(*keys):
    def agreement(ours, theirs):
        a, b = json.loads(ours), json.loads(theirs)
        for key in keys:
            a, b = a[key], b[key]
        return min(a, b) / max(a, b)

    return agreement


def predicting(files, peers, *flags, least=0.99, targets=None, **options):
    """`options` go to the peer's script, and those that knn shares become its flags."""
    train, test = files
    ours = [
        KNN,
        "predict",
        test,
        "--train",
        train,
        "-t",
        options.get("target", "label"),
        "-o",
        OURS,
    ]
    for name in ("k", "metric", "p"):
        ours += [f"--{name}", str(options[name])] if name in options else []
    if options.get("metric") == "gower":
        options |= {"metric": "manhattan", "scale": "minmax"}
    elif options.get("metric") in ("cosine", "hamming", "jaccard", "haversine"):
        options["scale"] = "none"
    peers = script("predict", peers, train=train, test=test, **options)
    compared = same_column(
        "distance" if "--explain" in flags else "prediction", options.get("sep", ",")
    )
    return Race([*ours, *flags], peers, compared, least, targets or {})


def pair(n_rows, n_queries, n_columns, **how):
    return generated(n_rows, n_columns, **how), generated(n_queries, n_columns, part="test", **how)


def real(name, target, peers=EITHER, header=True, **options):
    flags = ["--task", "regress"] * bool(options.get("regress"))
    files = data.real_pair(name, header)
    return predicting(files, peers, *flags, target=target, headerless=not header, **options)


def narrow(n_rows):
    train, test = pair(150, n_rows, 4)
    race = predicting((train, test), ["pykdtree"])
    race.peers |= script("copy", ["read_csv + to_csv"], test=test)
    return race


def _fitted(train):
    ours, theirs = str(WORK / "model.knn"), str(WORK / "model.pickle")
    subprocess.run([KNN, "fit", train, "-t", "label", "-o", ours], check=True, capture_output=True)
    (command,) = script("fit", ["sklearn kd_tree"], train=train, out=theirs).values()
    subprocess.run(command, check=True, capture_output=True)
    return ours, theirs


def one_query(n_rows):
    train, test = pair(n_rows, 1, 5)
    ours, theirs = _fitted(train)
    peers = script("saved", ["sklearn pickle"], model=theirs, test=test)
    return Race([KNN, "predict", test, "-m", ours, "-o", OURS], peers, same_column("prediction"))


def fitting(n_rows):
    train = generated(n_rows, 5)
    ours = [KNN, "fit", train, "-t", "label", "-o", OURS, "--json"]
    return Race(ours, script("fit", ["sklearn brute"], train=train), same_figure("rows"))


def adding(n_rows):
    train, more = pair(n_rows, n_rows // 100, 5)
    ours = [KNN, "add", _fitted(train)[0], more, "-o", OURS, "--json"]
    return Race(ours, script("fit", ["sklearn brute"], train=train, more=more), same_figure("rows"))


def splitting(n_rows):
    train = generated(n_rows, 5)
    ours = [
        KNN,
        "split",
        train,
        "-t",
        "label",
        "--train",
        f"{OURS}.train",
        "--test",
        OURS,
        "--json",
    ]
    return Race(ours, script("split", ["pandas"], train=train), same_figure("test_rows"))


def inspecting(n_rows):
    train = generated(n_rows, 5)
    ours = [KNN, "inspect", train, "-t", "label", "--json"]
    return Race(ours, script("inspect", ["pandas"], train=train), same_figure("rows"))


def evaluating(n_rows):
    train, test = pair(n_rows, n_rows // 3, 12, classes=2)
    ours = [KNN, "evaluate", test, "--train", train, "-t", "label", "--json"]
    return Race(
        ours, script("evaluate", FLAT, train=train, test=test), same_figure("scores", "accuracy")
    )


def tuning(train, *flags, target="label", **reading):
    ours = [KNN, "tune-k", train, "-t", target, "--json", *flags]
    peers = script("tune", ["sklearn brute"], train=train, target=target, **reading)
    return Race(ours, peers, same_figure("best", "score"), 0.95, {"sklearn": 12})


def listing(train, peers, ignore=()):
    ours = [
        KNN,
        "neighbors",
        "--train",
        train,
        "-o",
        OURS,
        *(f"--ignore={name}" for name in ignore),
    ]
    peers = script("neighbors", peers, train=train, ignore=ignore)
    return Race(ours, peers, same_column("distance", rtol=1e-2), 0.98, {"sklearn": 3})


def outlying(n_rows, lof):
    train, k = generated(n_rows, 20), 20 if lof else 5
    ours = [
        KNN,
        "outliers",
        train,
        "--ignore",
        "label",
        "-k",
        str(k),
        "-o",
        OURS,
        *["--method", "lof"] * lof,
    ]
    peers = script("outliers", ["sklearn brute"] if lof else FLAT, train=train, lof=lof, k=k)
    return Race(ours, peers, same_column("outlier_score"), targets={"sklearn": 4} if lof else {})


def imputing(n_rows):
    train = generated(n_rows, 15, "gaps")
    peers = script("impute", ["sklearn"], train=train)
    return Race([KNN, "impute", train, "-o", OURS], peers, same_column(), 0.999, {"sklearn": 10})


def texting(times):
    train, test = data.messages(times)
    ours = [KNN, "predict", test, "--train", train, "-t", "type", "--text", "text", "-o", OURS]
    return Race(
        ours, script("text", ["sklearn"], train=train, test=test), same_column("prediction"), 0.98
    )


def helping():
    bare = "import typer\napp = typer.Typer()\napp.command()(lambda name='': None)\napp()"
    peers = {"bare typer app": [sys.executable, "-c", bare, "--help"]}
    return Race(
        [KNN, "--help"],
        peers,
        lambda ours, theirs: float("Usage" in ours and "Usage" in theirs),
        targets={"bare": 1 / 1.5},
    )


def races(x=1):
    """By section, each race's name and a function that prepares it. `x` multiplies the rows."""

    def shape(
        n_rows,
        n_queries,
        n_columns,
        peers,
        *flags,
        what="",
        kind="numbers",
        classes=3,
        packed=False,
        **options,
    ):
        # Brute force grows as rows × queries, so only for trees do both grow.
        n_rows, n_queries = n_rows * x, n_queries * (x if n_columns <= 10 else 1)
        name = f"{what}{n_rows:,} × {n_queries:,} × {n_columns}"
        how = {"kind": kind, "classes": classes, "packed": packed}
        return name, lambda: predicting(
            pair(n_rows, n_queries, n_columns, **how), peers, *flags, **options
        )

    def metric(name, n_rows, n_queries, n_columns, peers, **options):
        return shape(n_rows, n_queries, n_columns, peers, what=f"{name}, ", metric=name, **options)

    million, flat = 1_000_000 * x, round(x**0.5 * 1000)
    return {
        "predict": [
            shape(400, 150, 6, TREES, targets={"sklearn": 3}),
            shape(100_000, 40_000, 30, FLAT, targets={"sklearn": 4}),
            shape(1_000_000, 1_000_000, 3, TREES, targets={"sklearn": 3}),
            shape(100_000, 30_000, 8, (*TREES, "sklearn brute"), targets={"sklearn": 5}),
            shape(100_000, 30_000, 10, (*TREES[1:], *FLAT), targets={"sklearn": 5}),
            shape(300_000, 300_000, 2, TREES),
            shape(20_000, 5_000, 800, FLAT),
            (f"150 × {million:,} × 4", lambda: narrow(million)),
        ],
        "metrics": [
            metric("manhattan", 60_000, 10_000, 24, FLAT, targets={"sklearn": 4}),
            metric("chebyshev", 60_000, 10_000, 24, ("faiss",)),
            metric("minkowski", 30_000, 3_000, 16, ("faiss", "scipy"), p=3),
            metric("cosine", 60_000, 20_000, 50, FLAT),
            metric("mahalanobis", 60_000, 20_000, 20, FLAT),
            metric("hamming", 40_000, 10_000, 16, ("sklearn brute",), kind="categories", least=0.8),
            metric("jaccard", 30_000, 5_000, 60, ("sklearn brute",), kind="flags", least=0.9),
            metric(
                "haversine", 300_000, 300_000, 2, ("sklearn ball_tree", "pykdtree"), kind="places"
            ),
            metric("gower", 60_000, 10_000, 12, ("faiss", "scipy"), kind="mixed"),
        ],
        "variations": [
            shape(60_000, 20_000, 16, FLAT, what="k = 1, ", k=1),
            shape(60_000, 20_000, 16, FLAT, what="k = 50, ", k=50),
            shape(60_000, 20_000, 16, FLAT, what="k = 500, ", k=500),
            shape(60_000, 20_000, 16, FLAT, what="2 classes, ", classes=2),
            shape(200_000, 200_000, 3, TREES[1:], what="1,000 classes, ", classes=1000),
            shape(60_000, 20_000, 12, (*FLAT, "scipy"), what="mixed columns, ", kind="mixed"),
            shape(60_000, 20_000, 12, FLAT, what="categories, ", kind="categories", least=0.8),
            shape(100_000, 300_000, 4, TREES[1:], what="quoted, ", kind="quoted"),
            shape(300_000, 300_000, 3, TREES[1:], what="gzip, ", packed=True),
            shape(
                200_000,
                200_000,
                3,
                TREES[1:],
                "--proba",
                what="--proba, 10 classes, ",
                classes=10,
                add="proba",
            ),
            shape(
                200_000,
                200_000,
                3,
                TREES[1:],
                "--interval=0.9",
                what="--interval, ",
                classes=0,
                regress=True,
                add="interval",
            ),
            shape(100_000, 100_000, 3, TREES[1:], "--explain", what="--explain, ", add="explain"),
            (f"1 row against a model of {million:,}", lambda: one_query(million)),
        ],
        "commands": [
            (f"split, {million:,} × 5", lambda: splitting(million)),
            (f"inspect, {million:,} × 5", lambda: inspecting(million)),
            (f"fit, {million:,} × 5", lambda: fitting(million)),
            (f"add, 1% to {million:,} × 5", lambda: adding(million)),
            (f"evaluate, {45 * flat:,} × 12", lambda: evaluating(45 * flat)),
            (
                f"tune-k, 5 folds, {25 * flat:,} × 18",
                lambda: tuning(generated(25 * flat, 18), "--folds=5"),
            ),
            (
                f"tune-k, leave-one-out, {25 * flat:,} × 18",
                lambda: tuning(generated(25 * flat, 18)),
            ),
            (
                f"neighbors, {200_000 * x:,} × 4",
                lambda: listing(generated(200_000 * x, 4), TREES, ["label"]),
            ),
            (f"outliers, {50 * flat:,} × 20", lambda: outlying(50 * flat, False)),
            (f"outliers, LOF, {50 * flat:,} × 20", lambda: outlying(50 * flat, True)),
            (f"impute, {20 * flat:,} × 15", lambda: imputing(20 * flat)),
        ],
        "small": [
            ("split, 600 rows", lambda: splitting(600)),
            ("inspect, 600 rows", lambda: inspecting(600)),
            ("fit, 600 rows", lambda: fitting(600)),
            ("add, 6 to 600 rows", lambda: adding(600)),
            ("evaluate, 600 rows", lambda: evaluating(600)),
            ("tune-k, 600 rows", lambda: _at_goal(tuning(generated(600, 4), "--folds=5"))),
            ("neighbors, 600 rows", lambda: listing(generated(600, 4), TREES, ["label"])),
            ("outliers, LOF, 600 rows", lambda: _at_goal(outlying(600, True))),
            ("impute, 600 rows", lambda: _at_goal(imputing(600))),
            ("--help", helping),
        ],
        "real": [
            ("letter recognition", lambda: real("letter-recognition.data", "1", header=False)),
            ("pen digits", lambda: real("pendigits.tra", "17", header=False)),
            ("MAGIC telescope", lambda: real("magic04.data", "11", header=False)),
            ("census income", lambda: real("adult.data", "15", header=False)),
            ("California housing", lambda: real("housing.csv", "median_house_value", regress=True)),
            ("diamonds", lambda: real("diamonds.csv", "price", regress=True, least=0.8)),
            ("MNIST, 5,000", lambda: real("mnist_5k.csv.gz", "785", FLAT, header=False)),
            (
                "tune-k, letters",
                lambda: tuning(
                    str(data.real("letter-recognition.data")),
                    "--folds=5",
                    target="1",
                    headerless=True,
                ),
            ),
            ("neighbors, diamonds", lambda: listing(str(data.real("diamonds.csv")), EITHER)),
            ("text, SMS messages", lambda: texting(1)),
            ("text, SMS messages × 10", lambda: texting(10)),
        ],
    }


def _at_goal(race):
    """The higher targets are for large inputs."""
    race.targets = {}
    return race
