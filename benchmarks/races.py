"""How each job is raced: knn's command, each peer's, and how their answers are compared."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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


def knn(command, *words):
    return [KNN, *command.split(), *map(str, words)]


def script(job, peers, module="peer", **options):
    program = [sys.executable, "-m", f"benchmarks.{module}", job]
    return {p: [*program, json.dumps({"peer": p, "out": THEIRS, **options})] for p in peers}


def _share_equal(ours, theirs, rtol):
    assert ours.shape == theirs.shape
    is_float = ours.dtype.kind == "f"
    return float((np.isclose(ours, theirs, rtol, 1e-6) if is_float else ours == theirs).mean())


def same_columns(*names, rtol=1e-4, **reading):
    """Where a vote is tied, the peers pick by label, so only clear majorities are compared."""

    def agreement(*_):
        ours = pd.read_csv(OURS, usecols=names, **reading)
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


def predicting(files, peers, flags="", least=0.99, targets=None, form="plain", **options):
    """`options` go to the peer's script, and those that knn shares become its flags."""
    (train, test), reading = files, data.FORMS[form][2]
    ours = knn(f"predict {flags}", test, "--train", train, "-o", OURS)
    ours += ["-t", options.get("target", "label")]
    ours += [f"--{name}={options[name]}" for name in ("k", "metric", "p") if name in options]
    if options.get("metric") == "gower":
        options |= {"metric": "manhattan", "scale": "minmax"}
    elif options.get("metric") in ("cosine", "hamming", "jaccard", "haversine"):
        options["scale"] = "none"
    peers = script("predict", peers, train=train, test=test, **options, **reading)
    compared = same_columns("distance" if "--explain" in flags else "prediction", **reading)
    return Race(ours, peers, compared, least, targets or {})


def real(name, target, peers=EITHER, header=True, **options):
    flags = "--task regress" * bool(options.get("regress"))
    files = data.real_pair(name, header)
    return predicting(files, peers, flags, target=target, headerless=not header, **options)


def copying(files):
    """With few training rows, the peer need only read and write the queries."""
    race = predicting(files, ["pykdtree"])
    race.peers |= script("copy", ["read_csv + to_csv"], test=files[1])
    return race


def fitted(train):
    """knn's model file, and scikit-learn's pickle with its tree."""
    ours, theirs = str(WORK / "model.knn"), str(WORK / "model.pickle")
    (pickling,) = script("fit", ["sklearn kd_tree"], train=train, out=theirs).values()
    for command in knn("fit -t label", train, "-o", ours), pickling:
        subprocess.run(command, check=True, capture_output=True)
    return ours, theirs


def from_model(files, in_python=False):
    """scikit-learn's `predict` shows no tied votes, so the files should have two classes."""
    (ours, theirs), test = fitted(files[0]), files[1]
    command = knn("predict", test, "-m", ours, "-o", OURS)
    if in_python:
        command = script("saved", ["knn"], model=ours, test=test, out=OURS)["knn"]
    peers = script("saved", ["sklearn pickle"], model=theirs, test=test)
    return Race(command, peers, same_columns("prediction"))


def estimating(files, peers, method, **options):
    train, test = map(data.arrays, files)
    options |= {"module": "searchers", "train": train, "test": test}

    def agreement(*_):
        return _share_equal(np.load(f"{OURS}.npy"), np.load(f"{THEIRS}.npy"), 1e-3)

    ours = script(method, ["knn"], out=OURS, **options)["knn"]
    return Race(ours, script(method, peers, **options), agreement)


def fitting(train):
    ours = knn("fit -t label --json", train, "-o", OURS)
    return Race(ours, script("fit", ["sklearn brute"], train=train), same_figure("rows"))


def adding(files):
    train, more = files
    ours = knn("add --json", fitted(train)[0], more, "-o", OURS)
    return Race(ours, script("fit", ["sklearn brute"], train=train, more=more), same_figure("rows"))


def splitting(train):
    ours = knn("split -t label --json", train, "--train", f"{OURS}.train", "--test", OURS)
    return Race(ours, script("split", ["pandas"], train=train), same_figure("test_rows"))


def inspecting(train):
    ours = knn("inspect -t label --json", train)
    return Race(ours, script("inspect", ["pandas"], train=train), same_figure("rows"))


def evaluating(files, peers=FLAT):
    train, test = files
    ours = knn("evaluate -t label --json", test, "--train", train)
    peers = script("evaluate", peers, train=train, test=test)
    return Race(ours, peers, same_figure("scores", "accuracy"))


def tuning(train, flags="", target="label", targets=None, **reading):
    ours = knn(f"tune-k --json {flags}", train, "-t", target)
    peers = script("tune", ["sklearn brute"], train=train, target=target, **reading)
    return Race(ours, peers, same_figure("best", "score"), 0.95, targets or {})


def listing(train, peers, ignore=(), radius=None, targets=None):
    flags = [f"--ignore={name}" for name in ignore] + [f"--radius={radius}"] * bool(radius)
    ours = knn("neighbors", "--train", train, "-o", OURS, *flags)
    peers = script("neighbors", peers, train=train, ignore=ignore, radius=radius)
    return Race(ours, peers, same_columns("distance", rtol=1e-2), 0.98, targets or {})


def outlying(train, lof=False, targets=None):
    k = 20 if lof else 5
    ours = knn(f"outliers --ignore label -k {k} {'--method lof' * lof}", train, "-o", OURS)
    peers = script("outliers", ["sklearn brute"] if lof else FLAT, train=train, lof=lof, k=k)
    return Race(ours, peers, same_columns("outlier_score"), targets=targets or {})


def imputing(train, targets=None):
    ours = knn("impute --ignore label", train, "-o", OURS)
    compared = same_columns(*pd.read_csv(train, nrows=0).columns.drop("label"))
    return Race(ours, script("impute", ["sklearn"], train=train), compared, 0.999, targets or {})


def texting():
    train, test = data.real_pair("sms_spam.csv")
    ours = knn("predict -t type --text text", test, "--train", train, "-o", OURS)
    peers = script("text", ["sklearn"], train=train, test=test)
    return Race(ours, peers, same_columns("prediction"), 0.98)


def helping(command=""):
    bare = "import typer\napp = typer.Typer()\napp.command()(lambda name='': None)\napp()"
    return Race(
        knn(f"{command} --help"),
        {"bare typer app": [sys.executable, "-c", bare, "--help"]},
        lambda ours, theirs: float("Usage" in ours and "Usage" in theirs),
        targets={"bare": 1 / 1.5},
    )


def with_cells(job, files, flags="", peer="sklearn", **targets):
    """A file whose cells the peer must first turn into numbers."""
    train, test = files
    ours = knn(f"predict -t label {flags}", test, "--train", train, "-o", OURS)
    peers = script(job, [peer], train=train, test=test)
    return Race(ours, peers, same_columns("prediction"), **targets)


def thorough(files):
    """The two models differ, so their answers need only be alike."""
    train, test = files
    ours = knn("predict -t label --thorough", test, "--train", train, "-o", OURS)
    peers = script("boosted", ["skrub"], train=train, test=test)
    return Race(ours, peers, same_columns("prediction"), 0.7)


def in_python(files, job, peer_job=None, peer="sklearn", least=0.98, **options):
    """Both sides are scripts that read with pandas."""
    train, test = files
    (ours,) = script(job, ["knn"], train=train, test=test, out=OURS, **options).values()
    theirs = (
        script(peer_job, [peer], train=train, test=test)
        if peer_job
        else script(job, [peer], train=train, test=test, **options)
    )
    return Race(ours, theirs, same_columns("prediction"), least)


def with_avx512(race):
    """The same race on OpenBLAS's AVX-512 kernel."""
    if not np._core._multiarray_umath.__cpu_features__.get("AVX512_SKX"):
        raise data.UnavailableError("AVX-512")
    setting = ["/usr/bin/env", "OPENBLAS_CORETYPE=SkylakeX"]
    peers = {peer: setting + command for peer, command in race.peers.items()}
    return replace(race, ours=setting + race.ours, peers=peers)
