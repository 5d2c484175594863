"""Chebyshev distance: the largest absolute difference in any column."""

import math

from knn_cli.search.embedded import EmbeddedMetric


class Distance(EmbeddedMetric):
    norm = math.inf
