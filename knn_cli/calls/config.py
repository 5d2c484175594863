"""The config file: a flat YAML mapping whose keys are the long flag names."""

import math
from dataclasses import fields
from typing import Any

import yaml

from knn_cli.errors import KnnError, quoted
from knn_cli.files.read.charsets import encoding_of
from knn_cli.files.read.input import open_binary
from knn_cli.flags import key_of
from knn_cli.options import SAME_FOR_ALL, Options, Reading, Validation
from knn_cli.spec import OWN_SCALE, Spec

MAX_BYTES = 1 << 20
_NULLS = ("null", "~")
_MUST_BE_FLAT = "a config is flat: each value is one word or a list of words."

type Value = str | list[str]


def read_config(path: str) -> dict[str, tuple[int, Value]]:
    """Return each key's line and its value. Values stay text, so `no` is "no" and `010` "010"."""
    root = _load(path)
    if root is None or root.value == "":
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise _error(path, root, "a config must be lines of key: value, such as `k: 11`.")
    config: dict[str, tuple[int, Value]] = {}
    for key_node, value_node in root.value:
        key = key_of(_word(path, key_node).lstrip("-"))
        if key in config:
            raise _error(path, key_node, f"the key {quoted(key)} is given twice.")
        if value_node.start_mark.index < key_node.start_mark.index:  # It was defined further up.
            raise _error(path, key_node, "a config takes no YAML aliases; write the value out.")
        config[key] = key_node.start_mark.line + 1, _value(path, key, value_node)
    return config


def _load(path: str) -> yaml.Node | None:
    """Parse the file into YAML's nodes, which keep their line numbers."""
    with open_binary(path) as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise KnnError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a config.")
    try:
        loader = yaml.BaseLoader(data.decode(encoding_of(data) or "utf-8"))
        return loader.get_single_node()
    except UnicodeError:
        raise KnnError(f"{path} is not a text file, so it cannot be a config.") from None
    except RecursionError:
        raise KnnError(f"{path}, line {loader.line + 1}: {_MUST_BE_FLAT}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        parts = (getattr(error, name, None) for name in ("context", "problem", "reason"))
        problem = ", ".join(filter(None, parts))
        raise KnnError(f"{place}: this is not valid YAML ({problem}).") from None


def _value(path: str, key: str, node: Any) -> Value:
    if isinstance(node, yaml.SequenceNode):
        return [_word(path, item) for item in node.value]
    if isinstance(node, yaml.MappingNode) and key in ("feature-weights", "within"):
        return [f"{_word(path, name)}={_word(path, weight)}" for name, weight in node.value]
    word = _word(path, node)
    # An unquoted null leaves a key unset, except for `na`, where it is a likely value.
    return "" if word in _NULLS and not node.style and key != "na" else word


def _word(path: str, node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _error(path, node, _MUST_BE_FLAT)
    return str(node.value)


def _error(path: str, node: yaml.Node, complaint: str) -> KnnError:
    return KnnError(f"{path}, line {node.start_mark.line + 1}: {complaint}")


def config_text(options: Options, spec: Spec, validation: Validation, reading: Reading) -> str:
    """Write a config that fits this spec again. It has k, the weights, and all but defaults."""
    chosen, lines = _flags_of(spec, options.feature_weights), []
    for group in options, validation, reading:
        for field in fields(group):
            value = chosen.get(field.name, getattr(group, field.name))
            if value != field.default or field.name in ("k", "weights"):
                is_list = isinstance(value, tuple)
                key = SAME_FOR_ALL if field.name == "same" else key_of(field.name)
                line = {key: list(value) if is_list else value}
                style = None if is_list else False
                lines.append(
                    yaml.safe_dump(line, default_flow_style=style, allow_unicode=True, width=100)
                )
    return "".join(lines)


def _flags_of(spec: Spec, typed_weights: tuple[str, ...]) -> dict[str, Any]:
    """Return the values of the flags that tune-k may have chosen."""
    return {
        "thorough": False,
        "k": spec.k,
        "metric": None if spec.kriging else spec.metric,
        "p": "inf" if spec.p == math.inf else spec.p,
        "weights": spec.weights,
        "scale": None if spec.kriging or spec.scale == OWN_SCALE else spec.scale,
        "cutoff": spec.typed_cutoff,
        "feature_weights": "learn" if spec.learns_weights else typed_weights,
        "kriging": spec.kriging,
        "log_target": spec.log_target,
    }
