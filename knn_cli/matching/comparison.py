"""How each pair of columns is compared, which the second file's cells decide."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema, TrainingLayout
from knn_cli.dataset.training.file import with_text
from knn_cli.errors import KnnError, listed, quoted
from knn_cli.features.encoder import EncodingsByName, usable_rows
from knn_cli.features.encoding import Encoding
from knn_cli.features.encodings import all_encodings
from knn_cli.features.kinds import counts_rows, kind_of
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
    """Columns are called by their names in the second file."""

    pairing: Pairing
    pairs: Pairs  # The pairing's pairs, without empty columns and identifiers.
    features: EncodingsByName  # The columns that are compared as numbers, dates or vectors.
    styles: Mapping[str, Style]

    @classmethod
    def of(cls, pairing: Pairing, second_table: Table) -> Comparison:
        pairs, features = dict(pairing.pairs), dict[str, type[Encoding]]()
        for name in pairing.pairs:
            column = second_table[name]
            kind = kind_of(column, name in pairing.second.unnamed, False)
            is_id = not pairing.is_on_map and (kind == "id" or counts_rows(column))
            if kind == "empty" or (is_id and not pairing.is_named and len(pairs) > 1):
                del pairs[name]
                continue
            if column.problem:
                raise KnnError(column.problem)
            _check_kinds_agree(pairing, name, column)
            if column.is_text:
                continue
            if pairing.is_on_map:
                features[name] = all_encodings()["longitude" if features else "latitude"]
            else:
                features[name] = all_encodings()[kind if kind in ("date", "vector") else "number"]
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
        # A gap is filled with the median, but that must not make it a duplicate of the median.
        if self.pairing.first is self.pairing.second:
            gaps = _gaps_as_categories(table.only(self.features))
            table = replace(table, columns=table.columns | gaps)
            features |= dict.fromkeys(gaps, encodings["category"])
        schema = Schema(features, None, None, None, False, TrainingLayout())
        return Dataset.of(schema.stored(table), schema)

    def first_requests(self) -> dict[str, ColumnRequest]:
        """Say how the first file's columns are to be read, so that they agree with the second's."""
        second = self.pairing.second
        numeric = second.names.find_all(second.reading.numeric, "--numeric")
        requests = {
            self.pairs[name]: ColumnRequest(each.reads, False, self.styles[name], name in numeric)
            for name, each in self.features.items()
        }
        texts = [self.pairs[name] for name in self.texts]
        return with_text(requests, [*texts, *self.pairing.same.values()])

    def queries(self, first_table: Table) -> Table:
        columns = {name: first_table[first_name] for name, first_name in self.pairs.items()}
        return self._with_joined_text(replace(first_table, columns=columns))

    def description(self) -> str:
        def named(names: Sequence[str]) -> str:
            return listed(n if n == self.pairs[n] else f"{self.pairs[n]}={n}" for n in names)

        ways = [f"{named(self.texts)} by spelling"] if self.texts else []
        if self.features:
            how = "in kilometres" if self.pairing.is_on_map else "as scaled numbers"
            ways.append(f"{named(list(self.features))} {how}")
        advice = "" if self.pairing.is_named else "; --on chooses the columns"
        return f"Compared {', and '.join(ways)}{advice}."

    def _with_joined_text(self, table: Table) -> Table:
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
        # A word after a number may be a street as well as a unit.
        may_be_address = any(map(str.isalpha, first.style.unit or ""))
        differ = has_numbers and not may_be_address and not any(map(is_number, second.values))
    else:
        has_words = first.is_text and bool(first.values) and not any(map(is_number, first.values))
        differ = has_words and second.vectors is None and not first.is_date
    if differ:
        kinds = ("numbers", "words") if second.is_text else ("words", "numbers")
        raise KnnError(
            f"{quoted(first.name)} holds {kinds[0]} in {pairing.first.name}, but {quoted(name)} "
            f"holds {kinds[1]} in {pairing.second.name}. Choose other columns with --on."
        )


def _gaps_as_categories(table: Table) -> dict[str, Column]:
    gaps = {f" no {name}": column.missing for name, column in table.columns.items()}
    return {n: Column(n, None, gap.astype(np.int32), "01") for n, gap in gaps.items() if gap.any()}
