"""Fitting a model on a data frame, with the flags of `knn fit` as keywords."""

from collections.abc import Iterable, Mapping, Sequence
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

_FILE_FLAGS = (
    "sheet",
    "delimiter",
    "encoding",
    "header",
    "names",
    "skip_rows",
    "skip_footer",
    "all_rows",
)
# These flags are not keywords of `fit`.
_UNSUPPORTED_FLAGS = (*_FILE_FLAGS, "folds", "cluster")


def fit(frame: pd.DataFrame, target: str | int, **flags: Any) -> SavedModel:
    """Fit a model that predicts the `target` column of a data frame, as `knn fit` does for a file.

    The command's flags are given as keywords, such as `k=11`, `features=["age", "sex"]`,
    `feature_weights={"age": 2}` or `thorough=True`. A keyword that is None is ignored.
    """
    given = {
        name: value for name, value in (flags | {"target": target}).items() if value is not None
    }
    reading, options, validation, search = _parse_keywords(
        given, (Reading, Options, Validation, Search)
    )
    if options.thorough:
        refuse({name: SEARCHED_BY_THOROUGH for name in SEARCHED if given.get(name)})
    with threads(search.jobs):
        model, notes = fit_source(Source(Frame(frame), reading), options, validation, search)
    return SavedModel(model, notes)


def _parse_keywords(given: Mapping[str, Any], classes: Sequence[Any]) -> list[Any]:
    """Return an instance of each dataclass of flags, with the keywords that belong to it."""
    known = {f.name: f for cls in classes for f in fields(cls) if f.name not in _UNSUPPORTED_FLAGS}
    values = {}
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"fit() has no keyword {quoted(name)}.{suggestion(name, known)}")
        try:
            values[name] = _parse_value(known[name].metadata["flag"], value)
        except ValueError as error:
            raise UsageError(f"{name} {error}") from None
    return [
        cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values}) for cls in classes
    ]


def _parse_value(flag: Flag, value: Any) -> Any:
    """Turn a Python value into the text that would be typed for it, and parse that text.

    A keyword is thus checked in just the same way as its flag.
    """
    if isinstance(value, Mapping):
        pairs = [f"{name}={number}" for name, number in value.items()]
        value = pairs if flag.many else ",".join(pairs)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return flag.value_of(list(map(str, value)), split_commas=False)
    return flag.value_of(str(value), split_commas=True)
