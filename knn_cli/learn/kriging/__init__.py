"""Local kriging: a learned distance, and votes that are solved for among the nearest rows.

The target is taken to be a Gaussian process with the covariance

    K(x, x') = size × (1 + 0.7 r) × exp(−r) + u · u' + 1,    where r = ‖z − z'‖,

plus noise. The first term says that near rows are alike, and the second lets each column have an
effect of its own. A row's z is its place in *kriging space*, and its u holds its columns' effects.
Both are linear in the row's `basis` functions, and `training` learns their coefficients.

The search finds a query's nearest rows in kriging space. `voting/kriging.py` then solves for the
weighted sum of their targets that has the least expected squared error under K. Some of the weights
are negative.

A text, or a category of many values, enters through a number that `word_scores` fits to the target,
and through its commonest words or values. `space.Kriging` holds all that was learned.
"""
