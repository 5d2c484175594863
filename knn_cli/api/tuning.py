"""The result of `tune_k`."""

from collections.abc import Iterable
from typing import Any

from knn_cli.api.results import Result
from knn_cli.api.saved_model import SavedModel
from knn_cli.api.session import PythonSession
from knn_cli.tasks import tune_k
lazy from knn_cli.display import plots, scores
lazy from knn_cli.display.figures import Figure


class Tuning(Result):
    """The search that `tune_k` returns. It prints as the report of `knn tune-k`.

    All the attributes but `model` and `notes` are the keys of that command's JSON.

    Attributes
    ----------
    best : dict
        The best settings, such as "k" and "weights", with their "score" and its "stderr".
    model : SavedModel
        The best model, fitted on all the rows.
    results : list of dict
        Every trial, in the form of `best`. `pandas.DataFrame(tuning.results)` makes a table.
    score, method : str
        The name of the score that decided, and how the rows were held out.
    baseline : float
        The score of always predicting the commonest class or the mean.
    cutoff : dict
        The "label" and "share" of the model's cut-off, if it has one.
    k_within_one_stderr, k_rule_of_thumb, k_without_copies : int
        The largest k that is about as good as the best, the odd number nearest half the root of the
        number of rows, and the best k on the rows that have no copy.
    contenders, verdict
        With `thorough`, the best trial of each kind of model, and a sentence on the winner.
    warnings, notes : list of str
        Reasons to doubt the scores, and what the command would say about how it read the rows.

    Examples
    --------
    >>> iris = pd.read_csv("sample_data/iris.csv")
    >>> tuning = knn_cli.tune_k(iris, target="species", k_max=5)
    >>> [trial["k"] for trial in tuning.results]
    [1, 3, 5]
    """

    score: str
    method: str
    baseline: float | None
    cutoff: dict[str, Any] | None
    best: dict[str, Any]
    results: list[dict[str, Any]]
    k_within_one_stderr: int
    k_rule_of_thumb: int
    k_without_copies: int | None
    contenders: list[dict[str, Any]]
    verdict: str | None

    def __init__(self, session: PythonSession, model: SavedModel) -> None:
        super().__init__(session)
        self._tuning: tune_k.Tuning = session.result
        self.model = model

    def _tables(self) -> Iterable[Any]:
        return scores.tuning_report(self._tuning)

    def _draw(self, figure: Figure) -> None:
        plots.sweep(figure, self._tuning)
