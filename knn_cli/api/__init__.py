"""The Python API: the estimators, and a model file's predictions for a data frame."""
