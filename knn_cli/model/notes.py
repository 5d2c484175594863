"""What a user should know about a model that was just fitted."""

from dataclasses import replace

from knn_cli.errors import counted, quoted
from knn_cli.model.model import Model


def about_training_rows(model: Model) -> list[str]:
    table, labels = model.dataset.table, model.dataset.target.labels
    encoding, notes = replace(model.encoded.notes, wordless=0), []
    if labels is not None:
        column = table[str(model.schema.target)]
        if respelled := labels.respelled(column):
            encoding.respelled = {column.name: respelled[0]} | encoding.respelled
        if len(labels) == 1:
            notes.append(f"Only one class, {quoted(labels.values[0])}, is ever predicted.")
        elif len(labels) > max(20, len(table) / 2):
            notes.append(
                f"{quoted(column.name)} has {counted(len(labels), 'label')} in "
                f"{counted(len(table), 'row')}. Is it the right --target?"
            )
    return encoding.about(table.source) + notes


def about_saving(model: Model) -> list[str]:
    layout = model.schema.layout
    if not layout.had_id:
        return []
    name = f" {quoted(layout.id_column)}" if layout.id_column else ""
    return [
        f"The model does not store the identifier{name}, so it lists neighbours by row number; "
        "name that column with --id to keep it."
    ]
