"""Free text, as TF-IDF weights of its words."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features import tfidf
from knn_cli.features.encoding import Block, ColumnFacts, Encoding, Fitting
from knn_cli.features.notes import EncodingNotes
from knn_cli.plain_data import plain_data
from knn_cli.table import Column, Table


@plain_data
class Text(Encoding):
    name, priority, reads = "words", 6, "text"

    values: Sequence[str] = ()  # The words, sorted.
    idf: Sequence[float] = ()

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return facts.role == "text"

    @classmethod
    def fit(cls, table: Table, name: str, fitting: Fitting) -> Self:
        words, idf = tfidf.fit_words(table[name])
        if not words:
            raise KnnError(f"{table.source}: {quoted(name)} holds no word of two or more letters.")
        return cls(words, idf.tolist())

    def transform(self, table: Table, name: str, fitting: Fitting, notes: EncodingNotes) -> Block:
        words = tfidf.encode_words(table[name], *self._vocabulary)
        wordless = words.word.take(words.offsets[:-1]) == words.n_words - 1
        notes.wordless = int(np.count_nonzero(wordless & ~table[name].missing))
        return Block(words=words)

    @cached_property
    def _vocabulary(self) -> tuple[dict[str, int], Floats]:
        return dict(zip(self.values, range(len(self.values)))), np.array(self.idf)

    def fits_column(self, column: Column) -> bool:
        return len(self.idf) == len(self.values) > 0 and all(1 <= idf < 100 for idf in self.idf)

    def summary(self, column: Column) -> str:
        return counted(len(self.values), "word")
