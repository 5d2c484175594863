"""Haversine distance: kilometres over the Earth between (latitude, longitude) in degrees."""

from functools import cached_property

import numpy as np

from knn_cli.arrays import Floats, Ints, column_medians
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.points import Points

EARTH_RADIUS_KM = 6371.0088


class Distance(EmbeddedMetric):
    """Embeds places on a unit sphere, where the chord between two grows with their distance."""

    default_scale = "none"
    scalable = weighable = False
    reads = "coordinates"
    absolute_error = 2.0**-48
    radius = EARTH_RADIUS_KM

    def prepare(self, rows: Points) -> Points:
        """Append the latitude's cosine."""
        return Points.of_numbers(np.hstack([rows.numbers, _cosine(rows.numbers[:, :1])]))

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        origin, destination = queries.numbers.take(query, 0).T, self.rows.numbers.take(row, 0).T
        north, east = origin[0] - destination[0], origin[1] - destination[1]
        east -= 360 * np.rint(east / 360)
        haversine = np.sin(np.radians(north / 2)) ** 2
        haversine += origin[2] * destination[2] * np.sin(np.radians(east / 2)) ** 2
        distance: Floats = 2 * self.radius * np.arcsin(np.sqrt(np.minimum(haversine, 1)))
        return distance

    def embed(self, points: Points) -> Floats:
        return _on_sphere(points) - self._middle

    def embedded_radius(self, distance: Floats) -> Floats:
        chord: Floats = 2 * np.sin(np.minimum(distance / (2 * self.radius), np.pi / 2))
        return chord

    @cached_property
    def _middle(self) -> Floats:
        return column_medians(_on_sphere(self.sample))


def _on_sphere(points: Points) -> Floats:
    return on_sphere(points.numbers[:, 0], points.numbers[:, 1])


def _cosine(latitude: Floats) -> Floats:
    """Return the latitude's cosine, computed as a sine so that it is exactly 0 at a pole."""
    cosine: Floats = np.sin(np.radians(90 - np.abs(latitude)))
    return cosine


def on_sphere(latitude: Floats, longitude: Floats) -> Floats:
    """Return each place as a point on the unit sphere: (n, 3)."""
    cosine, east = _cosine(latitude), np.radians(longitude)
    return np.column_stack(
        [cosine * np.cos(east), cosine * np.sin(east), np.sin(np.radians(latitude))]
    )
