"""--explain on a terminal: one table for each query."""

import math
from collections import Counter

from knn_cli.display.summaries import Report
from knn_cli.display.tables import fitting_table, heading, number, shortened, text
from knn_cli.errors import counted
from knn_cli.model.model import Model
from knn_cli.tasks.explain import Explanation, Value
from knn_cli.wording import plain_number

_VOTERS_SHOWN = 5


def explanations_report(
    explanations: list[Explanation], model: Model, n_queries: int, width: int
) -> Report:
    target = str(model.schema.target)
    for explanation in explanations:
        yield heading(_title(explanation, target))
        header = [model.schema.id or "row", "vote", "distance", target, *explanation.features]
        made, n_shown = fitting_table(header, _rows(explanation), width, range(len(header)))
        yield made
        if n_hidden := min(len(header) - n_shown, len(explanation.features)):
            yield text(f"Not shown: {counted(n_hidden, 'feature')} that mattered less.", "dim")
    footer = "-o FILE or a pipe gives every neighbour and feature, as CSV."
    if len(explanations) < n_queries:
        footer = f"Showing {len(explanations)} of {n_queries:,} queries. {footer}"
    yield text(footer, "dim")


def _title(explanation: Explanation, target: str) -> str:
    prediction, n_voters = explanation.prediction, len(explanation.voters)
    title = f"Query {explanation.query}: predicted {target} = {_shown(prediction)}"
    if not isinstance(prediction, str):
        return f"{title}, from {counted(n_voters, 'neighbour')}"
    return f"{title}, like {explanation.labels.count(prediction)} of its {n_voters} neighbours"


def _rows(explanation: Explanation) -> list[list[str]]:
    """Return the query, its heaviest voters, and one line for the rest."""
    n_voters, features = len(explanation.voters), explanation.features.values()
    n_shown = n_voters if n_voters <= _VOTERS_SHOWN + 1 else _VOTERS_SHOWN
    largest = float(explanation.distances.max())
    rows = [["query", "", "", "", *(_shown(values[0]) for values in features)]]
    for place in range(n_shown):
        rows.append(
            [
                str(explanation.voters[place]),
                f"{explanation.shares[place]:z.1%}",
                number(float(explanation.distances[place]), like=largest),
                _shown(explanation.labels[place]),
                *(_shown(values[place + 1]) for values in features),
            ]
        )
    if n_shown < n_voters:
        farthest = number(float(explanation.distances[n_shown:].max()), like=largest)
        share, labels = explanation.shares[n_shown:].sum(), explanation.labels[n_shown:]
        rest = [f"{n_voters - n_shown:,} more", f"{share:z.1%}", f"to {farthest}", _usual(labels)]
        rows.append(rest + [""] * len(features))
    return rows


def _usual(labels: list[Value]) -> str:
    """Sum up some voters' targets: their mean, or how many have the commonest class."""
    if amounts := [label for label in labels if not isinstance(label, str)]:
        return f"mean {plain_number(math.fsum(amounts) / len(amounts))}"
    ((label, count),) = Counter(labels).most_common(1)
    if count == 1:
        return "all differ"
    return f"{'all' if count == len(labels) else count} are {shortened(str(label), 14)}"


def _shown(value: Value) -> str:
    if isinstance(value, str):
        return value
    return "" if math.isnan(value) else plain_number(value, 6)
