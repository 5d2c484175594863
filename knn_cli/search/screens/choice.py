"""Choosing the screen for an embedded metric."""

from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Precision
from knn_cli.search.screens.base import NormScreen
from knn_cli.search.screens.differences import DifferenceScreen, Int16Screen
from knn_cli.search.screens.product import ProductScreen


def screen_for(metric: EmbeddedMetric, precision: Precision) -> NormScreen:
    """Return the quickest screen that suits the metric's norm at this precision."""
    if metric.norm == 2:
        return ProductScreen(metric, precision)
    fits_16_bits = metric.norm != 1 or metric.n_dimensions <= Int16Screen.max_dimensions
    if fits_16_bits and precision == Precision.FLOAT32:
        return Int16Screen(metric, precision)
    return DifferenceScreen(metric, precision)
