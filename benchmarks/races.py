"""How each job is raced: knn's command, each peer's, and how their answers are compared."""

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
    goals: dict[str, float] = field(default_factory=dict)  # Against "sklearn" or "fastest".


def knn(command, *words):
    return [KNN, *command.split(), *map(str, words)]


def script(job, peers, module="peer", **options):
    program = [sys.executable, "-m", f"benchmarks.{module}", job]
    return {p: [*program, json.dumps({"peer": p, "out": THEIRS, **options})] for p in peers}


def _share_equal(ours, theirs, rtol):
    assert ours.shape == theirs.shape
    is_float = ours.dtype.kind == "f"
    return float((np.isclose(ours, theirs, rtol, 1e-6) if is_float else ours == theirs).mean())


def same_columns(*names, rtol=1e-4):
    """Where a vote is tied, the peers pick by label, so only clear majorities are compared."""

    def agreement(*_):
        ours = pd.read_csv(OURS, usecols=names)
        theirs = pd.read_csv(THEIRS, usecols=lambda name: name in (*names, "confidence"))
        assert len(ours) == len(theirs)
        clear = theirs["confidence"] > 0.5 if "confidence" in theirs else slice(None)
        ours, theirs = (frame[clear][list(names)].to_numpy() for frame in (ours, theirs))
        return _share_equal(ours, theirs, rtol)

    return agreement


def same_figure(*keys):
    def agreement(ours, theirs):
        a, b = json.loads(ours), json.loads(theirs)
        for key in keys:
            a, b = a[key], b[key]
        return min(a, b) / max(a, b)

    return agreement


def pair(n_rows, n_queries, n_columns, **how):
    return generated(n_rows, n_columns, **how), generated(n_queries, n_columns, part="test", **how)


def predicting(files, peers, flags="", goals=None, **options):
    """`options` go to the peer's script, and those that knn shares become its flags."""
    train, test = files
    ours = knn(f"predict {flags}", test, "--train", train, "-o", OURS)
    ours += ["-t", options.get("target", "label"), "--metric", options.get("metric", "euclidean")]
    if options.get("metric") == "cosine":
        options["scale"] = "none"
    peers = script("predict", peers, train=train, test=test, **options)
    return Race(ours, peers, same_columns("prediction"), goals=goals or {})


def real(name, target, header=True):
    return predicting(data.real_pair(name, header), EITHER, target=target, headerless=not header)


def from_model(files):
    """scikit-learn's `predict` shows no tied votes, so the files should have two classes."""
    (train, test), ours, theirs = files, str(WORK / "model.knn"), str(WORK / "model.pickle")
    (pickling,) = script("fit", ["sklearn kd_tree"], train=train, out=theirs).values()
    for command in knn("fit -t label", train, "-o", ours), pickling:
        subprocess.run(command, check=True, capture_output=True)
    peers = script("saved", ["sklearn pickle"], model=theirs, test=test)
    return Race(knn("predict", test, "-m", ours, "-o", OURS), peers, same_columns("prediction"))


def splitting(train):
    ours = knn("split -t label --json", train, "--train", f"{OURS}.train", "--test", OURS)
    return Race(ours, script("split", ["pandas"], train=train), same_figure("test_rows"))


def evaluating(files):
    train, test = files
    ours = knn("evaluate -t label --json", test, "--train", train)
    peers = script("evaluate", FLAT, train=train, test=test)
    return Race(ours, peers, same_figure("scores", "accuracy"))


def tuning(train):
    ours = knn("tune-k -t label --json --folds 5", train)
    peers = script("tune", ["sklearn brute"], train=train)
    return Race(ours, peers, same_figure("best", "score"), 0.95)


def listing(train):
    ours = knn("neighbors --ignore label --train", train, "-o", OURS)
    peers = script("neighbors", TREES, train=train)
    return Race(ours, peers, same_columns("distance", rtol=1e-2), 0.98)


def outlying(train, goals):
    ours = knn("outliers --ignore label -k 20 --method lof", train, "-o", OURS)
    peers = script("outliers", ["sklearn brute"], train=train)
    return Race(ours, peers, same_columns("outlier_score"), goals=goals)


def imputing(train):
    ours = knn("impute --ignore label", train, "-o", OURS)
    compared = same_columns(*pd.read_csv(train, nrows=0).columns.drop("label"))
    return Race(ours, script("impute", ["sklearn"], train=train), compared, 0.999)


def with_text(files):
    train, test = files
    ours = knn("predict -t label --features text,x*", test, "--train", train, "-o", OURS)
    peers = script("text_and_numbers", ["sklearn"], train=train, test=test)
    return Race(ours, peers, same_columns("prediction"))


def thorough(files):
    """The two models differ, so their answers need only be alike."""
    train, test = files
    ours = knn("predict -t label --thorough", test, "--train", train, "-o", OURS)
    peers = script("boosted", ["skrub"], train=train, test=test)
    return Race(ours, peers, same_columns("prediction"), 0.7)
