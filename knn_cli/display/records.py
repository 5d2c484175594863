"""Results as JSON objects. Scripts rely on these keys."""

import json
import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from knn_cli.model.model import Model

if TYPE_CHECKING:
    from knn_cli.tasks.evaluate import Evaluation
    from knn_cli.tasks.inspect import Inspection
    from knn_cli.tasks.split import Split
    from knn_cli.tasks.train import Fitted
    from knn_cli.tasks.trials import Trial
    from knn_cli.tasks.tune import Tuning

Record = dict[str, Any]


def as_json(record: Record) -> str:
    return json.dumps(_finite(record), indent=2, ensure_ascii=True, allow_nan=False) + "\n"


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def of_split(split: "Split") -> Record:
    n_test = int(split.is_test.sum())
    return {"train_rows": len(split.is_test) - n_test, "test_rows": n_test, "method": split.method}


def of_model(model: Model) -> Record:
    settings, features = model.settings, model.encoder.features
    labels = model.target.labels
    return {
        "task": settings.task,
        "rows": len(model.table),
        "k": settings.k,
        "metric": settings.metric,
        "p": "inf" if settings.p == math.inf else settings.p,
        "weights": settings.weights,
        "scale": model.scale,
        "class_weight": settings.class_weight,
        "learn_map": settings.learn_map,
        "local_linear": settings.local_linear,
        "target": settings.target,
        "id": settings.id,
        "labels": None if labels is None else list(labels.values),
        "features": [feature.name for feature in features],
        "feature_weights": {f.name: f.weight for f in features}
        if settings.feature_weights
        else None,
    }


def of_fit(fitted: "Fitted") -> Record:
    return of_model(fitted.model) | {"left_out": fitted.left_out}


def of_evaluation(evaluation: "Evaluation") -> Record:
    settings, per_class = evaluation.model.settings, evaluation.per_class
    return {
        "task": settings.task,
        "rows": len(evaluation.truth),
        "k": settings.k,
        "metric": settings.metric,
        "method": evaluation.method,
        "scores": evaluation.scores,
        "intervals": evaluation.intervals,
        "baseline": evaluation.baseline,
        "train_score": evaluation.train_score,
        "labels": evaluation.labels,
        "confusion": None if evaluation.confusion is None else evaluation.confusion.tolist(),
        "per_class": per_class and {label: asdict(score) for label, score in per_class.items()},
        "copies": evaluation.n_copies,
        "score_without_copies": evaluation.score_without_copies,
        "giveaways": evaluation.giveaways,
        "warnings": evaluation.warnings,
    }


def _of_trial(trial: "Trial") -> Record:
    return {
        "k": trial.k,
        "metric": trial.settings.metric,
        "weights": trial.settings.weights,
        "scale": trial.scale,
        "learned_weights": trial.settings.learns_weights,
        "learn_map": trial.settings.learn_map,
        "local_linear": trial.settings.local_linear,
        "score": trial.score,
        "stderr": trial.stderr,
        "train_score": trial.train_score,
    }


def of_tuning(tuning: "Tuning") -> Record:
    return {
        "score": tuning.score,
        "method": tuning.method,
        "best": _of_trial(tuning.best),
        "results": list(map(_of_trial, tuning.trials)),
        "k_within_one_stderr": tuning.within_one_stderr.k,
        "k_rule_of_thumb": tuning.rule_of_thumb,
        "k_without_copies": tuning.best_without_copies and tuning.best_without_copies.k,
        "contenders": list(map(_of_trial, tuning.contenders)),
        "warnings": tuning.warnings,
    }


def of_inspection(inspection: "Inspection") -> Record:
    return {
        "rows": len(inspection.table),
        "read_as": inspection.read_as,
        "columns": list(map(asdict, inspection.columns)),
        "target": inspection.settings.target,
        "task": inspection.settings.task,
        "classes": inspection.classes,
    }
