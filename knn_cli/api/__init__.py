"""The Python API: the estimators, and fitting and predicting data frames."""
