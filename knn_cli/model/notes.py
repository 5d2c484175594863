"""Notes for the user on a model that has just been fitted or saved."""

from collections import Counter
from dataclasses import replace

from knn_cli.arrays import spaced
from knn_cli.errors import counted, quoted
from knn_cli.model.model import Model

# A column swamps the others if its share of the distance is at least half, and is also at least
# this many times their average share.
_SWAMPING_RATIO = 9
_SAMPLED_ROWS = 500


def about_training_rows(model: Model) -> list[str]:
    """Return notes on how the training rows were encoded, and on a doubtful target or scale."""
    table, labels = model.dataset.table, model.dataset.target.labels
    encoding_notes = replace(model.encoded.notes, wordless=Counter())
    notes = []
    if labels is not None:
        column = table[str(model.schema.target)]
        if respelled := labels.respelled(column):
            encoding_notes.respelled = {column.name: respelled[0]} | encoding_notes.respelled
        if len(labels) == 1:
            notes.append(f"Only one class, {quoted(labels.values[0])}, is ever predicted.")
        elif len(labels) > max(20, len(table) / 2):
            notes.append(
                f"{quoted(column.name)} has {counted(len(labels), 'label')} in "
                f"{counted(len(table), 'row')}. Is it the right --target?"
            )
    return encoding_notes.about(table.source) + notes + _about_swamping(model)


def _about_swamping(model: Model) -> list[str]:
    """Return a note if one column dominates the cosine distance, which is unscaled by default."""
    n_others = sum(bool(weight) for weight in model.feature_weights.values()) - 1
    if model.spec.metric != "cosine" or not n_others:
        return []
    shares = model.shares_of_length(spaced(len(model), _SAMPLED_ROWS))
    name, share = max(shares.items(), key=lambda pair: pair[1])
    if share < 0.5 or share < _SWAMPING_RATIO * (1 - share) / n_others:
        return []
    return [
        f"{quoted(name)} has the largest numbers, so it swamps the other columns: it decides "
        f"{share:.0%} of the cosine distance. Add --scale standard, or --ignore the column."
    ]


def about_saving(model: Model) -> list[str]:
    """Return a note if the training file had an id column that the model does not store."""
    training = model.schema.training_columns
    if not training.had_id:
        return []
    name = f" {quoted(training.id_column)}" if training.id_column else ""
    return [
        f"The model does not store the identifier{name}, so it lists neighbours by row number; "
        "name that column with --id to keep it."
    ]
