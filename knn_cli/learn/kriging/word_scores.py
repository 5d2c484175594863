"""Ridge regression of the target on a column's words. A category counts as a text of one word.

A word's *effect* is its coefficient in the regression, and a row's *score* is its fitted value.
"""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of
from knn_cli.search.words import Words

# These ridge penalties shrink a word's effect as if this many more rows had shown no effect.
TEXT_PRIOR, CATEGORY_PRIOR = 1.0, 5.0
_N_FOLDS, _N_STEPS = 5, 8
# This many of a text's commonest words also get a 0/1 basis function of their own.
N_COMMON = 6


def as_words(codes: Ints, n_values: int) -> Words:
    """Return a category's codes as one-word texts.

    An unseen value, whose code is −1, becomes an extra last word that no training row has.
    """
    ones = np.ones(len(codes))
    return Words(offsets_of(ones.astype(int)), codes % (n_values + 1), ones, n_values + 1, ones)


def commonest(words: Words) -> Ints:
    """Return the N_COMMON commonest words. A smaller vocabulary is padded with unused numbers."""
    return np.argsort(-np.bincount(words.word, minlength=N_COMMON), kind="stable")[:N_COMMON]


def has_words(words: Words, wanted: Ints) -> Bools:
    """Return whether each row has each wanted word, as (n_rows, n_wanted)."""
    return np.logical_or.reduceat(
        (words.word[:, None] == wanted) & (words.weight[:, None] > 0), words.offsets[:-1]
    )


def scores_of(words: Words, effects: Floats) -> Floats:
    """Return the rows' scores, (n_rows, n_targets), from the effects, (n_words, n_targets)."""
    terms = effects.take(words.word, axis=0) * words.weight[:, None]
    return np.add.reduceat(terms, words.offsets[:-1]) if len(words) else terms


def fit_effects(words: Words, y: Floats, prior: float) -> Floats:
    """Return the words' effects, (n_words, n_targets), by preconditioned conjugate gradients.

    If each row has one word, a single step gives the exact answer, Σ y / (count + prior).
    """
    row = np.arange(len(words)).repeat(words.lengths)

    def by_word(values: Floats) -> Floats:
        terms = (column.take(row) * words.weight for column in values.T)
        return np.column_stack([np.bincount(words.word, column, words.n_words) for column in terms])

    diagonal = np.bincount(words.word, words.weight**2, words.n_words)[:, None] + prior
    residual = by_word(y)
    effects = np.zeros_like(residual)
    direction: Floats = np.zeros(1)
    last_size: Floats | float = 1.0
    for _ in range(1 if len(words.word) == len(words) else _N_STEPS):
        size = (residual**2 / diagonal).sum(axis=0) + 1e-300
        direction, last_size = residual / diagonal + size / last_size * direction, size
        change = by_word(scores_of(words, direction)) + prior * direction
        step_length = size / ((direction * change).sum(axis=0) + 1e-300)
        effects += step_length * direction
        residual -= step_length * change
    return effects


def held_out_scores(words: Words, y: Floats, prior: float, groups: Ints) -> Floats:
    """Return each row's scores from a regression on the other folds.

    A regression on all the rows would leak a row's own target into its score. Rows with equal
    `groups` share a fold.
    """
    scores = np.zeros(y.shape)
    for fold in range(_N_FOLDS):
        is_held_out = groups % _N_FOLDS == fold
        held_out, others = np.flatnonzero(is_held_out), np.flatnonzero(~is_held_out)
        if len(held_out) and len(others):
            training = words.take(others)
            effects = fit_effects(training, y.take(others, axis=0), prior)
            scores[held_out] = scores_of(_as_queries(words.take(held_out), training), effects)
    return scores


def _as_queries(words: Words, training: Words) -> Words:
    """Return the rows as a model of `training` would encode them: unit vectors of known words."""
    weight = words.weight * (np.bincount(training.word, minlength=words.n_words) > 0)[words.word]
    norms = np.sqrt(np.add.reduceat(weight**2, words.offsets[:-1]))
    return replace(words, weight=weight / np.where(norms, norms, 1).repeat(words.lengths))
