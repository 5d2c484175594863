"""Results as JSON objects. Scripts rely on these keys."""

import json
import math
from dataclasses import asdict
from typing import Any

from knn_cli.features.conditions import as_options
from knn_cli.model.model import Model
lazy from knn_cli.tasks.evaluate import Evaluation
lazy from knn_cli.tasks.inspect import Inspection
lazy from knn_cli.tasks.split import Split
lazy from knn_cli.tasks.tune_k import Tuning
lazy from knn_cli.validation.trials import Trial

JsonReport = dict[str, Any]


def as_json(report: JsonReport) -> str:
    return json.dumps(as_plain_data(report), indent=2, ensure_ascii=True, allow_nan=False) + "\n"


def as_plain_data(value: Any) -> Any:
    """Return the value as JSON holds it: a tuple is a list, and NaN or infinity is None."""
    if isinstance(value, dict):
        return {key: as_plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain_data(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def of_split(split: Split) -> JsonReport:
    n_test = int(split.is_test.sum())
    return {"train_rows": len(split.is_test) - n_test, "test_rows": n_test, "method": split.method}


def _of_cutoff(model: Model) -> JsonReport | None:
    cutoff = model.spec.cutoff
    return cutoff and {"label": cutoff[0], "share": cutoff[1]}


def _of_conditions(model: Model) -> JsonReport:
    return as_options(model.schema.conditions) | {"before": model.schema.before}


def of_model(model: Model) -> JsonReport:
    schema, spec = model.schema, model.spec
    return {
        "task": schema.task,
        "rows": len(model),
        "k": spec.k,
        "metric": spec.metric,
        "p": "inf" if spec.p == math.inf else spec.p,
        "weights": spec.weights,
        "scale": spec.scale,
        "class_weight": spec.class_weight,
        "cutoff": _of_cutoff(model),
        "learn_map": spec.learn_map,
        "local_linear": spec.local_linear,
        "kriging": spec.kriging,
        "log_target": spec.log_target,
        "target": schema.target,
        "id": schema.id,
        "labels": None if model.labels is None else list(model.labels),
        "features": list(schema.features),
        **_of_conditions(model),
        "feature_weights": model.feature_weights if spec.weighs_features or spec.kriging else None,
    }


def of_fit(model: Model) -> JsonReport:
    return of_model(model) | {"left_out": model.dataset.left_out}


def of_evaluation(evaluation: Evaluation) -> JsonReport:
    model, per_class = evaluation.model, evaluation.per_class
    return {
        "task": model.schema.task,
        "rows": len(evaluation.truth),
        "unanswered": evaluation.unanswered_share,
        "k": model.spec.k,
        "metric": model.spec.metric,
        "method": evaluation.method,
        "scores": evaluation.scores,
        "intervals": evaluation.intervals,
        "baseline": evaluation.baseline,
        "train_score": evaluation.train_score,
        "labels": evaluation.labels,
        "confusion": None if evaluation.confusion is None else evaluation.confusion.tolist(),
        "per_class": per_class and {label: asdict(score) for label, score in per_class.items()},
        "cutoff": _of_cutoff(model),
        "positive": evaluation.positive,
        "cutoffs": evaluation.cutoffs and list(map(asdict, evaluation.cutoffs)),
        "copies": evaluation.n_copies,
        "score_without_copies": evaluation.score_without_copies,
        "giveaways": evaluation.giveaways,
        "warnings": evaluation.warnings,
    }


def _of_trial(trial: Trial) -> JsonReport:
    return {
        "k": trial.k,
        "metric": trial.spec.metric,
        "weights": trial.spec.weights,
        "scale": trial.spec.scale,
        "learned_weights": trial.spec.learns_weights,
        "learn_map": trial.spec.learn_map,
        "local_linear": trial.spec.local_linear,
        "kriging": trial.spec.kriging,
        "log_target": trial.spec.log_target,
        "score": trial.score,
        "stderr": trial.stderr,
        "train_score": trial.train_score,
    }


def of_tuning(tuning: Tuning) -> JsonReport:
    return {
        "score": tuning.score,
        "method": tuning.method,
        "baseline": tuning.baseline,
        "cutoff": _of_cutoff(tuning.model),
        "best": _of_trial(tuning.best),
        "results": list(map(_of_trial, tuning.trials)),
        "k_within_one_stderr": tuning.within_one_stderr.k,
        "k_rule_of_thumb": tuning.rule_of_thumb,
        "k_without_copies": tuning.best_without_copies and tuning.best_without_copies.k,
        "contenders": list(map(_of_trial, tuning.contenders)),
        "verdict": tuning.verdict,
        "warnings": tuning.warnings,
    }


def of_inspection(inspection: Inspection) -> JsonReport:
    return {
        "rows": len(inspection.table),
        "read_as": inspection.read_as,
        "columns": list(map(asdict, inspection.columns)),
        "target": inspection.options.target,
        "task": inspection.options.task,
        "classes": inspection.classes,
        "problems": inspection.problems,
    }
