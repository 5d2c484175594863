"""Dropping the options that can have no effect in a call."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace

from knn_cli.calls.call import Call
from knn_cli.calls.groups import ModelSource, QueryRows
from knn_cli.errors import UsageError
from knn_cli.options import CONDITIONS, SEARCHED, SEARCHED_BY_THOROUGH, Options
lazy from knn_cli.dataset.unused_options import unused_options

# These options only shape predictions, so `neighbors` and `outliers` do not take them.
FOR_PREDICTING = ("class_weight", "cutoff", "local_linear", "thorough", "kriging", "log_target")


def data_or_typed_rows(call: Call, rows: QueryRows) -> QueryRows:
    return rows if rows.data is None else call.dropping(rows, {"row": "DATA is given too"})


def one_source(call: Call, source: ModelSource, required: bool = True) -> ModelSource:
    """Keep either --model or --train. If a config gives one and the user typed the other, the
    typed one wins."""
    if source.model is not None and source.train is not None:
        if ("model" in call.typed) == ("train" in call.typed):
            raise UsageError("Give either --model or --train, not both.")
        return replace(source, **{"train" if "model" in call.typed else "model": None})
    if required and source == ModelSource():
        raise UsageError("Name a model with --model, or a training file with --train.")
    return source


def drop_unused_options(
    call: Call, options: Options, has_model: bool = False, keep: Sequence[str] = ()
) -> Options:
    """Drop the options that a saved model, or a typed flag, leaves with no effect.

    With a model every option is dropped, except for typed conditions and those in `keep`.
    """
    if has_model:
        reason = "the model keeps its own settings. To change one, fit again or use --train"
        has_distance = "within" in call.typed and options.limits_distance
        kept = {*keep, *CONDITIONS, *(("lat", "lon") if has_distance else ())}.intersection(
            call.typed
        )
        return call.dropping(
            options, {f.name: reason for f in fields(Options) if f.name not in kept}
        )
    if "thorough" not in call.typed and set(SEARCHED) & set(call.typed):
        options = replace(options, thorough=False)  # A typed -k, say, overrides the config's.
    if options.thorough:
        options = call.dropping(options, dict.fromkeys(SEARCHED, SEARCHED_BY_THOROUGH))
    options = without_conflicting_config(call, options, unused_options)
    if "features" in call.typed and "ignore" not in call.typed:
        options = replace(options, ignore=())
    if {"metric", "text", "task", "kriging"} & set(call.typed):
        return call.dropping(options, unused_options(options))
    return options


def without_conflicting_config(
    call: Call, options: Options, unused_in: Callable[[Options], Mapping[str, str]]
) -> Options:
    """Drop a config's setting if it would leave a typed flag with no effect.

    For example, a typed --weights drops a config's `kriging: true`.
    """

    def n_lost(variant: Options) -> int:
        return len(set(unused_in(variant)).intersection(call.typed))

    for names in ("kriging", "log_target"), ("text",), ("lat", "lon"), ("metric",):
        if set(names).isdisjoint(call.typed):
            without = call.dropping(options, dict.fromkeys(names, ""))
            options = without if n_lost(without) < n_lost(options) else options
    return options


def drop_options_needing_target(call: Call, options: Options) -> Options:
    """Drop the options that would have to be learned from a target."""
    reasons = {"k": "auto needs a target"} if options.k == "auto" else {}
    if options.learns_weights:
        reasons["feature_weights"] = "learn needs a target"
    return drop_unused_options(call, call.dropping(options, reasons))
