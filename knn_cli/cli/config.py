"""The config file: a flat YAML mapping whose keys are the long flag names."""

from dataclasses import fields
from typing import Any

import yaml

from knn_cli.errors import KnnError, quoted
from knn_cli.files.read.charsets import encoding_of
from knn_cli.files.read.input import open_binary
from knn_cli.flags import key_of

MAX_BYTES = 1 << 20
# YAML's parser is slow, and no config needs more values than a table has columns.
_MAX_VALUES = 100_000
_NULLS = ("null", "~")
# Keys for which null is a value like any other.
_LITERAL = ("na",)


def read_config(path: str) -> dict[str, tuple[int, str | list[str]]]:
    """Each key's line and its value, as text: `no` stays "no" and `010` stays "010"."""
    with open_binary(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise KnnError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a config.")
    try:
        text = data.decode(encoding_of(data) or "utf-8")
        return _mapping(path, yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except UnicodeError:
        raise KnnError(f"{path} is not a text file, so it is no config.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise KnnError(f"{place}: this is not valid YAML ({problem}).") from None


def _mapping(path: str, events: Any) -> dict[str, tuple[int, str | list[str]]]:
    def refuse(event: Any, complaint: str) -> KnnError:
        if isinstance(event, yaml.AliasEvent):
            complaint = "YAML aliases are not allowed in a config; write the value out."
        return KnnError(f"{path}, line {event.start_mark.line + 1}: {complaint}")

    def scalar(event: Any) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            raise refuse(event, "a config is flat: each value is one word or a list of words.")
        return str(event.value)

    def items(end: type) -> list[str]:
        found = []
        while not isinstance(event := next(events), end):
            found.append(scalar(event))
            if len(found) > _MAX_VALUES:
                raise refuse(event, f"a list is over the limit of {_MAX_VALUES:,} values.")
        return found

    config: dict[str, tuple[int, str | list[str]]] = {}
    next(events)
    if isinstance(next(events), yaml.StreamEndEvent):
        return config
    if not isinstance(event := next(events), yaml.MappingStartEvent):
        if isinstance(event, yaml.ScalarEvent) and not event.value:
            return config
        raise refuse(event, "a config must be lines of key: value, such as `k: 11`.")
    while not isinstance(event := next(events), yaml.MappingEndEvent):
        key, value = key_of(scalar(event).lstrip("-")), next(events)
        if key in config:
            raise refuse(event, f"the key {quoted(key)} is given twice.")
        given: str | list[str]
        if isinstance(value, yaml.SequenceStartEvent):
            given = items(yaml.SequenceEndEvent)
        elif isinstance(value, yaml.MappingStartEvent) and key == "feature-weights":
            pairs = items(yaml.MappingEndEvent)
            given = [f"{name}={weight}" for name, weight in zip(pairs[::2], pairs[1::2])]
        else:
            given = scalar(value)
            given = "" if given in _NULLS and not value.style and key not in _LITERAL else given
        config[key] = event.start_mark.line + 1, given
    next(events)
    if not isinstance(event := next(events), yaml.StreamEndEvent):
        raise refuse(event, "a config holds one YAML document.")
    return config


def config_text(*groups: Any, always: tuple[str, ...] = ()) -> str:
    """A config of the groups' values that are not defaults."""
    values = {}
    for group in groups:
        for field in fields(group):
            value = getattr(group, field.name)
            if value != field.default or (field.name in always and value is not None):
                values[key_of(field.name)] = list(value) if isinstance(value, tuple) else value
    if values.get("feature-weights") == ["learn"]:
        values["feature-weights"] = "learn"
    if values.get("p") == float("inf"):
        values["p"] = "inf"
    lines = (
        yaml.safe_dump(
            {key: value},
            default_flow_style=None if isinstance(value, list) else False,
            allow_unicode=True,
            width=100,
        )
        for key, value in values.items()
    )
    return "".join(lines)
