"""The largest difference."""

import math

from knn_cli.search.embedded import EmbeddedMetric


class Distance(EmbeddedMetric):
    norm = math.inf
