"""Manhattan distance: the sum of the absolute differences."""

from knn_cli.search.embedded import EmbeddedMetric


class Distance(EmbeddedMetric):
    norm = 1.0
