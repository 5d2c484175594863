"""Fitting from resolved settings, predicting a batch, and the model file."""
