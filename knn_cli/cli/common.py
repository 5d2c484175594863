"""The option groups that commands share, and the dropping of options that can have no effect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

from knn_cli.cli.call import Call
from knn_cli.errors import UsageError
from knn_cli.flags import flag
from knn_cli.options import (
    CONDITIONS,
    SEARCHED,
    SEARCHED_BY_THOROUGH,
    Options,
    Reading,
    Search,
    Validation,
)
lazy from knn_cli.dataset.stored_columns import with_more_conditions, with_shown
lazy from knn_cli.dataset.training.resolve import with_cutoff
lazy from knn_cli.dataset.unused_options import unused_options
lazy from knn_cli.model.file.storage import load_model
lazy from knn_cli.model.model import Model
lazy from knn_cli.tasks.fit import fit_file

# These options only shape predictions, so `neighbors` and `outliers` do not take them.
FOR_PREDICTING = ("class_weight", "cutoff", "local_linear", "thorough", "kriging", "log_target")


def data_argument(
    help: str = "A CSV, Excel or Parquet file, or - for standard input.", required: bool = True
) -> Any:
    return flag(None, help, "DATA", positional=True, required=required)


@dataclass(frozen=True)
class General:
    panel: ClassVar[str] = "General"

    config: str | None = flag(
        None,
        "Read options from this YAML file. Those that you type take precedence.",
        "FILE",
        short="-c",
        level="everyday",
    )
    output: str | None = flag(
        None, "Write to this file instead of standard output.", "FILE", short="-o", level="everyday"
    )
    json: bool = flag(False, "Print the report as JSON.", level="everyday")
    no_escape: bool = flag(
        False,
        "Do not put an apostrophe before text that a spreadsheet would run as a formula.",
        level="expert",
    )
    quiet: bool = flag(False, "Print no notes and no progress bars.", short="-q")


@dataclass(frozen=True)
class ModelSource:
    panel: ClassVar[str] = "Where the model comes from"

    model: str | None = flag(
        None, "Use this model file, saved by `knn fit`.", "FILE", short="-m", level="everyday"
    )
    train: str | None = flag(
        None, "Use this training file, and fit a model on the spot.", "FILE", level="everyday"
    )


@dataclass(frozen=True)
class QueryRows:
    data: str | None = data_argument("A file of rows, or - for standard input.", required=False)
    row: tuple[str, ...] = flag(
        (), "Type a row instead of giving DATA. Can be repeated.", "A=1,B=2", many="repeated"
    )

    def checked(self, call: Call) -> QueryRows:
        return call.dropping(self, {"row": "DATA is given too"}) if self.data is not None else self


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
    call: Call, options: Options, model: str | None = None, keep: Sequence[str] = ()
) -> Options:
    """Drop the options that a saved `model`, or a typed flag, leaves with no effect.

    With a model every option is dropped, except for typed conditions and those in `keep`.
    """
    if model is not None:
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


def load_or_fit(
    source: ModelSource,
    reading: Reading,
    options: Options,
    validation: Validation,
    search: Search,
    keep_id: bool = False,
    show: Sequence[str] = (),
) -> tuple[Model, list[str]]:
    """Return the model of --model or --train, and any notes on fitting it."""
    if source.model is not None:
        return load_as_asked(source.model, options, search, show), []
    return fit_file(str(source.train), reading, options, validation, search, keep_id, show)


def load_as_asked(path: str, options: Options, search: Search, show: Sequence[str]) -> Model:
    """Load a model, and apply the few options that need no new fit."""
    model = load_model(path, search, is_mapped=True)
    if options.same or options.within or options.before:
        model = model.holding(with_more_conditions(model.dataset, options))
    model = replace(model, dataset=with_shown(model.dataset, show))
    return model.voting_as(with_cutoff(model.spec, options.cutoff, model.dataset))
