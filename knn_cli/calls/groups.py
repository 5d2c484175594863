"""The groups of options that name a command's inputs and outputs."""

from dataclasses import dataclass
from typing import Any, ClassVar

from knn_cli.files.read.input import Input
from knn_cli.flags import flag
lazy from knn_cli.model.model import Model

# A model file's path, or a model that a Python caller has in memory.
type ModelInput = str | Model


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

    model: ModelInput | None = flag(
        None, "Use this model file, saved by `knn fit`.", "FILE", short="-m", level="everyday"
    )
    train: Input | None = flag(
        None, "Use this training file, and fit a model on the spot.", "FILE", level="everyday"
    )


@dataclass(frozen=True)
class QueryRows:
    data: Input | None = data_argument("A file of rows, or - for standard input.", required=False)
    row: tuple[str, ...] = flag(
        (), "Type a row instead of giving DATA. Can be repeated.", "A=1,B=2", many="repeated"
    )
