"""Gradient descent."""

import numpy as np

from knn_cli.arrays import Floats


class Adam:
    """Kingma and Ba's optimiser, with a learning rate that falls towards 0 so that it settles."""

    def __init__(self, n_steps: int, rate: float) -> None:
        self._n_steps, self._rate, self._n_taken = n_steps, rate, 0
        self._mean: Floats | float = 0.0
        self._mean_square: Floats | float = 0.0

    def step(self, gradient: Floats) -> Floats:
        """Return the change to subtract from the parameters."""
        self._n_taken += 1
        self._mean = 0.8 * self._mean + 0.2 * gradient
        self._mean_square = 0.98 * self._mean_square + 0.02 * gradient**2
        rate = self._rate * min(1.0, 2 * (1 - self._n_taken / (self._n_steps + 1)))
        root_mean_square = np.sqrt(self._mean_square / (1 - 0.98**self._n_taken)) + 1e-8
        change: Floats = rate * self._mean / (1 - 0.8**self._n_taken) / root_mean_square
        return change
