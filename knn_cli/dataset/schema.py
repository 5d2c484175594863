"""What a training file's columns turned out to be."""

from collections.abc import Mapping, Sequence
from dataclasses import field

from knn_cli.dataset.derived import TIME, Sources
from knn_cli.features.conditions import SAME_PREFIX, Condition
from knn_cli.features.encoder import EncodingsByName
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column, FrameType
from knn_cli.table.table import Table


@plain_data
class TrainingColumns:
    """Facts about the training file that are needed to read another file in the same way."""

    # The position in the file, from 0, of each column that the model uses.
    positions: Mapping[str, int] = field(default_factory=dict)
    width: int = 0  # How many columns the file had, used or not.
    has_header: bool = True
    is_frame: bool = False  # Whether the rows came from a data frame, whose index is not kept.
    n_rows: int = 0  # How many rows the file had, before any were left out.
    na: Sequence[str] = ()
    no_default_na: bool = False
    numeric: Sequence[str] = ()  # The columns of --numeric, in which any non-number is a gap.
    # Whether the file had an identifier that the model does not store. It is None for a model file
    # of format 1, which does not say.
    had_id: bool | None = False
    id_column: str | None = None  # That identifier's name, unless it was given to --ignore.

    @property
    def is_named_by_position(self) -> bool:
        """Whether the columns had no names, and so are called 1, 2, 3 and so on."""
        numbered = (name == str(place + 1) for name, place in self.positions.items())
        return not self.has_header and all(numbered)


@plain_data
class Schema:
    """The role of each column, under the name that it has in the training file.

    How the file wrote a column's cells is not here, but in that column's `style`.
    """

    features: EncodingsByName  # In the file's order, except that latitude precedes longitude.
    target: str | None
    task: str | None  # "classify" or "regress", if there is a target.
    id: str | None
    case_sensitive: bool
    training_columns: TrainingColumns
    group: str | None = None  # Rows that share this column's value are held out together.
    # Whether the groups' keys are hashes of their values, which lets added rows join their groups.
    has_group_keys: bool = False
    no_shuffle: bool = False  # Whether each row is scored only from the rows above it in the file.
    sources: Sources = field(default_factory=dict)  # The source of each derived column.
    conditions: Sequence[Condition] = ()  # What a row must meet to be a query's neighbour.

    @property
    def condition_columns(self) -> list[str]:
        """The names under which the conditions' columns are stored."""
        return list(dict.fromkeys(condition.stored_name for condition in self.conditions))

    @property
    def before(self) -> str | None:
        return next((each.column for each in self.conditions if each.kind == "before"), None)

    @property
    def is_scored_from_own_past(self) -> bool:
        """Whether --before is what keeps a held-out row from seeing itself and later rows."""
        return self.time is not None and self.time == self.before and self.group is None

    @property
    def time(self) -> str | None:
        """The name of the file's column along which validation goes forward in time, if any."""
        return self.sources.get(TIME)

    def source_of(self, name: str) -> str:
        """Return the name of a derived column's source. Any other name is returned unchanged."""
        return self.sources.get(name, name)

    @property
    def time_columns(self) -> set[str]:
        """The names of the columns that say when a row was observed: dates, cycles and --time."""
        dates = (name for name, encoding in self.features.items() if encoding.reads == "date")
        timeless = {
            c.stored_name for c in self.conditions if not c.is_date and c.column != self.time
        }
        return {*dates, *(self.sources.keys() - timeless), *filter(None, [self.time])}

    @property
    def is_on_map(self) -> bool:
        """Whether the features are a latitude and a longitude in degrees, and nothing else."""
        encodings = self.features.values()
        return all(encoding.name in ("latitude", "longitude") for encoding in encodings)

    @property
    def label_column(self) -> str | None:
        return self.target if self.task == "classify" else None

    @property
    def main_score(self) -> str:
        return main_score(self.task)

    @property
    def stored_columns(self) -> list[str]:
        """The names of the columns that a model holds."""
        others = self.target, self.id, None if self.time is None else TIME
        return [
            *self.features,
            *self.condition_columns,
            *(name for name in others if name is not None),
        ]

    def stored(self, table: Table) -> Table:
        """Return the columns that a model holds, each as numbers or as text but not both."""

        def column_named(name: str) -> Column:
            if name in self.features:
                return self.features[name].stored(table, name)
            if name in (self.id, self.label_column) or name.startswith(SAME_PREFIX):
                return table[name].as_text()
            return table[name].as_numbers()

        columns = {name: column_named(name) for name in self.stored_columns}
        for name, column in columns.items():
            # A column's categories may name people who are not among the rows, so only the target's
            # are kept.
            if (known := column.style.frame_type) is not None and name != self.label_column:
                columns[name] = column.styled(frame_type=FrameType(known.dtype, known.holds))
        return Table(table.source, columns, table.lines, table.taken)


def main_score(task: str | None) -> str:
    return "accuracy" if task == "classify" else "rmse"
