"""A pytest plugin that puts knn's estimators through scikit-learn's own tests of its neighbours."""

import inspect

import sklearn.neighbors

from knn_cli import KNNClassifier, KNNRegressor

STAND_INS = {"KNeighborsClassifier": KNNClassifier, "KNeighborsRegressor": KNNRegressor}
vars(sklearn.neighbors).update(STAND_INS)


def uses_a_stand_in(item):
    given = getattr(item, "callspec", None)
    given = given.params.values() if given else ()
    source = inspect.getsource(item.function).partition("\ndef ")[2] or inspect.getsource(
        item.function
    )
    return any(v is cls for v in given for cls in STAND_INS.values()) or any(
        n in source for n in STAND_INS
    )


def pytest_collection_modifyitems(items):
    items[:] = filter(uses_a_stand_in, items)
