"""Learning the covariance with Adam, on batches of rows that are mostly near one another.

The loss is a batch's leave-one-out squared error, since that is the error that a prediction will
have. A small table would overfit that loss, so the fewer the rows, the more of it is replaced by
the Gaussian negative log-likelihood. Where rows have times or groups, the loss is the squared error
on later rows, or on other groups' rows.
"""

import numpy as np

from knn_cli.arrays import Floats, changes
from knn_cli.learn.adam import Adam
from knn_cli.learn.dependence import Dependence
from knn_cli.learn.kriging.basis import Design
from knn_cli.learn.kriging.batches import Batch, next_batch
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.voting.kriging import MIN_NOISE, correlation, correlation_slope, pairwise_distances

_N_STEPS, _RATE, _MAP_RATE = 100, 0.1, 0.04
# Batches are chosen by the rows' places in kriging space, which are recomputed this often.
_STEPS_PER_REFRESH = 10
# The likelihood's share of the loss is this divided by the number of rows, and at most 1.
_LIKELIHOOD_ROWS = 500
# The priors pull towards the basis functions' starting coefficients, and towards a map that mixes
# no dimensions. Each is as strong as this many rows of evidence.
_SHAPE_PRIOR, _MAP_PRIOR = 2, 30
# With more dimensions than this, a linear map has too many parameters to learn, and is not used.
_MAX_MAPPED = 160
# Held-out rows that lie together share much of their error by luck. This share of their mean error
# is subtracted from each row's, which makes the gradient less noisy.
_SHARED_ERROR = 0.6


@plain_data
class Parameters:
    to_z: Floats  # (n_functions,) each function's coefficient in its dimension of z
    linear_map: Floats  # (n_dimensions, n_dimensions), or empty for none
    to_u: Floats  # (n_functions,) each function's coefficient in u
    size: float
    noise: float


def train(
    design: Design, functions: Floats, y: Floats, dependence: Dependence, n_rows: int, seed: int
) -> Parameters:
    """Return the learned parameters of the covariance.

    `functions` holds the basis functions' values and `y` the targets. Both are centred, and are for
    a shuffled sample of the `n_rows` training rows.
    """
    term, starts = design.term, np.flatnonzero(changes(design.dimension))
    n_terms, n_mapped = term[-1] + 1, len(starts) if len(starts) <= _MAX_MAPPED else 0
    variances = np.bincount(term, np.square(functions).mean(axis=0))
    u_scale = 1 / np.sqrt(n_terms * np.maximum(variances, 0.1)).take(term)
    # These parameters are learned as logarithms, which keeps them positive: each term's weight in z
    # and in u, each function's own factor, the size and the noise. The four parts are views of one
    # array, so a step on that array updates them all.
    log_parameters = np.concatenate(
        [np.full(n_terms, -np.log(n_terms) / 2), np.full(n_terms, -1), 0.0 * term, [-0.5, -1.5]]
    )
    log_z_weights, log_u_weights, log_factors, log_size_and_noise = np.split(
        log_parameters, np.cumsum([n_terms, n_terms, len(term)])
    )
    mixing = np.zeros((n_mapped, n_mapped))

    def parameters() -> Parameters:
        to_z = design.coefficient * np.exp(log_z_weights.take(term) + log_factors)
        to_u = u_scale * np.exp(log_u_weights.take(term))
        size, noise = np.exp(log_size_and_noise).tolist()
        return Parameters(to_z, np.eye(n_mapped) + mixing, to_u, size, noise)

    def in_kriging_space(rows: Floats, current: Parameters) -> tuple[Floats, Floats]:
        """Return the rows' places in kriging space, before the linear map and after it."""
        unmapped = np.add.reduceat(rows * current.to_z.astype(rows.dtype), starts, axis=1)
        return unmapped, unmapped @ current.linear_map.astype(rows.dtype) if n_mapped else unmapped

    adam, map_adam = Adam(_N_STEPS, _RATE), Adam(_N_STEPS, _MAP_RATE / max(n_mapped, 1))
    loss = Loss(min(1, _LIKELIHOOD_ROWS / n_rows))
    for step in progress.each("Learning", range(_N_STEPS)):
        current = parameters()
        if step % _STEPS_PER_REFRESH == 0:
            places = in_kriging_space(functions, current)[1]
        chosen = next_batch(places, dependence, seed + step + 1)
        batch = functions.take(chosen.rows, axis=0).astype(float)
        (unmapped, z), u = in_kriging_space(batch, current), batch * current.to_u
        z_gradient, u_gradient, size_and_noise_gradient = loss.gradients(
            z, u, y.take(chosen.rows, axis=0), chosen, current
        )
        if n_mapped:
            mixing -= map_adam.step(unmapped.T @ z_gradient + _MAP_PRIOR / n_rows * mixing)
            z_gradient = z_gradient @ current.linear_map.T
        factor_gradient = current.to_z * np.einsum(
            "ij,ij->j", batch, z_gradient.take(design.dimension, axis=1)
        )
        gradient = [
            np.bincount(term, factor_gradient) + (log_z_weights - log_z_weights.mean()) / n_rows,
            np.bincount(term, np.einsum("ij,ij->j", u, u_gradient))
            + (log_u_weights - log_u_weights.mean()) / n_rows,
            factor_gradient + _SHAPE_PRIOR / n_rows * log_factors,
            size_and_noise_gradient,
        ]
        log_parameters -= adam.step(np.concatenate(gradient))
    return parameters()


class Loss:
    """The gradients of the training loss, one batch at a time."""

    def __init__(self, likelihood_share: float) -> None:
        self._likelihood_share = likelihood_share
        self._mean_error = 0.0  # The squared errors are divided by this running mean of them.

    def gradients(
        self, z: Floats, u: Floats, y: Floats, batch: Batch, current: Parameters
    ) -> tuple[Floats, Floats, Floats]:
        """Return the gradients with respect to z, to u, and to log(size) and log(noise)."""
        r = pairwise_distances(z)
        distance_term = current.size * correlation(r)
        covariance = distance_term + u @ u.T + 1
        covariance.flat[:: len(z) + 1] += current.noise + MIN_NOISE
        if batch.is_held_out:
            derivative = self._held_out_derivative(covariance, y, batch.n_scored)
        else:
            derivative = self._leave_one_out_derivative(
                np.linalg.inv(covariance), y, batch.n_scored
            )
        by_squared_distance = derivative * (current.size * correlation_slope(r))
        np.fill_diagonal(by_squared_distance, 0)
        z_gradient = 4 * (by_squared_distance.sum(axis=1)[:, None] * z - by_squared_distance @ z)
        size_and_noise_gradient = np.array(
            [np.vdot(derivative, distance_term), current.noise * derivative.trace()]
        )
        return z_gradient, 2 * derivative @ u, size_and_noise_gradient

    def _leave_one_out_derivative(self, inverse: Floats, y: Floats, n_scored: int) -> Floats:
        """Return the loss's derivative with respect to the covariance, given its `inverse`."""
        (n_rows, n_targets), solved = y.shape, inverse @ y
        derivative: Floats = (inverse - solved @ solved.T / n_targets) * (
            self._likelihood_share / 2 / n_rows
        )
        if self._likelihood_share == 1:
            return derivative
        scored, diagonal = inverse[:, :n_scored], inverse.diagonal()[:n_scored, None]
        errors = solved[:n_scored] / diagonal  # These are the leave-one-out residuals.
        squares = np.square(errors).mean(axis=1, keepdims=True)
        self._update_mean_error(float(squares.mean()))
        cross = scored @ (errors / diagonal / n_targets) @ solved.T
        error_derivative = scored @ (squares / diagonal * scored.T) - (cross + cross.T) / 2
        derivative += error_derivative * (
            (1 - self._likelihood_share) / (n_scored * (self._mean_error + 1e-12))
        )
        return derivative

    def _held_out_derivative(self, covariance: Floats, y: Floats, n_scored: int) -> Floats:
        """Return the loss's derivative with respect to the covariance, for a held-out batch.

        The first `n_scored` rows are predicted from the rest.
        """
        scored, known = slice(n_scored), slice(n_scored, None)
        inverse = np.linalg.inv(covariance[known, known])
        solved = inverse @ y[known]
        errors = y[scored] - covariance[scored, known] @ solved
        self._update_mean_error(float(np.square(errors).mean()))
        errors -= _SHARED_ERROR * errors.mean(axis=0)
        errors /= errors.size * (self._mean_error + 1e-12)
        derivative = np.zeros_like(covariance)
        derivative[scored, known] = -errors @ solved.T
        derivative[known, known] = inverse @ (covariance[known, scored] @ errors) @ solved.T
        symmetric: Floats = (derivative + derivative.T) / 2
        return symmetric

    def _update_mean_error(self, error: float) -> None:
        self._mean_error += (error - self._mean_error) * (0.1 if self._mean_error else 1)
