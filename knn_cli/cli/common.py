"""The option groups that several commands share, and the settling of options that clash."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

from knn_cli.cli.binding import Call
from knn_cli.errors import UsageError
from knn_cli.flags import flag
from knn_cli.settings import Settings


def data_argument(help: str = "A CSV file, or - for standard input.", required: bool = True) -> Any:
    return flag(None, help, "DATA", positional=True, required=required)


@dataclass(frozen=True)
class General:
    panel: ClassVar[str] = "General"

    config: str | None = flag(
        None, "A YAML file of flags; a typed flag beats it.", "FILE", short="-c"
    )
    output: str | None = flag(None, "Write here instead of to standard output.", "FILE", short="-o")
    json: bool = flag(False, "Report as one JSON object.")
    quiet: bool = flag(False, "No notes and no progress bars.", short="-q")


@dataclass(frozen=True)
class ModelSource:
    panel: ClassVar[str] = "Where the model comes from"

    model: str | None = flag(None, "A model file from `knn fit`.", "FILE", short="-m")
    train: str | None = flag(None, "A training file, to fit on the spot.", "FILE")


@dataclass(frozen=True)
class QueryRows:
    data: str | None = data_argument("A CSV file of rows, or - for standard input.", required=False)
    row: tuple[str, ...] = flag(
        (), "A row typed in place of DATA. Can be repeated.", "A=1,B=2", many="repeated"
    )

    def checked(self, call: Call) -> "QueryRows":
        return call.dropping(self, {"row": "DATA is given too"}) if self.data is not None else self


def one_source(call: Call, source: ModelSource, required: bool = True) -> ModelSource:
    if source.model is not None and source.train is not None:
        if ("model" in call.typed) == ("train" in call.typed):
            raise UsageError("Give either --model or --train, not both.")
        return replace(source, **{"train" if "model" in call.typed else "model": None})
    if required and source == ModelSource():
        raise UsageError("Name a model with --model, or a training file with --train.")
    return source


def settled(
    call: Call, settings: Settings, model: str | None = None, keep: Sequence[str] = ()
) -> Settings:
    """The settings without those that a model, or a typed flag, leaves with no effect."""
    if model is not None:
        reason = "the model's own settings stand. To change one, fit again or use --train"
        return call.dropping(
            settings, {f.name: reason for f in fields(Settings) if f.name not in keep}
        )
    from knn_cli.tasks.conflicts import conflicts

    if "features" in call.typed and "ignore" not in call.typed:
        settings = replace(settings, ignore=())
    if {"metric", "text", "task"} & set(call.typed):
        return call.dropping(settings, conflicts(settings))
    return settings


def without_target(call: Call, settings: Settings) -> Settings:
    """The settings without those that would have to be learned from a target."""
    reasons = {"k": "auto needs a target"} if settings.k == "auto" else {}
    if settings.learns_weights:
        reasons["feature_weights"] = "learn needs a target"
    return settled(call, call.dropping(settings, reasons))
