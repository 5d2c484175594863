"""The second file as a model's training rows, for matching by distance."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.features.notes import EncodingNotes
from knn_cli.matching.comparison import Comparison
from knn_cli.matching.conditions import PairConditions
from knn_cli.matching.distance.features import TEXT, Features
from knn_cli.matching.distance.nearest import Nearest, Queries, Space
from knn_cli.matching.score.candidates import ANYTHING_SHARED
from knn_cli.matching.ways import plain_text
from knn_cli.model.fit import fit
from knn_cli.model.listing import about_radius
from knn_cli.options import Options, Search
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics import metric_named
from knn_cli.table.column import MISSING, Column
from knn_cli.table.table import Table


class Reference:
    """The second file's rows, among which matches are sought."""

    def __init__(
        self,
        comparison: Comparison,
        table: Table,
        radius: float | None,
        options: Options,
        search: Search,
    ) -> None:
        self._comparison, self._typed_radius = comparison, radius
        self._features = features = Features(comparison, table)
        self._model = model = fit(features.dataset(table), features.spec, search)
        # Each training row's position in the file. Rows with nothing to compare were dropped.
        self.file_rows = model.dataset.table.row_numbers - 1
        self._conditions = PairConditions(
            comparison.pairing,
            table.take(self.file_rows),
            options.case_sensitive,
            self._exact_text(model.dataset.table),
        )
        is_marked = np.isin(features.amounts, features.marked)
        space = Space(metric_named(model.spec.metric), self._geometry(), search, is_marked)
        rows = replace(model.encoded.rows, condition_values=self._conditions.of_second)
        self.nearest = Nearest(space, rows)
        self.radius = radius
        if model.spec.metric == "cosine":
            self.radius = min(1.0 if radius is None else radius, ANYTHING_SHARED)

    def _geometry(self) -> Geometry:
        """Return the model's geometry, except that a constant column still counts.

        Such a column has no spread to scale by, so differences are taken relative to its value.
        """
        geometry, n_amounts = self._model.geometry, len(self._features.amounts)
        is_constant = (geometry.factors == 0) & (np.arange(len(geometry.factors)) < n_amounts)
        relative = np.reciprocal(np.abs(geometry.center).clip(1))
        factors = np.where(is_constant, relative, geometry.factors)
        return replace(geometry, factors=factors, conditions=self._conditions.rule)

    def _exact_text(self, features: Table) -> Column | None:
        """At a radius of 0, return the text as a column in which rows must agree.

        That needs no search, and it tells 10002 from 100002, whose trigrams are alike.
        """
        if self._typed_radius != 0 or TEXT not in features.columns:
            return None
        text = plain_text(features[TEXT], "spelling")
        # The prefix stops long numbers from being rounded, and makes a gap agree with a gap.
        values = [f"text {value}" for value in ["", *text.values]]
        return Column(TEXT, codes=text.text_codes - MISSING, values=values)

    def encode(self, first_table: Table) -> tuple[Queries, Ints, EncodingNotes]:
        """Return some rows of the first file as queries, those that can be searched, and notes."""
        features = self._features.of(self._comparison.renamed(first_table))
        encoded = self._model.encode(features)
        is_searchable = encoded.usable & self._features.has_anything(features)
        if self._model.spec.metric == "cosine":
            # A text that shares no trigram with the second file can match nothing. The last two
            # word codes stand for "unknown trigrams" and "no trigrams", and a text's codes are
            # sorted, so its first code shows whether it has a known trigram.
            (text,) = encoded.rows.texts
            is_searchable &= text.word.take(text.offsets[:-1]) < text.n_words - 2
        values = self._conditions.of_first(first_table, self._exact_text(features))
        points = replace(encoded.rows, condition_values=values)
        gaps = [features[name].missing for name in self._features.amounts]
        queries = Queries(points, np.column_stack(gaps) if gaps else None)
        return queries, np.flatnonzero(is_searchable), encoded.notes

    def notes(self, query_notes: EncodingNotes | None = None) -> list[str]:
        notes = about_radius(self._model, self._typed_radius)
        # Numbers outside the second file's range usually suggest another unit. Coordinates outside
        # it are only a distant place, and need no note.
        if query_notes is not None and self._model.spec.metric != "haversine":
            notes += query_notes.about_ranges(self._comparison.pairing.first.name)
        return notes
