"""Listing training rows for output: a query's neighbours, or the voters behind its answer."""

import numpy as np

from knn_cli.arrays import Array, Floats, Ints, changes, spaced
from knn_cli.features.encoder import Encoded
from knn_cli.features.encoding import cells_of
from knn_cli.model.model import Model
from knn_cli.search.listing import Listing
from knn_cli.search.neighbors import Neighbors
from knn_cli.table.cells import Cells
from knn_cli.table.table import Table
from knn_cli.voting.targets import ClassTarget

_SAMPLED_ROWS = 256

_METRICS_WITHOUT_UNIT = ("cosine", "hamming", "jaccard", "mahalanobis")
_UNITS_BY_SCALE = {
    "standard": "standard deviations of each column",
    "minmax": "shares of each column's range",
    "robust": "interquartile ranges of each column",
    "rank": "differences of rank, from 0 to 1",
    "none": "the columns' own units",
}


def max_neighbors_within(model: Model, radius: float) -> int:
    """Estimate the most neighbours that a query has within the radius, from some training rows."""
    sample = model.index.distinct.take(spaced(len(model.index.distinct), _SAMPLED_ROWS))

    def max_in_block(neighbors: Neighbors, _block: Ints) -> int:
        return int(neighbors.total(neighbors.copies).max())

    blocks = model.index.map(sample, 1, max_in_block, np.full(len(sample), radius))
    return max(count for _, count in blocks)


def voting_rows(model: Model, queries: Encoded) -> tuple[Listing, Array, Floats]:
    """Return the voters of every usable query, and two arrays with a value for each voter.

    The first array holds the answer that the voter's query got, and the second holds the voter's
    share of the vote.
    """
    voter, rule, target = model.voter, model.rule, model.dataset.target

    def list_voters(neighbors: Neighbors, block: Ints) -> tuple[Array, ...]:
        is_answered = queries.usable.take(block) & (neighbors.counts(1) > 0)
        neighbors = voter.with_stand_ins(neighbors, None)
        votes = voter.votes_of(neighbors, rule, queries.rows.take(block), None)
        answer = voter.decide(votes, rule, "confidence").value
        # The search gives one entry for all the copies of a row, but the output lists each copy.
        voters, entry = neighbors.with_copies_listed(voter.index.copies)
        weight = votes.weighted.take(entry)
        if rule.balanced and isinstance(voter.target, ClassTarget):
            labels = target.values.take(voters.row)
            weight = weight / voter.target.class_sizes(voters.query, labels, None)
        share = weight / voters.total(weight).take(voters.query)
        shown = (votes.unweighted.take(entry) > 0) & is_answered.take(voters.query)
        query = voters.query[shown]
        return query, voters.row[shown], voters.distance[shown], answer.take(query), share[shown]

    query, row, distance, answer, share = voter.index.collect(queries.rows, rule.k, list_voters)
    queries.notes.alone = int(np.count_nonzero(queries.usable) - np.count_nonzero(changes(query)))
    return Listing(query, row, distance), answer, share


def distinguishing_features(model: Model, queries: Encoded, voters: Listing) -> list[str]:
    """Return the features' names, starting with those that most set the voters apart.

    A feature ranks high if it adds much less to the distance from a query to its voters than to the
    distance from that query to a sample of all the rows. Kriging ranks by importance instead.
    """
    if model.kriging is not None:
        return list(model.feature_weights)
    metric, sample = model.index.metric, spaced(len(model.index.distinct), _SAMPLED_ROWS)
    query_rows, query = np.unique(voters.query, return_inverse=True)
    prepared = metric.prepare(queries.rows.take(query_rows))

    def mean_contributions(query: Ints, row: Ints) -> Floats:
        terms = model.geometry.by_feature(metric.contributions(prepared, query, row))
        # Squares would favour a column that is 0 in most rows and huge in a few.
        means: Floats = np.sqrt(np.abs(terms)).mean(axis=0)
        return means

    # Pair every query with every row of the sample.
    n_queries = len(query_rows)
    usual = mean_contributions(np.arange(n_queries).repeat(len(sample)), np.tile(sample, n_queries))
    gains = usual - mean_contributions(query, model.index.copies.of_row.take(voters.row))
    names = [feature.name for feature in model.encoder.in_search_order]
    return [names[place] for place in np.argsort(-gains, kind="stable").tolist()]


def neighbor_heading(model: Model) -> str:
    """Return the heading of the column that identifies each neighbour.

    If the training file had ids that the model did not store, the heading says "row", so that row
    numbers are not mistaken for those ids.
    """
    return "neighbor_row" if model.schema.training_columns.had_id else "neighbor"


def names_of_rows(table: Table, id_column: str | None, rows: Ints) -> Array | Cells:
    """Return what the output calls these rows: their ids, or else their row numbers from 1."""
    return table.row_numbers.take(rows) if id_column is None else cells_of(table[id_column], rows)


def shown_cells(model: Model, rows: Ints) -> dict[str, Array | Cells]:
    """Return some rows of each --show column: as typed if that is known, or else in its units."""
    return {name: cells_of(column, rows) for name, column in model.dataset.shown_columns.items()}


def about_radius(model: Model, radius: float | None) -> list[str]:
    """Return a note on the radius's unit, which is easily mistaken for kilometres or a column's."""
    if radius is None or radius == 0:
        return []
    spec = model.spec
    has_unit = model.has_numbers and spec.metric not in _METRICS_WITHOUT_UNIT
    if spec.metric == "haversine":
        unit = "kilometres"
    elif has_unit and not (spec.weighs_features or spec.learns_from_target):
        unit = _UNITS_BY_SCALE[model.encoder.fitting.scale]
    else:
        unit = f"{spec.metric} distance, which has no unit"
    note = f"--radius {radius:g} is in {unit}."
    # Two features may be coordinates that were not recognised as such.
    if spec.metric != "haversine" and len(model.schema.features) == 2 and model.has_numbers:
        note += " For kilometres, the columns must be named latitude and longitude."
    return [note]
