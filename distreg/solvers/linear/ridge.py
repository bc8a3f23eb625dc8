"""Ridge regression for many penalties from one decomposition."""

from functools import cached_property

import numpy as np

from distreg.arrays import Array

# A Gram matrix squares the condition number. Past this one it would keep fewer than six digits.
GRAM_CONDITION_LIMIT = 1e10
# The predictions along a longer path than this may be off by this share of the targets' size.
LONG_PATH, FILTER_TOLERANCE = 15, 1e-6


def centre(values: Array) -> tuple[Array, Array]:
    """Centred columns and their means. Constant columns become exactly zero."""
    centred = values - values[0]
    shift = centred.sum(axis=0) / len(centred)
    centred -= shift
    return centred, values[0] + shift


def standardise(values: Array) -> tuple[Array, Array]:
    """Standardised columns and their spreads. Constant columns become exactly zero."""
    centred, _ = centre(values)
    spreads = centred.std(axis=0)
    return centred / np.where(spreads > 0, spreads, 1), spreads


class RidgeOperator:
    """Ridge's predictions as a linear map of the targets, from the features' U diag(s) Vᵀ.

    `left` is U, and `new` holds the new rows' features times V.
    """

    def __init__(self, left: Array, singular: Array, new: Array) -> None:
        self._left, self._singular, self._new = left, singular, new
        self._alphas, self._path = np.empty(0), (np.empty(0), np.empty(0))

    def predict(self, Y: Array, alphas: Array) -> Array:
        """Predict penalties × new rows × Q, with Y's mean as the intercept."""
        mixing, parts, mean = self._parts(Y, alphas, self._new)
        parts[:, -1] = mean[:, None]
        return (mixing @ parts).transpose(1, 2, 0)

    def squared_errors(self, Y: Array, alphas: Array, observed: Array) -> Array:
        """Return the penalties × Q squared errors of `predict`, from the parts' inner products."""
        basis, new = self._span
        mixing, parts, mean = self._parts(Y, alphas, new)
        residual = (mean - observed).T
        parts[:, -1] = residual if basis is None else residual @ basis
        beyond = np.vecdot(residual, residual) - np.vecdot(parts[:, -1], parts[:, -1])
        errors: Array = np.vecdot(mixing @ (parts @ parts.mT), mixing).T + beyond
        return np.maximum(errors, 0)

    @cached_property
    def _span(self) -> tuple[Array | None, Array]:
        """Return a basis of all possible predictions, if that saves rows, and `new` in it."""
        rows, rank = self._new.shape
        return np.linalg.qr(self._new) if rows > rank else (None, self._new)

    def _parts(self, Y: Array, alphas: Array, new: Array) -> tuple[Array, Array, Array]:
        """Return how to mix Q × parts × rows into each penalty's prediction, those, and Y's mean.

        The last part is left for the caller to fill. Every penalty takes it whole.
        """
        if not np.array_equal(alphas, self._alphas):
            self._alphas, self._path = alphas, self._filters(alphas)
        (Y, mean), (mixing, filters) = centre(Y), self._path
        coordinates = (Y.T @ self._left)[:, None] * filters
        parts = coordinates.reshape(len(mean) * len(filters), new.shape[1]) @ new.T
        return mixing, parts.reshape(len(mean), len(filters), len(new)), mean

    def _filters(self, alphas: Array) -> tuple[Array, Array]:
        """Return how to mix a few filters into each penalty's s / (s² + N alpha), and those.

        They change so smoothly along a path that about a third as many span them all. The last
        filter is zero, and makes room for the last part.
        """
        filters = self._singular / (self._singular**2 + len(self._left) * alphas[:, None])
        mixing = np.eye(len(alphas))
        if len(alphas) > LONG_PATH:
            effects = filters * np.linalg.norm(self._new, axis=0)
            vectors, sizes, _ = np.linalg.svd(effects, full_matrices=False)
            mixing = vectors[:, sizes > FILTER_TOLERANCE * min(1, sizes.max(initial=0))]
        filters = np.pad(mixing.T @ filters, ((0, 1), (0, 0)))
        return np.column_stack([mixing, np.ones(len(alphas))]), filters


class RidgePath:
    """Minimisers of ‖Y − XW‖² / (2N) + alpha ‖W‖² / 2 for centred X and Y, one for each alpha.

    With alpha = 0 it is the least-squares solution of minimum norm.
    """

    def __init__(self, X: Array, Y: Array, alphas: Array) -> None:
        n, d = X.shape
        shifts = n * alphas
        gram = X @ X.T if d > n else X.T @ X
        if d > n:  # Centring left a zero eigenvalue. Centred Y ignores it, so raise it to the mean.
            gram += np.trace(gram) / n**2
        spectrum, basis = np.linalg.eigh(gram)
        # W = rowsᵀ · basis · coordinates: a wide X stays a factor, so no d × N basis is formed.
        self._rows: Array | None = None
        if (spectrum[0] + shifts.min()) * GRAM_CONDITION_LIMIT <= spectrum[-1] or not spectrum[-1]:
            left, singular, right = np.linalg.svd(X, full_matrices=False)
            kept = singular > singular[0] * max(n, d) * np.finfo(float).eps
            spectrum, basis = singular[kept] ** 2, right[kept].T
            projected = singular[kept, None] * (left[:, kept].T @ Y)
        elif d > n:
            self._rows, projected = X, basis.T @ Y
        else:
            projected = basis.T @ (X.T @ Y)
        self._basis: Array = basis
        self._coordinates: Array = projected / (spectrum + shifts[:, None])[:, :, None]

    def weights(self) -> Array:
        """Return the weights, penalties × d × Q."""
        combined: Array = self._basis @ self._coordinates
        return combined if self._rows is None else self._rows.T @ combined

    def predict(self, X_new: Array) -> Array:
        """Predict penalties × new rows × Q, for rows centred as X was."""
        inputs: Array = X_new if self._rows is None else X_new @ self._rows.T
        return (inputs @ self._basis) @ self._coordinates
