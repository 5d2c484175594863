"""A pytest plugin that puts knn's estimators through scikit-learn's own tests of its neighbours."""

import inspect

import pytest
import sklearn.neighbors

from knn_cli import KNNClassifier, KNNRegressor

STAND_INS = {"KNeighborsClassifier": KNNClassifier, "KNeighborsRegressor": KNNRegressor}
vars(sklearn.neighbors).update(STAND_INS)

# The differences that docs/python.md lists, by part of a case's name. Each such case must fail.
DIFFERENCES = {
    "minkowski_semimetric": "p < 1",
    "nan_euclidean": "a foreign metric",
    "raise_on_all_zero_weights": "wording",
    "test_neighbors_validate_parameters": "wording",
}


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def uses_a_stand_in(item):
    if any(value is cls for value in parameters_of(item).values() for cls in STAND_INS.values()):
        return True
    body = inspect.getsource(item.function).split("def ", 1)[1]
    return any(name in body for name in STAND_INS)


def difference_met_by(item):
    if str(parameters_of(item).get("metric")).startswith("DM_"):
        return "a foreign metric"
    return next((why for part, why in DIFFERENCES.items() if part in item.name), None)


def pytest_collection_modifyitems(items):
    items[:] = filter(uses_a_stand_in, items)
    # One test asks by this class whether an estimator takes a k or a radius.
    items[0].module.KNeighborsMixin = (items[0].module.KNeighborsMixin, *STAND_INS.values())
    for item in items:
        if why := difference_met_by(item):
            item.add_marker(pytest.mark.xfail(reason=why, strict=True))
