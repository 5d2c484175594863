"""Reading a target, and telling classes from numbers."""

from knn_cli.dataset.dataset import without
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.features.kinds import could_be_classes, is_classes
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Options
from knn_cli.table.column import Column
from knn_cli.table.table import Table


def target_request(source: Source, target: str, options: Options) -> ColumnRequest:
    if options.task == "regress":
        return ColumnRequest("number")
    if options.task == "classify" or target in options.categorical:
        return ColumnRequest("text")
    return ColumnRequest("target", keep_text=could_be_classes(source.sample(target, "target")))


def task_of(target: Column, options: Options) -> str:
    return options.task or ("classify" if is_classes(target) else "regress")


def about_task(target: Column, task: str) -> str:
    name = quoted(target.name)
    if task == "regress":
        return f"Task: regress, since {name} is a number; --task classify makes it a class."
    note = f"Task: classify, since {name} has {counted(target.n_distinct, 'distinct value')}."
    if target.numbers is not None and target.n_distinct >= 5:
        note += " If they are amounts or grades, --task regress may suit them better."
    return note


def labelled(table: Table, target: str, notes: list[str]) -> Table:
    """The rows that have a target."""
    column = table[target]
    if column.problem:
        raise KnnError(f"{column.problem} If the target is a class, add --task classify.")
    return without(table, column.missing, f"no {quoted(target)}", notes)
