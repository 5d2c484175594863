"""The Python API: scikit-learn estimators, and models that fit and predict data frames."""
