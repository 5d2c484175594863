"""Fitting kriging, and turning a row's features into its place z in kriging space and its u."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, changes
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.kriging import word_scores
from knn_cli.learn.kriging.basis import MAX_VALUES, Basis, Design, Term, TermKind
from knn_cli.learn.kriging.training import train
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import each_strip, serial_blas
from knn_cli.search.points import Points
from knn_cli.search.words import Words

MAX_CLASSES = 200
# A text's word scores take a column for each class, so with more classes they are not used.
_MAX_SCORED_CLASSES = 32
_MAX_TRAINING_ROWS, _MAX_TRAINING_CELLS = 20_000, 4_000_000


@plain_data
class Input:
    """One feature's values for some rows. Just one of `numbers`, `codes` and `words` is set."""

    missing: Bools
    numbers: Floats | None = None  # (n_rows, width), scaled
    is_cycle: bool = False
    codes: Ints | None = None
    n_values: int = 0
    words: Words | None = None

    @property
    def is_scored(self) -> bool:
        """Whether the feature gets word scores, as a text or a category of many values does."""
        return self.words is not None or self.n_values > MAX_VALUES

    def scored_words(self) -> Words | None:
        if self.codes is not None and self.is_scored:
            return word_scores.as_words(self.codes, self.n_values)
        return self.words


@plain_data
class Kriging:
    """Everything that kriging learns.

    Every field is an array, and is stored in the model file under the field's name.
    """

    shape: Ints  # The first four fields are those of the `Basis`.
    column: Ints
    low: Floats
    width: Floats
    dimension: Ints  # (n_functions,) the dimension of kriging space that each function adds to
    to_z: Floats  # (n_functions,) each function's coefficient in z
    to_u: Floats  # (n_functions,) each function's coefficient in u
    linear_map: Floats  # (n_dimensions, n_dimensions) mixes the dimensions of z; empty for none
    common_words: Ints  # (n_texts, n_common) the words that get a 0/1 column
    effects: Floats  # (n_words of all the scored features, n_targets)
    training_scores: Floats  # (n_rows, n_scores) each training row's word scores, from other folds
    importance: Floats  # (n_features,) scaled so that the largest is 1
    size_and_noise: Floats

    @classmethod
    def fit(
        cls,
        inputs: Sequence[Input],
        y: Array,
        n_classes: int | None,
        order: Ints,
        observations: Ints,
        dependence: Dependence,
        seed: int,
    ) -> Self:
        """Learn kriging space and the covariance from the training rows.

        `order` is a shuffle of the rows that their contents decide. `observations` and `dependence`
        list the rows in that order. `observations` numbers them as they first appear, with one
        number for all the repeats of an observation.
        """
        targets = _targets(y.take(order), n_classes)
        n_score_columns = targets.shape[1] if targets.shape[1] <= _MAX_SCORED_CLASSES else 0
        effects: list[Floats] = [np.empty((0, n_score_columns))]
        held_out: list[Floats] = [np.empty((len(y), 0))]
        fold_groups = observations if dependence.groups is None else dependence.groups
        for feature_input in inputs:
            if n_score_columns and (words := feature_input.scored_words()) is not None:
                is_text = feature_input.words is not None
                prior = word_scores.TEXT_PRIOR if is_text else word_scores.CATEGORY_PRIOR
                words = words.take(order)
                effects.append(word_scores.fit_effects(words, targets, prior))
                held_out.append(word_scores.held_out_scores(words, targets, prior, fold_groups))
        scores = np.hstack(held_out).take(order.argsort(), axis=0)

        texts = (feature_input.words for feature_input in inputs if feature_input.words is not None)
        common_words = np.array(list(map(word_scores.commonest, texts)), int).reshape(
            -1, word_scores.N_COMMON
        )
        sample = np.unique(observations, return_index=True)[1][:_MAX_TRAINING_ROWS]
        values, terms = _values(inputs, common_words, scores, n_score_columns, order.take(sample))
        design = Design.of(values, terms)
        n_kept = _MAX_TRAINING_CELLS // len(design.term)
        functions = design.basis(values[:n_kept])
        functions = (functions - functions.mean(axis=0)).astype(np.float32)
        kept = sample[:n_kept]
        with serial_blas():
            learned = train(
                design, functions, targets[kept], dependence.take(kept), len(sample), seed
            )

        # A feature's importance combines how much it makes z and u vary between rows.
        starts = np.flatnonzero(changes(design.dimension))
        spread = np.add.reduceat(functions * learned.to_z, starts, axis=1).var(axis=0)
        variance_in_z = np.bincount(design.feature.take(starts), spread, len(inputs))
        variance_in_u = np.bincount(
            design.feature, functions.var(axis=0) * learned.to_u**2, len(inputs)
        )
        importance = np.sqrt(learned.size * -np.expm1(-variance_in_z) + variance_in_u)
        basis = design.basis
        return cls(
            shape=basis.shape,
            column=basis.column,
            low=basis.low,
            width=basis.width,
            dimension=design.dimension,
            to_z=learned.to_z,
            to_u=learned.to_u,
            linear_map=learned.linear_map,
            common_words=common_words,
            effects=np.vstack(effects),
            training_scores=scores,
            importance=(importance / (importance.max() or 1)).round(6),
            size_and_noise=np.array([learned.size, learned.noise]),
        )

    @property
    def n_dimensions(self) -> int:
        return int(self.dimension[-1]) + 1

    def points(self, inputs: Sequence[Input], are_training_rows: bool = False) -> Points:
        """Return the rows as points whose `numbers` are z and whose `carried` values are u.

        A row's result does not depend on which other rows are given with it.

        `learn/kriging/__init__.py` explains z and u. With `are_training_rows`, the inputs must be
        all the training rows in order, because their stored word scores from other folds are used.
        """
        n_rows, n_score_columns = len(inputs[0].missing), self.effects.shape[1]
        scores = self.training_scores if are_training_rows else self._scores(inputs)
        basis = Basis(self.shape, self.column, self.low, self.width)
        starts = np.flatnonzero(changes(self.dimension))
        z, u = np.empty((n_rows, len(starts))), np.empty((n_rows, len(self.to_u)), np.float32)

        def fill(rows: slice) -> None:
            functions = basis(_values(inputs, self.common_words, scores, n_score_columns, rows)[0])
            u[rows] = functions * self.to_u
            z[rows] = np.add.reduceat(functions * self.to_z, starts, axis=1)
            if self.linear_map.size:
                # `@` would call BLAS, whose rounding of one row depends on the other rows.
                z[rows] = np.einsum("nj,ji->ni", z[rows], self.linear_map)

        each_strip(fill, n_rows, min(len(self.to_u), 64))
        return Points(z, np.empty((n_rows, 0), np.int32), np.empty((n_rows, 0)), carried=u)

    def _scores(self, inputs: Sequence[Input]) -> Floats:
        """Return new rows' word scores, with all the scored features' columns side by side."""
        scores: list[Floats] = [np.empty((len(inputs[0].missing), 0))]
        start = 0
        for feature_input in inputs:
            if self.effects.shape[1] and (words := feature_input.scored_words()) is not None:
                scores.append(word_scores.scores_of(words, self.effects[start:]))
                start += words.n_words
        return np.hstack(scores)


def _targets(y: Array, n_classes: int | None) -> Floats:
    """Return the target as (n_rows, n_targets), centred and scaled to a mean square of 1.

    A number, or a choice of two classes, takes one column. More classes take a column each.
    """
    if n_classes is None or n_classes <= 2:
        columns = y[:, None] / (float(np.abs(y).max()) or 1)
    else:
        columns = (y[:, None] == np.arange(n_classes)).astype(float)
    columns = columns - columns.mean(axis=0)
    targets: Floats = columns / (float(np.sqrt(np.square(columns).mean())) or 1)
    return targets


def _values(
    inputs: Sequence[Input],
    common_words: Ints,
    scores: Floats,
    n_score_columns: int,
    rows: Ints | slice,
) -> tuple[Floats, list[Term]]:
    """Return the matrix of values that the basis functions read, and its terms.

    Model files refer to its columns by position, so their order must not change.
    """
    parts: list[Array] = []
    terms: list[Term] = []
    common_words_by_text = iter(common_words)
    n_used = 0  # How many columns of `scores` belong to earlier features.

    def add(kind: TermKind, part: Array, feature: int) -> None:
        first = terms[-1].columns[-1] + 1 if terms else 0
        terms.append(
            Term(kind, range(first, first + (part.shape[1] if part.ndim == 2 else 1)), feature)
        )
        parts.append(part)

    for feature, feature_input in enumerate(inputs):
        if feature_input.numbers is not None:
            numbers = feature_input.numbers[rows]
            add("number" if numbers.shape[1] == 1 else "block", numbers, feature)
            # Ramps along the angle can follow any shape, such as a rush hour.
            if feature_input.is_cycle:
                add("number", np.arctan2(*numbers.T).round(9), feature)
        if feature_input.codes is None:
            add("flags", feature_input.missing[rows], feature)
        else:
            add("category", feature_input.codes[rows], feature)
        if feature_input.words is not None:
            add(
                "flags",
                word_scores.has_words(feature_input.words.take(rows), next(common_words_by_text)),
                feature,
            )
        if n_score_columns and feature_input.is_scored:
            # Scores enter linearly. Ramps would magnify the small differences between folds.
            add("block", scores[rows, n_used : n_used + n_score_columns], feature)
            n_used += n_score_columns
    return np.column_stack(parts).astype(float, copy=False), terms
