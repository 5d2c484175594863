"""--explain on a terminal: one table for each query."""

import math
from collections import Counter
from functools import partial

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.display.summaries import Report
from knn_cli.display.tables import fitting_table, heading, number, shortened, text
from knn_cli.errors import counted
from knn_cli.model.model import Model
from knn_cli.tasks.explain import Explanation, Value
from knn_cli.wording import plain_number

_VOTERS_SHOWN = 5
# Kriging's positive and negative votes may almost cancel, and then their mean says nothing.
_MIN_SHARE_FOR_MEAN = 0.02


def explanations_report(
    explanations: list[Explanation], model: Model, n_queries: int, width: int
) -> Report:
    target = str(model.schema.target)
    for explanation in explanations:
        yield heading(_title(explanation, target, model.rule.k))
        header = [model.schema.id or "row", "vote", "distance", target, *explanation.columns]
        rows = _rows(explanation, model.spec.log_target)
        made, n_shown = fitting_table(header, rows, width, range(len(header)))
        yield made
        if n_hidden := min(len(header) - n_shown, len(explanation.features)):
            yield text(
                f"Not shown: {counted(n_hidden, 'feature')} that did less to pick these rows.",
                "dim",
            )
    footer = "-o FILE or a pipe gives every neighbour and feature, as CSV."
    if len(explanations) < n_queries:
        footer = f"Showing {len(explanations)} of {n_queries:,} queries. {footer}"
    yield text(footer, "dim")


def _title(explanation: Explanation, target: str, k: int) -> str:
    (prediction,), n_voters = _shown([explanation.prediction]), len(explanation.voters)
    title = f"Query {explanation.query}: predicted {target} = {prediction}"
    if explanation.confidence is not None:
        title += f", with {explanation.confidence:.0%} of the vote"
    ties = f": k = {k}, and ties" if n_voters > k else ""
    return f"{title} ({counted(n_voters, 'neighbour')}{ties})"


def _rows(explanation: Explanation, is_log_scale: bool) -> list[list[str]]:
    """Return the query, its heaviest voters, and one line for the rest."""
    n_voters, shares, labels = len(explanation.voters), explanation.shares, explanation.labels
    n_shown = n_voters if n_voters <= _VOTERS_SHOWN + 1 else _VOTERS_SHOWN
    distance_text = partial(number, like=float(explanation.distances.max()))
    columns = [
        ["query", *map(str, explanation.voters[:n_shown])],
        ["", *(f"{share:z.1%}" for share in shares[:n_shown])],
        ["", *map(distance_text, explanation.distances[:n_shown].tolist())],
        ["", *_shown(labels[:n_shown])],
        *(_shown(values[: n_shown + 1]) for values in explanation.columns.values()),
    ]
    rows = [list(row) for row in zip(*columns)]
    if n_shown < n_voters:
        rest = [
            f"{n_voters - n_shown:,} more",
            f"{shares[n_shown:].sum():z.1%}",
            f"to {distance_text(float(explanation.distances[n_shown:].max()))}",
            _summary(labels[n_shown:], shares[n_shown:], is_log_scale),
        ]
        rows.append(rest + [""] * len(explanation.columns))
    return rows


def _summary(labels: list[Value], shares: Floats, is_log_scale: bool) -> str:
    """Sum up some voters' targets: how many have the commonest class, or else their mean.

    The mean is weighted by the votes, so that the table adds up to the prediction.
    """
    if isinstance(labels[0], str):
        ((label, count),) = Counter(labels).most_common(1)
        if count == 1:
            return "all differ"
        return f"{'all' if count == len(labels) else count} are {shortened(str(label), 14)}"
    if abs(shares.sum()) < _MIN_SHARE_FOR_MEAN:
        return ""
    amounts = np.array(labels, float)
    if is_log_scale:
        return f"mean {plain_number(np.expm1(np.average(np.log1p(amounts), weights=shares)))}"
    return f"mean {plain_number(np.average(amounts, weights=shares))}"


def _shown(column: list[Value]) -> list[str]:
    """Format a column's values. If one number has commas between its thousands, they all do."""
    has_commas = any(not isinstance(value, str) and abs(value) >= 10_000 for value in column)

    def shown(value: Value) -> str:
        if isinstance(value, str):
            return value
        return "" if math.isnan(value) else plain_number(value, 6, has_commas)

    return list(map(shown, column))
