"""Reading a target, and telling classes from numbers."""

from knn_cli.errors import quoted
from knn_cli.features.kinds import could_be_classes, holds_classes
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Options
from knn_cli.table.column import Column

# A target of whole numbers could be either classes or amounts, so a doubtful choice gets a note.
# If it was taken for classes, this many distinct values suggest that they are grades.
_MIN_LIKELY_GRADES = 5
# If it was taken for amounts, a densely filled range narrower than this suggests classes.
_MAX_LIKELY_CLASSES = 100


def target_request(source: Source, target: str, options: Options) -> ColumnRequest:
    """Say how to read the target. Its text is kept if it may turn out to hold class labels."""
    if options.task == "regress":
        return ColumnRequest("number")
    if options.task == "classify" or target in options.categorical:
        return ColumnRequest("text")
    return ColumnRequest("target", keep_text=could_be_classes(source.sample(target, "target")))


def infer_task(target: Column, options: Options) -> str:
    return options.task or ("classify" if holds_classes(target) else "regress")


def task_notes(target: Column, task: str | None) -> list[str]:
    """Return a note on the task that knn chose, if the user might want the other one."""
    if target.numbers is None or not target.is_whole:
        return []
    low, high = target.extremes
    if task == "regress" and high - low < min(2 * target.n_distinct, _MAX_LIKELY_CLASSES):
        taken_for, other_reading = "an amount", "classes, add --task classify"
    elif task == "classify" and target.n_distinct >= _MIN_LIKELY_GRADES:
        taken_for, other_reading = "a class", "amounts or grades, add --task regress"
    else:
        return []
    return [
        f"{quoted(target.name)} is predicted as {taken_for}. If its {target.n_distinct} different "
        f"numbers are {other_reading}."
    ]
