"""Scores over the held-out rows of several folds together.

Squared errors are summed over the folds before any ratio is taken. A mean of per-fold ratios would
let one small or eventless fold decide.
"""

import numpy as np

from distreg.arrays import Array
from distreg.metrics import defined_mean, varies
from distreg.search.folds import Split


def squared_errors(observed: Array, predicted: Array) -> Array:
    """Sum the squared errors of each target over the cells of `observed` that are not NaN.

    `observed` is n × Q, and `predicted` is Q, n × Q or a stack of those.
    """
    residual = predicted - observed
    missing = np.isnan(observed)
    if missing.any():
        residual[..., missing] = 0
    return np.einsum("...nq,...nq->...q", residual, residual)  # type: ignore[no-any-return]


def errors_of_mean(training: Array, observed: Array) -> Array:
    """Return the `squared_errors` of predicting each target's mean in the `training` rows."""
    mean = training.sum(axis=0) / len(training)
    return squared_errors(observed, defined_mean(training) if np.isnan(mean).any() else mean)


def running_errors_of_mean(Y: Array, splits: list[Split]) -> Array:
    """Return folds × Q: the squared errors of the training mean, summed up to each fold.

    A constant target's are 0, which leaves it without a score.
    """
    errors = [errors_of_mean(Y[train], Y[held_out]) for train, held_out in splits]
    return np.where(varies(Y), np.cumsum(errors, axis=0), 0)


def pooled_rrmse(errors: Array, mean_errors: Array) -> Array:
    """Return the mean rrmse over the targets that have one, from summed squared errors.

    `errors` is … × Q and `mean_errors` is Q. Where an error is not finite the result is NaN, and
    where no target has a score it is 1.
    """
    scored = mean_errors > 0
    rrmse = 1.0
    if scored.any():
        rrmse = np.sqrt(errors[..., scored] / mean_errors[scored]).mean(axis=-1)
    return np.where(np.isfinite(errors).all(axis=-1), rrmse, np.nan)


def pooled_importance(rises: Array, errors: Array, mean_errors: Array) -> Array:
    """Return each feature's rise in mean rrmse when it is shuffled.

    Each argument is a sum over the same folds: `rises` (d × Q) of `shuffled_error_rises`, `errors`
    (Q) of the model's squared errors and `mean_errors` (Q) of those of the training mean.
    """
    # The rises of a large fold come from a sample of its rows, so they can overshoot.
    shuffled = np.maximum(errors + rises, 0)
    return pooled_rrmse(shuffled, mean_errors) - pooled_rrmse(errors, mean_errors)
