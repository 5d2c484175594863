"""A result that has its command's JSON as attributes, its report and its plot."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

lazy import pandas as pd

from knn_cli.api.inputs import Path, as_path
from knn_cli.api.session import PythonSession
from knn_cli.display.figures import drawn_figure, plot_format, save_figure
from knn_cli.display.json_reports import JsonReport, as_plain_data
from knn_cli.display.messages import visible
from knn_cli.errors import KnnError
from knn_cli.extras import require_extra
from knn_cli.files.read.input import display_name
from knn_cli.files.write.output import outputs
from knn_cli.tasks import evaluate
from knn_cli.wording import merged
lazy from knn_cli.display import plots, scores, tables
lazy from knn_cli.display.figures import Figure
lazy from knn_cli.files.frames.sink import FrameSink


class Result(ABC):
    warnings: list[str]

    def __init__(self, session: PythonSession) -> None:
        self._json_report: JsonReport = as_plain_data(session.json_report)
        vars(self).update(self._json_report)
        self.notes = merged(session.notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the object that the command prints with --json."""
        return dict(as_plain_data(self._json_report))

    def __repr__(self) -> str:
        report = tables.rendered(self._tables(), terminal=False)
        return (report + "".join(f"Warning: {visible(w)}\n" for w in self.warnings)).rstrip("\n")

    def plot(self, path: Path | None = None) -> Figure:
        """Draw the plot that the command's --plot draws.

        Parameters
        ----------
        path : path, optional
            Also save the plot in this file, whose name ends in .png, .svg, .pdf, .jpg or .webp.

        Returns
        -------
        matplotlib.figure.Figure
            The plot. A notebook shows it if it is the last value in a cell.

        Raises
        ------
        KnnError
            If matplotlib is not installed, or the file cannot be written.

        Examples
        --------
        >>> iris = pd.read_csv("sample_data/iris.csv")
        >>> figure = knn_cli.tune_k(iris, target="species").plot("k.png")
        >>> figure.axes[0].get_xlabel()
        'k'
        """
        require_extra("matplotlib", "plot", "plot()")
        with drawn_figure(self._draw) as (figure, notes):
            if path is not None:
                ending = plot_format(path := as_path(path, "path"))
                with outputs(path, inputs=()) as (output,):
                    with output.binary() as file:
                        save_figure(figure, file, ending)
                    output.finish(durable=False)
        self.notes = merged([*self.notes, *notes])
        # A notebook knows how to show a figure only after pyplot has made one, which knn avoids.
        figure._repr_png_ = partial(_as_png, figure)  # type: ignore[attr-defined]
        return figure

    @abstractmethod
    def _tables(self) -> Iterable[Any]: ...

    @abstractmethod
    def _draw(self, figure: Figure) -> None: ...


def _as_png(figure: Figure) -> bytes:
    save_figure(figure, image := io.BytesIO(), "png")
    return image.getvalue()


class Evaluation(Result):
    """The scores that `evaluate` returns. It prints as the report of `knn evaluate`.

    The attributes are the keys of that command's JSON, so a label among them is text, and anything
    that is undefined is None.

    Attributes
    ----------
    scores, intervals, baseline : dict
        Each score, its 95% interval, and the score of always predicting the commonest class or the
        mean. The keys are "accuracy", "balanced_accuracy", "macro_f1", "roc_auc" and, for two
        classes, "average_precision"; or "rmse", "mae" and "r2".
    task, metric, method : str
        "classify" or "regress", the distance, and how the rows were held out.
    rows, k : int
        How many rows were scored, and how many neighbours voted on each.
    unanswered : float
        The share of rows that had no neighbour under the conditions, and so were not scored.
    train_score : float
        The accuracy or RMSE on the training rows themselves.
    labels, confusion, per_class
        The classes, the confusion matrix with a row for each true class, and each class's
        precision, recall, F1 and support.
    cutoff, positive, cutoffs
        The model's cut-off. With two classes, also the positive one and a table of other cut-offs.
    copies, score_without_copies
        How many scored rows have a copy among the training rows, and the score on the others.
    giveaways : dict
        The columns that may leak the target, each with its score.
    warnings, notes : list of str
        Reasons to doubt the scores, and what the command would say about how it read the rows.
    predictions : DataFrame
        Each row with its held-out prediction.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> result = knn_cli.evaluate(iris, target="species")
    >>> result.rows, round(result.scores["accuracy"], 2)
    (150, 0.95)
    """

    task: str
    rows: int
    unanswered: float
    k: int
    metric: str
    method: str
    scores: dict[str, Any]
    intervals: dict[str, Any]
    baseline: dict[str, Any]
    train_score: float | None
    labels: list[str] | None
    confusion: list[list[int]] | None
    per_class: dict[str, dict[str, Any]] | None
    cutoff: dict[str, Any] | None
    positive: str | None
    cutoffs: list[dict[str, Any]] | None
    copies: int
    score_without_copies: float | None
    giveaways: dict[str, float]

    def __init__(self, session: PythonSession) -> None:
        super().__init__(session)
        self._evaluation: evaluate.Evaluation = session.result
        has_model = "model" in session.values or "train" in session.values
        self._scored = display_name(session.values["data"]) if has_model else None

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each row with its held-out prediction, as --predictions writes them."""
        if self._evaluation.as_typed is None:
            raise KnnError("The rows were not kept when this result was pickled.")
        evaluate.write_predictions(self._evaluation, sink := FrameSink())
        return sink.frame()

    def __getstate__(self) -> dict[str, Any]:
        # The rows hold on to their reader, which cannot be pickled, so they become a frame first.
        with suppress(KnnError):
            _ = self.predictions
        return vars(self) | {"_evaluation": replace(self._evaluation, as_typed=None)}

    def _tables(self) -> Iterable[Any]:
        return scores.evaluation_report(self._evaluation, self._scored, tables.width_of(False))

    def _draw(self, figure: Figure) -> None:
        plots.evaluation(figure, self._evaluation)
