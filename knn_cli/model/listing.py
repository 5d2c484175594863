"""Lists of training rows: those nearest to each query, and those that voted on it."""

import numpy as np

from knn_cli.arrays import Floats, Ints, spaced
from knn_cli.features.encoder import Encoded
from knn_cli.features.encoding import cells_of
from knn_cli.model.model import Model
from knn_cli.search.finder import Listing
from knn_cli.search.neighbors import Neighbors
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column
from knn_cli.table.table import Table
from knn_cli.voting.votes import ClassTarget

_SAMPLED_ROWS = 256

_WITHOUT_UNIT = ("cosine", "hamming", "jaccard", "mahalanobis")
_UNITS_BY_SCALE = {
    "standard": "standard deviations of each column",
    "minmax": "shares of each column's range",
    "robust": "interquartile ranges of each column",
    "rank": "differences of rank, from 0 to 1",
    "none": "the columns' own units",
}


def most_within(model: Model, radius: float) -> int:
    """The most rows that are within this distance of any of some training rows."""
    sample = model.index.distinct.take(spaced(len(model.index.distinct), _SAMPLED_ROWS))
    radii = np.full(len(sample), radius)
    counts = model.index.map(sample, 1, lambda found, _: found.total(found.copies).max(), radii)
    return max(int(most) for _, most in counts)


def voting_rows(model: Model, queries: Encoded) -> tuple[Listing, Floats, Floats]:
    """The voters; and for each, its query's answer and its own share of the vote."""
    voter, rule, target = model.voter, model.rule, model.dataset.target

    def listed(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
        votes = voter.votes_of(found, rule, queries.rows.take(block), None)
        answer = voter.decide(votes, rule, "confidence").value
        each, entry = found.with_copies_listed(voter.index.copies)
        weight = votes.weighted.take(entry)
        if class_sizes is not None:
            weight = weight / class_sizes.take(target.values.take(each.row))
        share = weight / each.total(weight).take(each.query)
        shown = (votes.unweighted.take(entry) > 0) & queries.usable.take(block).take(each.query)
        query = each.query[shown]
        return query, each.row[shown], each.distance[shown], answer.take(query), share[shown]

    class_sizes = (
        voter.target.counts if rule.balanced and isinstance(voter.target, ClassTarget) else None
    )
    query, row, distance, answer, share = voter.index.collect(queries.rows, rule.k, listed)
    return Listing(query, row, distance), answer, share


def telling_features(model: Model, queries: Encoded, voters: Listing) -> list[str]:
    """The features, first those that most set the voters apart from the other rows."""
    if model.kriging is not None:
        return list(model.feature_weights)
    metric, others = model.index.metric, spaced(len(model.index.distinct), _SAMPLED_ROWS)
    asked, query = np.unique(voters.query, return_inverse=True)
    prepared = metric.prepare(queries.rows.take(asked))

    def mean_terms(query: Ints, row: Ints) -> Floats:
        terms = model.geometry.by_feature(metric.contributions(prepared, query, row))
        means: Floats = terms.mean(axis=0)
        return means

    usual = mean_terms(np.arange(len(asked)).repeat(len(others)), np.tile(others, len(asked)))
    gains = usual - mean_terms(query, model.index.copies.of_row.take(voters.row))
    names = [feature.name for feature in model.encoder.in_search_order]
    return [names[place] for place in np.argsort(-gains, kind="stable").tolist()]


def neighbor_heading(model: Model) -> str:
    """Row numbers must not pass for the ids that the training file had."""
    return "neighbor_row" if model.schema.layout.had_id else "neighbor"


def names_of_rows(table: Table, id_column: str | None, rows: Ints) -> Floats | Cells:
    """What the output calls these rows: their id, or else their number from 1."""
    return table.row_numbers.take(rows) if id_column is None else cells_of(table[id_column], rows)


def training_cells(model: Model, column: Column, rows: Ints) -> Floats | Cells:
    """Some cells of a column of the training file: as typed if that is known, or in its units."""
    features = (feature for feature in model.encoder.features if feature.name == column.name)
    if column is model.dataset.table.columns.get(column.name) and (feature := next(features, None)):
        return feature.encoding.cells(column, rows)
    return cells_of(column, rows)


def about_radius(model: Model, radius: float | None) -> list[str]:
    """A radius is easily taken for kilometres or for a column's own unit, so its unit is said."""
    if radius is None or radius == 0:
        return []
    spec, has_unit = model.spec, model.has_numbers and model.spec.metric not in _WITHOUT_UNIT
    if spec.metric == "haversine":
        unit = "kilometres"
    elif has_unit and not (spec.weighs_features or spec.learns_from_target):
        unit = _UNITS_BY_SCALE[model.encoder.fitting.scale]
    else:
        unit = f"{spec.metric} distance, which has no unit"
    is_pair = spec.metric != "haversine" and len(model.schema.features) == 2 and model.has_numbers
    advice = " For kilometres, the columns must be named latitude and longitude." * is_pair
    return [f"--radius {radius:g} is in {unit}.{advice}"]
