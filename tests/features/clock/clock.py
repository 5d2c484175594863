"""Encodes a French time of day as a point on a circle, so that 23h50 is near 00h10."""

import re

import numpy as np

from knn_cli.features.encoding import EncodedColumn, Encoding
from knn_cli.plain_data import plain_data


@plain_data
class Clock(Encoding):
    name, priority, reads = "clock", 10, "text"

    hours: int = 24

    @classmethod
    def suits(cls, facts):
        column = facts.column
        is_text = column.numbers is None
        return is_text and all(re.fullmatch(r"\d\dh\d\d", value) for value in column.used_values)

    @classmethod
    def fit(cls, table, name, fitting):
        return cls()

    def transform(self, table, name, fitting):
        column = table[name]
        hours = [int(value[:2]) + int(value[3:]) / 60 for value in column.values]
        angles = 2 * np.pi * np.array([*hours, 0]).take(column.text_codes) / self.hours
        return EncodedColumn([np.sin(angles), np.cos(angles)])

    @property
    def scales(self):
        return [(0.0, 1.0)] * 2
