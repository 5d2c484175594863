"""From a table's features to the coordinates z and u: all that kriging learns."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, changes
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.kriging import word_scores
from knn_cli.learn.kriging.basis import MAX_VALUES, Basis, Design, Term, TermKind
from knn_cli.learn.kriging.training import train
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import each_strip, serial_blas
from knn_cli.search.points import Points
from knn_cli.search.words import Words

MAX_CLASSES = 200
# Each class has a score of its own, so with more there are none.
_MAX_SCORED_CLASSES = 32
_MAX_TRAINING_ROWS, _MAX_TRAINING_CELLS = 20_000, 4_000_000


@plain_data
class Input:
    """One feature of some rows. It has numbers, codes or words."""

    missing: Bools
    numbers: Floats | None = None  # (n_rows, width), scaled
    is_cycle: bool = False
    codes: Ints | None = None
    n_values: int = 0
    words: Words | None = None

    @property
    def is_scored(self) -> bool:
        return self.words is not None or self.n_values > MAX_VALUES

    def scored_words(self) -> Words | None:
        if self.codes is not None and self.is_scored:
            return word_scores.as_words(self.codes, self.n_values)
        return self.words


@plain_data
class Kriging:
    """Every field is an array, and goes in the model file under its name."""

    shape: Ints  # These four are the `Basis`.
    column: Ints
    low: Floats
    width: Floats
    dimension: Ints
    to_z: Floats
    to_u: Floats
    linear_map: Floats
    common_words: Ints  # (n_texts, n_common), each of which has a 0/1 function
    effects: Floats  # (n_words of all the scored features, n_targets)
    training_scores: Floats  # (n_rows, n_scores), each from other folds
    importance: Floats  # (n_features,) the largest is 1
    size_and_noise: Floats

    @classmethod
    def fit(
        cls,
        inputs: Sequence[Input],
        y: Floats,
        n_classes: int | None,
        order: Ints,
        records: Ints,
        dependence: Dependence,
        seed: int,
    ) -> Self:
        """`order` is a shuffle that the rows' contents decide. Along it, `records` numbers them as
        they first appear, with one number for all the repeats of a record. `dependence` is along
        `order` too."""
        targets = _targets(y.take(order), n_classes)
        n_scored = targets.shape[1] if targets.shape[1] <= _MAX_SCORED_CLASSES else 0
        effects, held_out = [np.empty((0, n_scored))], [np.empty((len(y), 0))]
        units = records if dependence.groups is None else dependence.groups
        for each in inputs if n_scored else ():
            if (words := each.scored_words()) is not None:
                prior = word_scores.CATEGORY_PRIOR if each.words is None else word_scores.TEXT_PRIOR
                effects.append(word_scores.fit_effects(words := words.take(order), targets, prior))
                held_out.append(word_scores.held_out_scores(words, targets, prior, units))
        scores = np.hstack(held_out).take(order.argsort(), axis=0)

        texts = (each.words for each in inputs if each.words is not None)
        common_words = np.array(list(map(word_scores.commonest, texts)), int).reshape(
            -1, word_scores.N_COMMON
        )
        sample = np.unique(records, return_index=True)[1][:_MAX_TRAINING_ROWS]
        values, terms = _values(inputs, common_words, scores, n_scored, order.take(sample))
        design = Design.of(values, terms)
        n_kept = _MAX_TRAINING_CELLS // len(design.term)
        functions = design.basis(values[:n_kept])
        functions = (functions - functions.mean(axis=0)).astype(np.float32)
        kept = sample[:n_kept]
        with serial_blas():
            found = train(
                design, functions, targets[kept], dependence.take(kept), len(sample), seed
            )

        starts = np.flatnonzero(changes(design.dimension))
        spread = np.add.reduceat(functions * found.to_z, starts, axis=1).var(axis=0)
        in_z = np.bincount(design.feature.take(starts), spread, len(inputs))
        in_u = np.bincount(design.feature, functions.var(axis=0) * found.to_u**2, len(inputs))
        importance = np.sqrt(found.size * -np.expm1(-in_z) + in_u)
        basis = design.basis
        return cls(
            *(basis.shape, basis.column, basis.low, basis.width, design.dimension),
            *(found.to_z, found.to_u, found.linear_map, common_words, np.vstack(effects), scores),
            importance=(importance / (importance.max() or 1)).round(6),
            size_and_noise=np.array([found.size, found.noise]),
        )

    @property
    def n_dimensions(self) -> int:
        return int(self.dimension[-1]) + 1

    def points(self, inputs: Sequence[Input], are_training_rows: bool = False) -> Points:
        """z as the numbers, with u carried along. No row affects another."""
        n_rows, n_scored = len(inputs[0].missing), self.effects.shape[1]
        scores = self.training_scores if are_training_rows else self._scores(inputs)
        basis = Basis(self.shape, self.column, self.low, self.width)
        starts = np.flatnonzero(changes(self.dimension))
        z, u = np.empty((n_rows, len(starts))), np.empty((n_rows, len(self.to_u)), np.float32)

        def fill(rows: slice) -> None:
            functions = basis(_values(inputs, self.common_words, scores, n_scored, rows)[0])
            u[rows] = functions * self.to_u
            z[rows] = np.add.reduceat(functions * self.to_z, starts, axis=1)
            if self.linear_map.size:  # Not BLAS, whose rounding depends on the other rows.
                z[rows] = np.einsum("nj,ji->ni", z[rows], self.linear_map)

        each_strip(fill, n_rows, min(len(self.to_u), 64))
        return Points(z, np.empty((n_rows, 0), np.int32), np.empty((n_rows, 0)), carried=u)

    def _scores(self, inputs: Sequence[Input]) -> Floats:
        scores, start = [np.empty((len(inputs[0].missing), 0))], 0
        for each in inputs if self.effects.shape[1] else ():
            if (words := each.scored_words()) is not None:
                scores.append(word_scores.scores_of(words, self.effects[start:]))
                start += words.n_words
        return np.hstack(scores)


def _targets(y: Floats, n_classes: int | None) -> Floats:
    """(n_rows, n_targets), centred, with a mean square of 1. Two classes need only one column."""
    if n_classes is None or n_classes <= 2:
        columns = y[:, None] / (float(np.abs(y).max()) or 1)
    else:
        columns = (y[:, None] == np.arange(n_classes)).astype(float)
    columns = columns - columns.mean(axis=0)
    targets: Floats = columns / (float(np.sqrt(np.square(columns).mean())) or 1)
    return targets


def _values(
    inputs: Sequence[Input], common_words: Ints, scores: Floats, n_scored: int, rows: Ints | slice
) -> tuple[Floats, list[Term]]:
    """The matrix that a basis works on, and its terms. Model files rely on their order."""
    parts: list[Floats] = []
    terms: list[Term] = []
    of_texts = iter(common_words)
    n_used = 0  # Of the scores' columns.

    def add(kind: TermKind, part: Floats, feature: int) -> None:
        first = terms[-1].columns[-1] + 1 if terms else 0
        terms.append(
            Term(kind, range(first, first + (part.shape[1] if part.ndim == 2 else 1)), feature)
        )
        parts.append(part)

    for feature, each in enumerate(inputs):
        if each.numbers is not None:
            numbers = each.numbers[rows]
            add("number" if numbers.shape[1] == 1 else "block", numbers, feature)
            if each.is_cycle:  # Ramps along the angle can follow any shape, such as a rush hour.
                add("number", np.arctan2(*numbers.T).round(9), feature)
        if each.codes is None:
            add("flags", each.missing[rows], feature)
        else:
            add("category", each.codes[rows], feature)
        if each.words is not None:
            add("flags", word_scores.has_words(each.words.take(rows), next(of_texts)), feature)
        if n_scored and each.is_scored:
            # Not ramps, which would magnify the small differences between the folds' scores.
            add("block", scores[rows, n_used : n_used + n_scored], feature)
            n_used += n_scored
    return np.column_stack(parts).astype(float, copy=False), terms
