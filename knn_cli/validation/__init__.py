"""Holding rows out: to score a model, choose k or the best model, and calibrate intervals."""
