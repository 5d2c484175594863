"""For `match`: which columns of two files are compared, and how. The two may be one file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.dataset.coordinates import coordinates_among
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.schema import Schema, TrainingLayout
from knn_cli.dataset.training.file import id_like_columns, with_numeric, with_text
from knn_cli.errors import KnnError, listed, quoted
from knn_cli.features.encoder import usable_rows
from knn_cli.features.encoding import Encoding
from knn_cli.features.encodings import all_encodings
from knn_cli.features.kinds import counts_rows, kind_of
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.values.numbers import is_number
from knn_cli.options import Options
from knn_cli.spec import OWN_SCALE, Spec
from knn_cli.table.cells import Cells
from knn_cli.table.column import MISSING, Column
from knn_cli.table.table import Table

# The column of a row's texts, joined. No file has one of this name, with its outer space.
TEXT = " text"

# For each column of the second file, that of the first which it is compared with.
Pairs = dict[str, str]


def pairs_named(wanted: Sequence[str], first: Source, second: Source, flag: str) -> Pairs:
    pairs: Pairs = {}
    for each in first.names.rejoined(wanted):
        mine, is_pair, theirs = each.partition("=")
        if not is_pair or first.names.named(each):
            mine = theirs = each
        sides = first.names.matching(mine), second.names.matching(theirs)
        for source, other, name, found in zip(
            (first, second), (second, first), (mine, theirs), sides
        ):
            if not found:
                advice = f" To pair it with another name in {other.name}, write {flag} A=B."
                raise KnnError(
                    f"{source.names.not_found(name, flag)}{'' if first is second else advice}"
                )
        if len(sides[0]) != len(sides[1]):
            raise KnnError(
                f"{quoted(each)} names other columns in {first.name} than in {second.name}."
            )
        pairs |= dict(zip(sides[1], sides[0]))
    return pairs


class Pairing:
    """Call `dataset` on the second file's table, and then `queries` on the first's."""

    def __init__(
        self,
        first: Source,
        second: Source,
        on: Sequence[str],
        same: Sequence[str],
        options: Options,
    ) -> None:
        self._first, self._second, self._is_named = first, second, bool(on)
        self.same = pairs_named(same, first, second, "--same")
        self.pairs = pairs_named(on, first, second, "--on") or self._unasked_pairs(options)
        mine, theirs = coordinates_among(self.pairs.values()), coordinates_among(self.pairs)
        self._is_on_map = len(self.pairs) == 2 and bool(mine or theirs)
        if self._is_on_map:  # The latitude comes first.
            order = theirs or sorted(self.pairs, key=lambda name: mine.index(self.pairs[name]))
            self.pairs = {name: self.pairs[name] for name in order}
        as_text = first.names.find_all(options.categorical, "--categorical")
        self._texts = [name for name, own in self.pairs.items() if own in as_text]

    def _unasked_pairs(self, options: Options) -> Pairs:
        first, second = self._first, self._second
        ignored = first.names.find_all([*options.ignore, *filter(None, [options.id])], "--ignore")
        unused = {*ignored, *self.same.values()}
        mine = coordinates_among([name for name in first.names.all if name not in unused])
        if mine and (theirs := coordinates_among(second.names.all)):
            return dict(zip(theirs, mine))
        ids, unused = id_like_columns(second), unused.union(id_like_columns(first))
        shared = (
            (second.names.named(name), name) for name in first.names.all if name not in unused
        )
        return {name: own for name, own in shared if name is not None and name not in ids}

    def second_requests(self) -> dict[str, ColumnRequest]:
        kinds = ColumnRequest("number" if self._is_on_map else "measure"), ColumnRequest("text")
        requests = {name: kinds[name in self._texts] for name in self.pairs}
        return with_text(with_numeric(requests, self._second), self.same)

    def dataset(self, table: Table) -> tuple[Dataset, Spec]:
        """Of the rows that have something to be compared by."""
        self._choose_columns(table)
        encodings, features = all_encodings(), dict(self._features)
        if self._texts:
            features[TEXT] = encodings["trigrams"]
        table = self._encodable(table)
        table = table.take(np.flatnonzero(usable_rows(table, features)))
        if not len(table):
            raise KnnError(f"{table.source}: no row has anything to be compared by.")
        # A gap is filled with the median, but is no duplicate of it.
        if self._first is self._second:
            gaps = _gaps_as_categories(table.only(self._features))
            table = replace(table, columns=table.columns | gaps)
            features |= dict.fromkeys(gaps, encodings["category"])
        metric = "haversine" if self._is_on_map else "euclidean" if self._features else "cosine"
        schema = Schema(features, None, None, None, False, TrainingLayout())
        return Dataset.of(schema.stored(table), schema), Spec(metric, OWN_SCALE)

    def _choose_columns(self, table: Table) -> None:
        """Drop the pairs that are empty or are ids, and sort the rest into texts and features."""
        self._features: dict[str, type[Encoding]] = {}
        for name in list(self.pairs):
            column = table[name]
            kind = kind_of(column, name in self._second.unnamed, False)
            is_id = not self._is_on_map and (kind == "id" or counts_rows(column))
            if kind == "empty" or (is_id and not self._is_named and len(self.pairs) > 1):
                del self.pairs[name]
                continue
            if column.problem:
                raise KnnError(column.problem)
            self._check_kinds(name, column)
            if not column.is_text:
                own = kind if kind in ("date", "vector") else "number"
                place = "longitude" if self._features else "latitude"
                self._features[name] = all_encodings()[place if self._is_on_map else own]
        self._texts = [name for name in self.pairs if name not in self._features]
        self._styles = {name: table[name].style for name in self.pairs}
        if not self.pairs or (self._is_on_map and len(self._features) < 2):
            raise KnnError(
                f"{self._first.name} and {self._second.name} have no filled column to be compared "
                "by, identifiers aside. Name some with --on a,b or --on a=b."
            )

    def first_requests(self) -> dict[str, ColumnRequest]:
        numeric = self._second.names.find_all(self._second.reading.numeric, "--numeric")
        requests = {
            self.pairs[name]: ColumnRequest(each.reads, False, self._styles[name], name in numeric)
            for name, each in self._features.items()
        }
        return with_text(requests, [*map(self.pairs.__getitem__, self._texts), *self.same.values()])

    def queries(self, table: Table) -> Table:
        return self._encodable(
            replace(table, columns={n: table[own] for n, own in self.pairs.items()})
        )

    def description(self) -> str:
        def named(names: Sequence[str]) -> str:
            return listed(n if n == self.pairs[n] else f"{self.pairs[n]}={n}" for n in names)

        ways = [f"{named(self._texts)} by spelling"] if self._texts else []
        if self._features:
            how = "in kilometres" if self._is_on_map else "as scaled numbers"
            ways.append(f"{named(list(self._features))} {how}")
        advice = "" if self._is_named else "; --on chooses the columns"
        return f"Compared {', and '.join(ways)}{advice}."

    def _encodable(self, table: Table) -> Table:
        columns = {name: table[name] for name in self._features}
        if self._texts:
            texts = (
                Cells(table[name].text_codes, table[name].values).each(str) for name in self._texts
            )
            # The empty text comes first, so that it gets the code 0.
            cells = Cells.of(["", *(" ".join(row).strip() for row in zip(*texts))])
            columns[TEXT] = Column(TEXT, None, cells.codes[1:] + MISSING, cells.values[1:])
        return replace(table, columns=columns)

    def _check_kinds(self, name: str, theirs: Column) -> None:
        """By the first file's first rows."""
        own = self.pairs[name]
        mine = self._first.sample(own)
        has_words = mine.is_text and mine.values and not any(map(is_number, mine.values))
        if theirs.is_text:
            # A word after a number may be a street as well as a unit.
            differ = mine.numbers is not None and not mine.missing.all()
            differ = differ and not any(map(str.isalpha, mine.style.unit or ""))
            differ = differ and not any(map(is_number, theirs.values))
        else:
            differ = bool(has_words) and theirs.vectors is None and not mine.is_date
        if differ:
            kinds = ("numbers", "words") if theirs.is_text else ("words", "numbers")
            raise KnnError(
                f"{quoted(own)} holds {kinds[0]} in {self._first.name}, but {quoted(name)} holds "
                f"{kinds[1]} in {self._second.name}. Choose other columns with --on."
            )


def _gaps_as_categories(table: Table) -> dict[str, Column]:
    gaps = {f" no {name}": column.missing for name, column in table.columns.items()}
    return {n: Column(n, None, gap.astype(np.int32), "01") for n, gap in gaps.items() if gap.any()}
