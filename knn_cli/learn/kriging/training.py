"""Learning the covariance by Adam, on batches of rows that are mostly near one another.

The loss is a batch's leave-one-out squared error, which is what a prediction will meet. In a small
table that would be fitted too closely, so the Gaussian likelihood takes its place by degrees.
Where rows have times or groups, the loss is the error on later rows, or on other groups' rows.
"""

import numpy as np

from knn_cli.arrays import Floats, changes
from knn_cli.learn.adam import Adam
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.kriging.basis import Design
from knn_cli.learn.kriging.batches import Batch, next_batch
from knn_cli.plain_data import plain_data
from knn_cli.voting.kriging import MIN_NOISE, distances_among, nearness, nearness_slope

_N_STEPS, _RATE, _MAP_RATE = 100, 0.1, 0.04
_STEPS_PER_REFRESH = 10
# The likelihood's share of the loss is this over the number of rows.
_LIKELIHOOD_ROWS = 500
# Pulls towards the starting shapes and towards no mixing, with the force of this many rows.
_SHAPE_PRIOR, _MAP_PRIOR = 2, 30
# With more dimensions, a map has too many parameters to learn.
_MAX_MAPPED = 160
# Held-out rows that lie together share much of their error by luck. This share of their mean error
# is forgiven, which makes the gradient less noisy.
_SHARED_ERROR = 0.6


@plain_data
class Parameters:
    to_z: Floats  # (n_functions,) what each adds to its dimension
    linear_map: Floats  # (n_dimensions, n_dimensions), or empty for none
    to_u: Floats  # (n_functions,)
    size: float
    noise: float


def train(
    design: Design, functions: Floats, y: Floats, dependence: Dependence, n_rows: int, seed: int
) -> Parameters:
    """`functions` and `y` are centred, and are for a shuffled sample of the `n_rows`."""
    term, starts = design.term, np.flatnonzero(changes(design.dimension))
    n_terms, n_mapped = term[-1] + 1, len(starts) if len(starts) <= _MAX_MAPPED else 0
    variances = np.bincount(term, np.square(functions).mean(axis=0))
    u_scale = 1 / np.sqrt(n_terms * np.maximum(variances, 0.1)).take(term)
    # Logarithms: each term's weight in z and in u, each function's own factor, the size, the noise.
    logs = np.concatenate(
        [np.full(n_terms, -np.log(n_terms) / 2), np.full(n_terms, -1), 0.0 * term, [-0.5, -1.5]]
    )
    in_z, in_u, own, overall = np.split(logs, np.cumsum([n_terms, n_terms, len(term)]))
    mixing = np.zeros((n_mapped, n_mapped))

    def parameters() -> Parameters:
        to_z = design.coefficient * np.exp(in_z.take(term) + own)
        to_u = u_scale * np.exp(in_u.take(term))
        return Parameters(to_z, np.eye(n_mapped) + mixing, to_u, *np.exp(overall).tolist())

    def coordinates(rows: Floats, now: Parameters) -> tuple[Floats, Floats]:
        unmapped = np.add.reduceat(rows * now.to_z.astype(rows.dtype), starts, axis=1)
        return unmapped, unmapped @ now.linear_map.astype(rows.dtype) if n_mapped else unmapped

    adam, map_adam = Adam(_N_STEPS, _RATE), Adam(_N_STEPS, _MAP_RATE / max(n_mapped, 1))
    loss = _Loss(min(1, _LIKELIHOOD_ROWS / n_rows))
    for step in range(_N_STEPS):
        now = parameters()
        if step % _STEPS_PER_REFRESH == 0:
            places = coordinates(functions, now)[1]
        chosen = next_batch(places, dependence, seed + step + 1)
        batch = functions.take(chosen.rows, axis=0).astype(float)
        (unmapped, z), u = coordinates(batch, now), batch * now.to_u
        of_z, of_u, of_overall = loss.gradients(z, u, y.take(chosen.rows, axis=0), chosen, now)
        if n_mapped:
            mixing -= map_adam.step(unmapped.T @ of_z + _MAP_PRIOR / n_rows * mixing)
            of_z = of_z @ now.linear_map.T
        of_own = now.to_z * np.einsum("ij,ij->j", batch, of_z.take(design.dimension, axis=1))
        gradient = [
            np.bincount(term, of_own) + (in_z - in_z.mean()) / n_rows,
            np.bincount(term, np.einsum("ij,ij->j", u, of_u)) + (in_u - in_u.mean()) / n_rows,
            of_own + _SHAPE_PRIOR / n_rows * own,
            of_overall,
        ]
        logs -= adam.step(np.concatenate(gradient))
    return parameters()


class _Loss:
    def __init__(self, likelihood_share: float) -> None:
        self._share = likelihood_share
        self._usual_error = 0.0  # A running mean, by which the squared errors are divided.

    def gradients(
        self, z: Floats, u: Floats, y: Floats, batch: Batch, now: Parameters
    ) -> tuple[Floats, Floats, Floats]:
        """In z, in u, and in the logarithms of the size and the noise."""
        r = distances_among(z)
        near = now.size * nearness(r)
        covariance = near + u @ u.T + 1
        covariance.flat[:: len(z) + 1] += now.noise + MIN_NOISE
        if batch.is_held_out:
            derivative = self._of_held_out_error(covariance, y, batch.n_scored)
        else:
            derivative = self._in_covariance(np.linalg.inv(covariance), y, batch.n_scored)
        in_squares = derivative * (now.size * nearness_slope(r))
        np.fill_diagonal(in_squares, 0)
        of_z = 4 * (in_squares.sum(axis=1)[:, None] * z - in_squares @ z)
        of_overall = np.array([np.vdot(derivative, near), now.noise * derivative.trace()])
        return of_z, 2 * derivative @ u, of_overall

    def _in_covariance(self, inverse: Floats, y: Floats, n_scored: int) -> Floats:
        (n_rows, n_targets), solved = y.shape, inverse @ y
        derivative: Floats = (inverse - solved @ solved.T / n_targets) * (self._share / 2 / n_rows)
        if self._share == 1:
            return derivative
        scored, diagonal = inverse[:, :n_scored], inverse.diagonal()[:n_scored, None]
        errors = solved[:n_scored] / diagonal  # Of each row, predicted from the others.
        squares = np.square(errors).mean(axis=1, keepdims=True)
        self._note_error(float(squares.mean()))
        cross = scored @ (errors / diagonal / n_targets) @ solved.T
        of_errors = scored @ (squares / diagonal * scored.T) - (cross + cross.T) / 2
        derivative += of_errors * ((1 - self._share) / (n_scored * (self._usual_error + 1e-12)))
        return derivative

    def _of_held_out_error(self, covariance: Floats, y: Floats, n_scored: int) -> Floats:
        """The derivative in the covariance, when the first rows are predicted from the rest."""
        scored, known = slice(n_scored), slice(n_scored, None)
        inverse = np.linalg.inv(covariance[known, known])
        solved = inverse @ y[known]
        errors = y[scored] - covariance[scored, known] @ solved
        self._note_error(float(np.square(errors).mean()))
        errors -= _SHARED_ERROR * errors.mean(axis=0)
        errors /= errors.size * (self._usual_error + 1e-12)
        derivative = np.zeros_like(covariance)
        derivative[scored, known] = -errors @ solved.T
        derivative[known, known] = inverse @ (covariance[known, scored] @ errors) @ solved.T
        symmetric: Floats = (derivative + derivative.T) / 2
        return symmetric

    def _note_error(self, error: float) -> None:
        self._usual_error += (error - self._usual_error) * (0.1 if self._usual_error else 1)
