"""Arrays only: votes, scores, folds and the fitting of weights."""
