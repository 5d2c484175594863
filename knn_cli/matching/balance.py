"""How alike cases and their controls are, in the measure that studies report."""

import numpy as np

from knn_cli.arrays import Floats, Ints


def standardised_differences(
    cases: Floats, controls: Floats, matched_cases: Ints, matched_controls: Ints
) -> tuple[float, float]:
    """Return the difference of the means in standard deviations, before and after matching.

    Both are divided by the pooled standard deviation before matching, so that they can be compared.
    A case counts once for each of its controls. Gaps are left out.
    """

    def mean(numbers: Floats) -> float:
        filled = numbers[~np.isnan(numbers)]
        return float(filled.mean()) if len(filled) else np.nan

    def variance(numbers: Floats) -> float:
        n_filled = np.count_nonzero(~np.isnan(numbers))
        return float(np.nanvar(numbers, ddof=1)) if n_filled > 1 else 0.0

    spread = ((variance(cases) + variance(controls)) / 2) ** 0.5 or np.nan
    before = mean(cases) - mean(controls)
    after = mean(cases[matched_cases]) - mean(controls[matched_controls])
    return before / spread, after / spread
