"""`help` and an editor show each function's real keywords, and the examples that they show run."""

import doctest
import inspect
import re
import runpy
import shutil

import pandas as pd
import pytest

import knn_cli
from knn_cli.commands.catalog import command_named
from tests.conftest import ROOT, SAMPLES

COMMANDS = "split", "tune_k", "fit", "evaluate", "neighbors", "match", "impute", "outliers"
METHODS = "predict", "explain", "evaluate", "add", "save"
FUNCTIONS = [
    *(getattr(knn_cli, name) for name in (*COMMANDS, "load_model")),
    *(getattr(knn_cli.SavedModel, name) for name in METHODS),
    knn_cli.Evaluation.plot,
]
PUBLIC = dict.fromkeys([*(getattr(knn_cli, name) for name in knn_cli.__all__), *FUNCTIONS])


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__qualname__)
def test_the_example_runs(thing, folder):
    shutil.copytree(SAMPLES, "sample_data")
    names = {"knn_cli": knn_cli, "pd": pd}
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, thing.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted and not failed


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_every_parameter_is_described(function):
    doc = inspect.getdoc(function)
    parameters = re.search(r"Parameters\n-+\n(.*?)\n\n", doc, re.DOTALL)[1]
    described = re.findall(r"^(\w+) : ", parameters, re.MULTILINE)
    assert described == [name for name in inspect.signature(function).parameters if name != "self"]
    assert "\nRaises\n" in doc and "--" not in parameters


@pytest.mark.parametrize("name", COMMANDS)
def test_the_keywords_are_the_flags(name):
    flags = set(command_named(name.replace("_", "-")).options)
    outputs = {"output", "json", "quiet", "no_escape", *(["train", "test"] * (name == "split"))}
    assert set(inspect.signature(getattr(knn_cli, name)).parameters) == flags - outputs


def test_the_stubs_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs/stubs.py"))["stubs"]().items():
        assert path.read_text() == text, "run `make docs`"
