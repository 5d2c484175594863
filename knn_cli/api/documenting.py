"""Giving a function the signature and the docstring of its keywords, from their declarations."""

import annotationlib
import inspect
import re
import textwrap
from collections.abc import Callable
from inspect import Parameter
from types import NoneType
from typing import Any, get_args, get_origin

from knn_cli.api.keywords import Keywords, as_keywords
from knn_cli.commands.catalog import Option
from knn_cli.table.names import FRAME_NAMES

_DOC_WIDTH = 88
# The help of a flag has these phrases, which a Python caller would put another way.
_REWORDINGS = {
    "DATA": "`data`",
    "OTHER": "`other`",
    "Exit with code 3": "Raise `KnnError`",
    " Can be repeated.": "",
    "this file's rows": "these rows",
    "this training file": "these training rows",
    "on this file": "on these rows",
    "; never from a config": "",
    "--na unknown": 'na="unknown"',
    "--metric minkowski": 'metric="minkowski"',
    "--class-weight balanced": 'class_weight="balanced"',
    "Give none": 'Give "none"',
    "Those that you type": "Keywords",
}
_ALIASES = {
    "Data": "DataFrame or path",
    "Path": "path",
    "Columns": "str or int",
    "Column": "str or int",
    " | ": " or ",
}
_LEVELS = ("everyday", "usual", "expert")
# These keywords also take a dict, for the flag's NAME=VALUE pairs.
_PAIRS = ("within", "feature_weights", "cutoff", "on", "min_score", "max_error", "row")


class _Source(str):
    """A type, as it is written in source code."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def documented[F: Callable[..., Any]](keywords: Keywords) -> Callable[[F], F]:
    """Return a decorator that spells out a function's `**options`, for `help` and for editors.

    In the docstring, each keyword that is not described already is added to the parameters.
    """

    def decorate(function: F) -> F:
        keywords.function_name = function.__name__
        signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
        *own, _ = (
            p.replace(annotation=_as_source(p.annotation)) for p in signature.parameters.values()
        )
        others = {n: o for n, o in keywords.options.items() if n not in signature.parameters}
        others = dict(sorted(others.items(), key=lambda item: _LEVELS.index(item[1].level)))
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=o.field.default, annotation=_type(o))
            for name, o in others.items()
        ]
        function.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [*own, *added], return_annotation=_as_source(signature.return_annotation)
        )
        entries = "".join(map(_entry, others.values()))
        doc = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = doc.replace("\n\nReturns\n", f"\n{entries}\nReturns\n", 1)
        return function

    return decorate


def _as_source(annotation: Any) -> Any:
    return _Source(annotation) if isinstance(annotation, str) else annotation


def _type(option: Option) -> _Source:
    """Return the types of value that a keyword takes."""
    flag, name = option.flag, option.field.name
    declared: Any = option.field.type
    if name in FRAME_NAMES:
        types = ["Data"]
    elif flag.metavar == "FILE":
        types = ["Path"]
    elif flag.choices:
        types = [f"Literal[{', '.join(map(repr, flag.choices))}]"]
    elif flag.metavar in ("COL", "A,B") or name == "sheet":
        types = ["Columns" if flag.many else "Column"]
    elif get_origin(declared) is tuple:
        types = ["str", "float"] if flag.metavar in ("X", "TOKEN") else ["str"]
    else:
        types = [kind.__name__ for kind in get_args(declared) or [declared] if kind is not NoneType]
    if flag.many and types != ["Columns"]:
        types.append(f"Iterable[{' | '.join(types)}]")
    if name in _PAIRS:
        types.append("Mapping[Any, Any]")
    return _Source(" | ".join([*types, "None"] if option.field.default is None else types))


def _entry(option: Option) -> str:
    """Return a keyword's lines in a docstring."""
    default, text = option.field.default, option.flag.help
    if option.flag.shown_default:
        text += f" Default: {option.flag.shown_default}."
    for phrase, rewording in _REWORDINGS.items():
        text = text.replace(phrase, rewording)
    kinds = re.sub(r"Literal\[(.*?)\]", r"{\1}", _type(option).partition(" | Iterable")[0])
    kinds = kinds.removesuffix(" | None").removesuffix(" | Mapping[Any, Any]")
    for alias, meaning in _ALIASES.items():
        kinds = kinds.replace(alias, meaning)
    kinds += ", or a list" * bool(option.flag.many) + " or dict" * (option.field.name in _PAIRS)
    use = "optional" if default in (None, ()) else f"default={default!r}"
    body = textwrap.fill(
        as_keywords(text), _DOC_WIDTH, initial_indent="    ", subsequent_indent="    "
    )
    return f"{option.field.name} : {kinds}, {use}\n{body}\n"
