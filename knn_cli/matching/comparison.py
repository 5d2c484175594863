"""Deciding how each pair of columns is compared, from the cells of the second file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema, TrainingColumns
from knn_cli.dataset.training.file import with_text
from knn_cli.errors import KnnError, listed, quoted
from knn_cli.features.encoder import EncodingsByName, usable_rows
from knn_cli.features.encoding import Encoding
from knn_cli.features.encodings import all_encodings
from knn_cli.features.kinds import kind_of, looks_like_row_numbers
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.values.numbers import is_number
from knn_cli.matching.pairing import Pairing, Pairs
from knn_cli.plain_data import plain_data
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.table.cells import Cells
from knn_cli.table.column import MISSING, Column, Style
from knn_cli.table.table import Table

# The name of the column that holds a row's texts, joined. No file has a column of this name, since
# names lose their outer spaces.
TEXT = " text"


@plain_data
class Comparison:
    """How two files' rows are compared. Columns go by their names in the second file."""

    pairing: Pairing
    pairs: Pairs  # The pairing's pairs, without empty columns and identifiers.
    features: EncodingsByName  # The columns that are compared as numbers, dates or vectors.
    styles: Mapping[str, Style]  # How the second file writes each paired column.

    @classmethod
    def of(cls, pairing: Pairing, second_table: Table) -> Comparison:
        pairs, features = dict(pairing.pairs), dict[str, type[Encoding]]()
        for name in pairing.pairs:
            column = second_table[name]
            kind = kind_of(column, name in pairing.second.unnamed, False)
            is_id = not pairing.is_on_map and (kind == "id" or looks_like_row_numbers(column))
            if kind == "empty" or (is_id and not pairing.is_named and len(pairs) > 1):
                del pairs[name]
                continue
            if column.problem:
                raise KnnError(column.problem)
            _check_kinds_agree(pairing, name, column)
            if column.is_text:
                continue
            if pairing.is_on_map:
                encoding = "longitude" if features else "latitude"  # The latitude is paired first.
            else:
                encoding = kind if kind in ("date", "vector") else "number"
            features[name] = all_encodings()[encoding]
        if not pairs or (pairing.is_on_map and len(features) < 2):
            raise KnnError(
                f"{pairing.first.name} and {pairing.second.name} have no filled column to be "
                "compared by, identifiers aside. Name some with --on a,b or --on a=b."
            )
        return cls(pairing, pairs, features, {name: second_table[name].style for name in pairs})

    @property
    def texts(self) -> list[str]:
        """The columns that are joined into one text, and compared by spelling."""
        return [name for name in self.pairs if name not in self.features]

    @property
    def spec(self) -> Spec:
        if self.pairing.is_on_map:
            return Spec("haversine", OWN_SCALE)
        return Spec("euclidean" if self.features else "cosine", OWN_SCALE)

    def dataset(self, second_table: Table) -> Dataset:
        """Return the second file's rows that have something to be compared by."""
        encodings, features = all_encodings(), dict(self.features)
        if self.texts:
            features[TEXT] = encodings["trigrams"]
        table = self._with_joined_text(second_table)
        table = table.take(np.flatnonzero(usable_rows(table, features)))
        if not len(table):
            raise KnnError(f"{table.source}: no row has anything to be compared by.")
        # A gap is filled with the median, so its row could pass for a duplicate of one that really
        # holds the median. An extra feature that marks the gaps keeps the two apart.
        if self.pairing.first is self.pairing.second:
            gaps = _gaps_as_categories(table.only(self.features))
            table = replace(table, columns=table.columns | gaps)
            features |= dict.fromkeys(gaps, encodings["category"])
        schema = Schema(
            features,
            target=None,
            task=None,
            id=None,
            case_sensitive=False,
            training_columns=TrainingColumns(),
        )
        return Dataset.of(schema.stored(table), schema)

    def first_requests(self) -> dict[str, ColumnRequest]:
        """Say how the first file's columns are to be read, so that they agree with the second's."""
        second = self.pairing.second
        numeric = second.names.find_all(second.reading.numeric, "--numeric")
        requests = {
            self.pairs[name]: ColumnRequest(
                encoding.reads, training=self.styles[name], odd_is_gap=name in numeric
            )
            for name, encoding in self.features.items()
        }
        texts = [self.pairs[name] for name in self.texts]
        return with_text(requests, [*texts, *self.pairing.same.values()])

    def queries(self, first_table: Table) -> Table:
        """Return the first file's rows, with the same columns as the dataset."""
        columns = {name: first_table[first_name] for name, first_name in self.pairs.items()}
        return self._with_joined_text(replace(first_table, columns=columns))

    def description(self) -> str:
        """Return a note that tells the user which columns were compared, and how."""

        def named(names: Sequence[str]) -> str:
            return listed(n if n == self.pairs[n] else f"{self.pairs[n]}={n}" for n in names)

        ways = [f"{named(self.texts)} by spelling"] if self.texts else []
        if self.features:
            how = "in kilometres" if self.pairing.is_on_map else "as scaled numbers"
            ways.append(f"{named(list(self.features))} {how}")
        advice = "" if self.pairing.is_named else "; --on chooses the columns"
        return f"Compared {', and '.join(ways)}{advice}."

    def _with_joined_text(self, table: Table) -> Table:
        """Return the table with its text columns replaced by one, `TEXT`, that joins them."""
        columns = {name: table[name] for name in self.features}
        if self.texts:
            texts = (Cells(table[n].text_codes, table[n].values).each(str) for n in self.texts)
            # The empty text comes first, so that it gets the code 0, which then becomes MISSING.
            cells = Cells.of(["", *(" ".join(row).strip() for row in zip(*texts))])
            columns[TEXT] = Column(TEXT, None, cells.codes[1:] + MISSING, cells.values[1:])
        return replace(table, columns=columns)


def _check_kinds_agree(pairing: Pairing, name: str, second: Column) -> None:
    """Refuse to compare words with numbers. The first file is judged by its first rows."""
    first = pairing.first.sample(pairing.pairs[name])
    if second.is_text:
        has_numbers = first.numbers is not None and not first.missing.all()
        # A cell such as "12 Broadway" is read as a number with a unit, but may be an address.
        may_be_address = any(map(str.isalpha, first.style.unit or ""))
        differ = has_numbers and not may_be_address and not any(map(is_number, second.values))
    else:
        has_words = first.is_text and bool(first.values) and not any(map(is_number, first.values))
        differ = has_words and second.vectors is None and not first.is_date
    if differ:
        first_kind, second_kind = ("numbers", "words") if second.is_text else ("words", "numbers")
        raise KnnError(
            f"{quoted(first.name)} holds {first_kind} in {pairing.first.name}, but {quoted(name)} "
            f"holds {second_kind} in {pairing.second.name}. Choose other columns with --on."
        )


def _gaps_as_categories(table: Table) -> dict[str, Column]:
    """Return a category for each column that has gaps. It is 1 in those rows, and otherwise 0."""
    gaps = {f" no {name}": column.missing for name, column in table.columns.items()}
    return {
        name: Column(name, codes=is_gap.astype(np.int32), values=("0", "1"))
        for name, is_gap in gaps.items()
        if is_gap.any()
    }
