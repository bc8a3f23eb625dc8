"""Learning a length scale for each feature from a Gaussian process's marginal likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from distreg.arrays import Array
from distreg.solvers.linear.ridge import standardise

# Each step inverts the kernel, so the likelihood takes at most this many rows.
LIKELIHOOD_ROWS = 1000
# Normal priors: of the log length scales about their own mean, and of the log signal variance.
_SCALE_SD, _SIGNAL_SD = 2.0, 3.0
# Limits on the logarithms, within which the kernel plus its noise stays positive definite.
_LIMITS, _NOISE_LIMITS = (-9.0, 5.0), (-13.0, 2.0)
_FIRST_NOISE = 0.2


class LengthScales(NamedTuple):
    inverse: Array  # d: what the features are multiplied by; 0 for a constant one
    noise: float  # its variance over the signal's
    steps: int


def learn_length_scales(X: Array, Y: Array, steps: int) -> LengthScales:
    """Take `steps` of L-BFGS toward the most probable scales, which all targets share."""
    from scipy.optimize import minimize

    (X, spreads), (Y, target_spreads) = standardise(X), standardise(Y)
    varying, inverse = spreads > 0, np.zeros(X.shape[1])
    if not (varying.any() and target_spreads.any()):
        return LengthScales(inverse, _FIRST_NOISE, 0)
    rows = np.linspace(0, len(X) - 1, min(len(X), LIKELIHOOD_ROWS)).round().astype(np.intp)
    d = int(varying.sum())
    found = minimize(
        _negative_log_posterior,
        np.r_[np.full(d, -np.log(2 * np.sqrt(d))), 0, np.log(_FIRST_NOISE)],
        args=(X[np.ix_(rows, varying)], Y[np.ix_(rows, target_spreads > 0)]),
        jac=True,
        method="L-BFGS-B",
        bounds=[_LIMITS] * (d + 1) + [_NOISE_LIMITS],
        tol=1e-11,
        options={"maxiter": steps},
    )
    inverse[varying] = np.exp(found.x[:d]) / spreads[varying]
    return LengthScales(inverse, float(np.exp(found.x[-1] - found.x[-2])), found.nit)


def _negative_log_posterior(logs: Array, X: Array, Y: Array) -> tuple[float, Array]:
    """Return it and its gradient, per cell of Y, up to a constant.

    `logs` holds the logarithms of d inverse length scales, the signal's variance and the noise's.
    """
    scales, signal, noise = logs[:-2], logs[-2], np.exp(logs[-1])
    moved, q = X * (np.sqrt(3) * np.exp(scales)), Y.shape[1]
    norms = np.vecdot(moved, moved)
    distances = np.sqrt(np.maximum(norms + norms[:, None] - 2 * (moved @ moved.T), 0))
    decay = np.exp(signal - distances)
    covariance = (1 + distances) * decay
    np.fill_diagonal(covariance, np.exp(signal) + noise)
    factor, _ = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)
    half_log_determinant = np.log(factor.diagonal()).sum()
    weights, _ = lapack.dpotrs(factor, Y, lower=1)
    fit = np.vdot(weights, Y)

    # Twice the derivative in the covariance. LAPACK gives one triangle of the inverse.
    triangle, _ = lapack.dpotri(factor, lower=1, overwrite_c=1)
    slopes = q * (triangle + triangle.T) - weights @ weights.T
    np.fill_diagonal(slopes, slopes.diagonal() - q * triangle.diagonal())
    in_noise = noise * slopes.trace() / 2
    in_signal = (Y.size - fit) / 2 - in_noise  # since both together scale the whole covariance
    slopes *= decay
    in_scales = np.sum(moved * (slopes @ moved), axis=0) - slopes.sum(axis=1) @ moved**2

    apart = scales - scales.mean()
    prior = np.sum(apart**2) / _SCALE_SD**2 + signal**2 / _SIGNAL_SD**2
    gradient = np.r_[in_scales + apart / _SCALE_SD**2, in_signal + signal / _SIGNAL_SD**2, in_noise]
    return float(q * half_log_determinant + (fit + prior) / 2) / Y.size, gradient / Y.size
