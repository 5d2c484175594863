"""Local kriging: a learned distance, and votes that are solved for among the nearest rows.

The target is taken to be a Gaussian process with the covariance

    K(x, x') = size × (1 + 0.7 r) × exp(−r) + u · u' + 1,    where r = ‖z − z'‖,

plus noise. The first term says that near rows are alike, and the second lets each column have an
effect of its own. Both z and u are linear in a row's `basis` functions, and `training` learns how.
The search then finds a query's nearest rows by z, and `weights` gives the weighted sum of their
targets that is best under K. Some weights are negative.

A text, or a category of many values, enters through a number that `word_scores` fits to the target,
and through its commonest words or values.
`coordinates.Kriging` holds all that was learned.
"""
