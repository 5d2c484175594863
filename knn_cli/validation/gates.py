"""Gates: the limits that --min-score and --max-error set, which make `evaluate` fail if missed."""

from collections.abc import Mapping, Sequence

from knn_cli.arrays import TOLERANCE
from knn_cli.errors import GateError, UsageError
from knn_cli.scoring.scores import LOWER_IS_BETTER
from knn_cli.wording import SCORE_NAMES, plain_number

# A score's name and its limit. An empty name stands for the default score.
Gate = tuple[str, float]


def missed_gate(
    scores: Mapping[str, float | None], min_scores: Sequence[Gate], max_errors: Sequence[Gate]
) -> GateError | None:
    """Return an error that lists every gate that the scores miss, or None if they miss none.

    By default --min-score limits accuracy or R², and --max-error limits the error rate or RMSE.
    """
    errors = {name: score for name, score in scores.items() if name in LOWER_IS_BETTER}
    merits = {name: score for name, score in scores.items() if name not in errors}
    if (accuracy := scores.get("accuracy")) is not None:
        errors["error rate"] = 1 - accuracy
    missed = [
        *_missed("--min-score", merits, min_scores),
        *_missed("--max-error", errors, max_errors),
    ]
    return GateError(" ".join(missed)) if missed else None


def _missed(flag: str, scores: Mapping[str, float | None], gates: Sequence[Gate]) -> list[str]:
    """Return a sentence for each of one flag's missed gates. The first score is the default."""
    bounds = {name or next(iter(scores)): bound for name, bound in gates}
    if len(bounds) < len(gates):
        raise UsageError(f"{flag} is given twice for one score. Write decimals with a point: 0.75.")
    missed = []
    for name, bound in bounds.items():
        if name not in scores:
            raise UsageError(f"{flag} cannot use {name} here; the choices are {', '.join(scores)}.")
        score, shown = scores[name], SCORE_NAMES.get(name, name)
        if score is None:
            missed.append(f"{shown} is undefined for a constant target, so {flag} is missed.")
            continue
        value, limit = plain_number(score, 6), f"{flag} {plain_number(bound, 6)}"
        if flag == "--min-score" and score < bound - abs(bound) * TOLERANCE:
            missed.append(f"The {shown}, {value}, is below {limit}.")
        elif flag == "--max-error" and score > bound * (1 + TOLERANCE):
            missed.append(f"The {shown}, {value}, is above {limit}.")
    return missed
