"""What a training file's columns turned out to be."""

from collections.abc import Mapping, Sequence
from dataclasses import field

from knn_cli.dataset.derived import TIME, Sources
from knn_cli.features.encoder import EncodingsByName
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class TrainingLayout:
    """What later files are matched against."""

    positions: Mapping[str, int] = field(default_factory=dict)  # Of the columns kept, from 0.
    width: int = 0
    has_header: bool = True
    n_rows: int = 0  # Before any were left out.
    na: Sequence[str] = ()
    no_default_na: bool = False
    numeric: Sequence[str] = ()  # The columns in which an odd cell is a gap.
    # Whether it had an identifier that the model does not store; None if format 1 does not say.
    had_id: bool | None = False
    id_column: str | None = None  # That column's name, unless it was given to --ignore.

    @property
    def is_named_by_position(self) -> bool:
        """Whether the columns had no names, and so are called 1, 2, 3 and so on."""
        numbered = (name == str(place + 1) for name, place in self.positions.items())
        return not self.has_header and all(numbered)


@plain_data
class Schema:
    """Names are the training file's. How it wrote each column is in that column's `style`."""

    features: EncodingsByName  # In the file's order, but for latitude before longitude.
    target: str | None
    task: str | None  # "classify" or "regress", if there is a target.
    id: str | None
    case_sensitive: bool
    layout: TrainingLayout
    group: str | None = None  # Rows that share this column's value are held out together.
    # Whether the groups' keys come from their values, so that added rows can join their groups.
    has_group_keys: bool = False
    no_shuffle: bool = False  # Rows are scored from earlier rows only.
    sources: Sources = field(default_factory=dict)  # Of the cycles, and of TIME if there is one.

    @property
    def time(self) -> str | None:
        """The column along which rows are scored from earlier ones."""
        return self.sources.get(TIME)

    def source_of(self, name: str) -> str:
        """The file's column that holds, or gives, one of the model's."""
        return self.sources.get(name, name)

    @property
    def time_columns(self) -> set[str]:
        """The stored columns that say when a row was recorded: dates, cycles and the --time."""
        dates = (name for name, encoding in self.features.items() if encoding.reads == "date")
        return {*dates, *self.sources, *filter(None, [self.time])}

    @property
    def is_on_map(self) -> bool:
        """Whether the features are a latitude and a longitude in degrees, and nothing else."""
        return all(each.name in ("latitude", "longitude") for each in self.features.values())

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
        return [*self.features, *(name for name in others if name is not None)]

    def stored(self, table: Table) -> Table:
        """The columns that a model holds, each as numbers or as text but not both."""

        def column_named(name: str) -> Column:
            if name in self.features:
                return self.features[name].stored(table, name)
            if name in (self.id, self.label_column):
                return table[name].as_text()
            return table[name].as_numbers()

        columns = {name: column_named(name) for name in self.stored_columns}
        return Table(table.source, columns, table.lines, table.taken)


def main_score(task: str | None) -> str:
    return "accuracy" if task == "classify" else "rmse"
