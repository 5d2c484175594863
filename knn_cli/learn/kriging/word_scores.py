"""Ridge regression of the target on a column's words. A category is a text of one word."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of
from knn_cli.search.words import Words

# A word's effect is shrunk as if this many more rows had shown none.
TEXT_PRIOR, CATEGORY_PRIOR = 1.0, 5.0
_N_FOLDS, _N_STEPS = 5, 8
N_COMMON = 6


def as_words(codes: Ints, n_values: int) -> Words:
    """An unseen value is the last word, which no training row has."""
    ones = np.ones(len(codes))
    return Words(offsets_of(ones.astype(int)), codes % (n_values + 1), ones, n_values + 1, ones)


def commonest(words: Words) -> Ints:
    """N_COMMON words. In a small vocabulary, some are past its end."""
    return np.argsort(-np.bincount(words.word, minlength=N_COMMON), kind="stable")[:N_COMMON]


def has_words(words: Words, wanted: Ints) -> Bools:
    """(n_rows, n_wanted)."""
    return np.logical_or.reduceat(
        (words.word[:, None] == wanted) & (words.weight[:, None] > 0), words.offsets[:-1]
    )


def scores_of(words: Words, effects: Floats) -> Floats:
    """(n_rows, n_targets), from each word's effects (n_words, n_targets)."""
    terms = effects.take(words.word, axis=0) * words.weight[:, None]
    return np.add.reduceat(terms, words.offsets[:-1]) if len(words) else terms


def fit_effects(words: Words, y: Floats, prior: float) -> Floats:
    """By conjugate gradients. With one word a row, one step gives Σ y / (count + prior)."""
    row = np.arange(len(words)).repeat(words.lengths)

    def by_word(values: Floats) -> Floats:
        terms = (each.take(row) * words.weight for each in values.T)
        return np.column_stack([np.bincount(words.word, each, words.n_words) for each in terms])

    diagonal = np.bincount(words.word, words.weight**2, words.n_words)[:, None] + prior
    residual = by_word(y)
    effects, direction, last = np.zeros_like(residual), 0.0, 1.0
    for _ in range(1 if len(words.word) == len(words) else _N_STEPS):
        size = (residual**2 / diagonal).sum(axis=0) + 1e-300
        direction, last = residual / diagonal + size / last * direction, size
        change = by_word(scores_of(words, direction)) + prior * direction
        length = size / ((direction * change).sum(axis=0) + 1e-300)
        effects += length * direction
        residual -= length * change
    return effects


def held_out_scores(words: Words, y: Floats, prior: float, records: Ints) -> Floats:
    """Each row's scores from the other folds, or it would be told its own target."""
    scores = np.zeros(y.shape)
    for fold in range(_N_FOLDS):
        own, others = (
            np.flatnonzero((records % _N_FOLDS == fold) == side) for side in (True, False)
        )
        if len(own) and len(others):
            training = words.take(others)
            effects = fit_effects(training, y.take(others, axis=0), prior)
            scores[own] = scores_of(_as_queries(words.take(own), training), effects)
    return scores


def _as_queries(words: Words, training: Words) -> Words:
    """The rows as a model of `training` would encode them: unit vectors of the words it knows."""
    weight = words.weight * (np.bincount(training.word, minlength=words.n_words) > 0)[words.word]
    norms = np.sqrt(np.add.reduceat(weight**2, words.offsets[:-1]))
    return replace(words, weight=weight / np.where(norms, norms, 1).repeat(words.lengths))
