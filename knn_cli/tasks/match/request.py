"""What the user asked `match` to do."""

from collections.abc import Sequence

from knn_cli.dataset.conditions import measured_columns
from knn_cli.errors import UsageError
from knn_cli.files.read.input import Input
from knn_cli.files.reader import HeaderHints
from knn_cli.matching.comparison import Comparison
from knn_cli.options import Options
from knn_cli.plain_data import plain_data
from knn_cli.table.names import folded


@plain_data
class MatchRequest:
    data: Input
    other: Input | None = None  # The second file, or None to look for the duplicates within `data`.
    on: Sequence[str] = ()  # The columns to compare. "a=b" pairs columns of different names.
    radius: float | None = None
    threshold: float | None = None  # The lowest score that matches, if the user gave one.
    k: int | None = None  # How many rows to list for each query, if the user gave that.
    one_to_one: bool = False  # Whether each row of the second file may be matched only once.
    merge: bool = False  # Whether to write one row for each group of duplicates.
    keep: Sequence[str] = ()  # The first file's columns to write. If it is empty, all are written.
    show: Sequence[str] = ()  # The same for the second file.

    def hints(self, options: Options) -> HeaderHints:
        """Return the column names that the user typed, which help to find each file's header."""
        pairs = *self.on, *options.same, *measured_columns(options)
        names = (name for pair in pairs for name in pair.split("="))
        return HeaderHints({folded(name) for name in names if not name.isdecimal()})

    def is_scored(self, comparison: Comparison) -> bool:
        """Return whether a score decides the matches, and refuse a threshold if none does."""
        decides = comparison.decides(self.radius)
        if self.threshold is not None and not decides:
            raise UsageError(
                "--threshold can have no effect: these columns are matched by distance, and get "
                f"no score. Use --radius to limit the distance. {comparison.description()}"
            )
        return decides
