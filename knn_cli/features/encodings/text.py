"""Encodes free text as the TF-IDF weights of its words."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features import tfidf
from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Encoding, Fitting
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table


@plain_data
class Text(Encoding):
    name, label, priority, reads, is_block = "words", "text", 3, "text", True
    makes_words = True

    values: Sequence[str] = ()  # The vocabulary, sorted.
    idf: Sequence[float] = ()  # Each word's inverse document frequency.
    # Whether a text with only unknown words differs from an empty one. It is False only for a model
    # file whose format is older than 3.
    separates_unknown: bool = False

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        if facts.role == "text":
            return True
        is_text = facts.is_named and facts.kind == "text"
        return is_text and any(map(tfidf.has_word, facts.column.used_values))

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        words, idf = tfidf.fit_words(table[name])
        # A fold may hold none of a sparse column's words, which is no error. `values` still lists
        # the cells of the whole file, so the error is raised only if none of those has a word.
        if not words and not any(map(tfidf.has_word, table[name].values)):
            raise KnnError(f"{table.source}: {quoted(name)} holds no word of two or more letters.")
        return cls(words, idf.tolist(), separates_unknown=True)

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        column, (vocabulary, idf) = table[name], self._vocabulary
        words = tfidf.encode_words(column, vocabulary, idf)
        # A row with no known word holds only the placeholder, which is the last word.
        wordless = words.word.take(words.offsets[:-1]) == words.n_words - 1
        n_wordless = int(np.count_nonzero(wordless & ~column.missing))
        if not self.separates_unknown or not n_wordless:
            return EncodedColumn(words=words, n_wordless=n_wordless)
        # A text of unknown words should not match the empty texts. Giving its placeholder a weight
        # of 0 makes it equally far from every row.
        rows = np.flatnonzero(wordless)
        is_unknown = [tfidf.has_word(column.text_of(row)) for row in rows.tolist()]
        weight = words.weight.copy()
        weight[words.offsets.take(rows[is_unknown])] = 0
        return EncodedColumn(
            words=replace(words, weight=weight), is_uninformative=wordless, n_wordless=n_wordless
        )

    @cached_property
    def _vocabulary(self) -> tuple[dict[str, int], Floats]:
        return dict(zip(self.values, range(len(self.values)))), np.array(self.idf)

    def fits_column(self, column: Column) -> bool:
        return len(self.idf) == len(self.values) > 0 and all(1 <= idf < 100 for idf in self.idf)

    def summary(self, column: Column) -> str:
        return counted(len(self.values), "word")
