"""Fitting a model on a data frame, with the command's flags as keywords."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

lazy import pandas as pd

from knn_cli.api.saved_model import SavedModel
from knn_cli.errors import UsageError, quoted, suggestion
from knn_cli.files.source import Source
from knn_cli.flags import Flag, refuse
from knn_cli.options import SEARCHED, SEARCHED_BY_THOROUGH, Options, Reading, Search, Validation
from knn_cli.runtime.workers import threads
from knn_cli.tasks.fit import fit_source
lazy from knn_cli.files.read.frame import Frame

_FOR_FILES = (
    "sheet",
    "delimiter",
    "encoding",
    "header",
    "names",
    "skip_rows",
    "skip_footer",
    "all_rows",
)
_NOT_FOR_FRAMES = (*_FOR_FILES, "folds", "cluster")


def fit(frame: pd.DataFrame, target: str | int, **flags: Any) -> SavedModel:
    """What `knn fit` does to a file. Each flag is a keyword: `k=11`, `features=["age", "sex"]`,
    `feature_weights={"age": 2}`, `thorough=True`."""
    given = {
        name: value for name, value in (flags | {"target": target}).items() if value is not None
    }
    reading, options, validation, search = _groups_of(given, Reading, Options, Validation, Search)
    if options.thorough:
        refuse({name: SEARCHED_BY_THOROUGH for name in SEARCHED if given.get(name)})
    with threads(search.jobs):
        model, notes = fit_source(Source(Frame(frame), reading), options, validation, search)
    return SavedModel(model, notes)


def _groups_of(given: Mapping[str, Any], *groups: Any) -> list[Any]:
    known = {f.name: f for group in groups for f in fields(group) if f.name not in _NOT_FOR_FRAMES}
    values = {}
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"fit() has no keyword {quoted(name)}.{suggestion(name, known)}")
        try:
            values[name] = _value_of(known[name].metadata["flag"], value)
        except ValueError as error:
            raise UsageError(f"{name} {error}") from None
    return [
        group(**{f.name: values[f.name] for f in fields(group) if f.name in values})
        for group in groups
    ]


def _value_of(flag: Flag, value: Any) -> Any:
    """A Python value is checked as the text that would be typed for it."""
    if isinstance(value, Mapping):
        pairs = [f"{name}={number}" for name, number in value.items()]
        value = pairs if flag.many else ",".join(pairs)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return flag.value_of(list(map(str, value)), split_commas=False)
    return flag.value_of(str(value), split_commas=True)
