"""Encodes a latitude and a longitude in degrees, for haversine distance."""

from typing import ClassVar

import numpy as np

from knn_cli.features.encoding import ColumnFacts, EncodedColumn, Fitting
from knn_cli.features.encodings.number import Number
from knn_cli.table.table import Table


class Latitude(Number):
    name, label, priority = "latitude", "number", 3
    is_required, limit = True, 90.0
    role: ClassVar[str] = "lat"

    @classmethod
    def suits(cls, facts: ColumnFacts) -> bool:
        return facts.role == cls.role

    def transform(self, table: Table, name: str, fitting: Fitting) -> EncodedColumn:
        encoded = super().transform(table, name, fitting)
        if (outside := np.abs(table[name].floats) > self.limit).any():
            raise table.error_at(
                int(outside.argmax()),
                name,
                f"is not a {self.name} in degrees (−{self.limit:g} to {self.limit:g}). If the "
                "columns are swapped, name them with --lat and --lon; if they are not degrees, use "
                "--metric euclidean.",
            )
        return encoded


class Longitude(Latitude):
    name, limit, role = "longitude", 180.0, "lon"
