"""Kernels between subjects and a dictionary of subjects, computed a block of rows at a time."""

from collections.abc import Iterator

import numpy as np

from distreg.arrays import Array, IntArray
from distreg.solvers.linear.ridge import centre

WITH_WIDTH = ("rbf", "exponential", "laplacian")
EUCLIDEAN = ("rbf", "exponential", "matern")
KERNELS = (*WITH_WIDTH, "linear", "precomputed")
BLOCK_ROWS = 128
GRAM_ROWS = 1024
# Far below rounding error, yet clear of subnormal numbers, on which LAPACK is very slow.
LOWEST_EXPONENT = -80.0
# Bounds the error of a squared distance from inner products, relative to the largest squared norm.
ROUNDING = 2e-14


def _near_origin(X: Array) -> tuple[Array | None, Array, Array]:
    """Return the rows' mean, the rows less that mean, and half their squared norms.

    Distances come from inner products, which lose digits far from the origin. Standardised rows
    are near enough and stay as they are, with None for the mean.
    """
    norms, total = np.vecdot(X, X), X.sum(axis=0)
    if total @ total <= len(X) * norms.sum() / 2:
        return None, X, norms / 2
    moved, origin = centre(X)
    return origin, moved, np.vecdot(moved, moved) / 2


def mean_distance(kind: str, X: Array) -> float:
    """The mean over all N² pairs of the distance that the kernel uses, or 1 if there is none.

    The exponential kernel takes the root mean square, which needs no pass over the pairs.
    """
    n = len(X)
    if kind == "exponential":
        return float(np.sqrt(mean_distance("rbf", X)))
    if kind == "rbf":
        _, moved, half_norms = _near_origin(X)
        mean = moved.sum(axis=0) / n
        return float(4 * half_norms.sum() / n - 2 * mean @ mean) or 1.0
    if kind == "laplacian":
        below = np.arange(1.0, n)
        gaps = np.diff(np.sort(X, axis=0), axis=0).sum(axis=1)
        return 2 * float((below * (n - below)) @ gaps) / n**2 or 1.0
    return 1.0


def row_blocks(n: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Yield slices of at most `size` that cover n rows."""
    return (slice(start, min(start + size, n)) for start in range(0, n, size))


class Kernel:
    """k(x, z) for each of m landmarks z, which are the training subjects at `positions`.

    `rows` holds their features. A precomputed kernel needs none: its input has one column per
    training subject.
    """

    def __init__(self, kind: str, width: float, rows: Array, positions: IntArray) -> None:
        self.kind, self.width, self.rows, self.positions = kind, width, rows, positions
        if kind in EUCLIDEAN:
            self._origin, self._moved, self._half_norms = _near_origin(rows)

    def __len__(self) -> int:
        return len(self.positions)

    def __call__(self, X: Array) -> Array:
        """The rows of X against the landmarks: len(X) × m."""
        if self.kind == "precomputed":
            return X[:, self.positions]
        if self.kind == "linear":
            return X @ self.rows.T
        if self.kind == "laplacian":
            return self._laplacian(X, self.rows)
        moved = X if self._origin is None else X - self._origin
        return self._euclidean(moved @ self._moved.T, np.vecdot(moved, moved) / 2)

    def among_landmarks(self, X: Array) -> Array:
        """Return the symmetric m × m kernel, computing one triangle. X is the training input."""
        if self.kind == "precomputed":
            return X[np.ix_(self.positions, self.positions)]
        if self.kind == "linear":
            return self.rows @ self.rows.T
        K = np.empty((len(self), len(self)))
        for rows in row_blocks(len(self)):
            before, block = slice(rows.start), np.empty((rows.stop - rows.start, rows.stop))
            if self.kind in EUCLIDEAN:
                # Two products, because NumPy halves the work of a matrix times its own transpose.
                np.matmul(self._moved[rows], self._moved[before].T, out=block[:, before])
                np.matmul(self._moved[rows], self._moved[rows].T, out=block[:, rows])
                self._euclidean(block, self._half_norms[rows])
            else:
                block = self._laplacian(self.rows[rows], self.rows[: rows.stop])
            K[rows, : rows.stop], K[before, rows] = block, block[:, before].T
        return K

    def apply(self, X: Array, weights: Array) -> Array:
        """k(X) @ weights, never holding all of k(X)."""
        product = np.empty((len(X), weights.shape[1]))
        for rows in row_blocks(len(X), 2 * BLOCK_ROWS):
            np.matmul(self(X[rows]), weights, out=product[rows])
        return product

    def apply_each(self, X: Array, weights: Array) -> Array:
        """Apply m × models × Q weights, giving models × len(X) × Q."""
        flat = self.apply(X, weights.reshape(len(self), -1))
        return flat.reshape(len(X), *weights.shape[1:]).swapaxes(0, 1)

    def _euclidean(self, inner: Array, half_norms: Array) -> Array:
        """Turn inner products with the first landmarks into the kernel, in place."""
        inner -= half_norms[:, None]
        inner -= self._half_norms[: inner.shape[1]]
        if self.kind == "rbf":
            return self._decay(inner, 2 / self.width)
        # The root would magnify the rounding error in a distance of zero, so take that error off.
        np.subtract(-ROUNDING * self._half_norms.max(), inner, out=inner)
        np.sqrt(np.maximum(inner, 0, out=inner), out=inner)
        if self.kind == "exponential":
            return self._decay(inner, -np.sqrt(2) / self.width)
        polynomial = 1 + inner * (np.sqrt(6) / self.width)
        self._decay(inner, -np.sqrt(6) / self.width)
        inner *= polynomial
        return inner

    def _laplacian(self, X: Array, rows: Array) -> Array:
        from scipy.spatial.distance import cdist

        return self._decay(np.asarray(cdist(X, rows, "cityblock"), dtype=float), -1 / self.width)

    def _decay(self, values: Array, factor: float) -> Array:
        values *= factor
        return exponential(values)


class _Exponents(Kernel):
    """The logarithm of a kernel."""

    def _decay(self, values: Array, factor: float) -> Array:
        values *= factor
        return values


def exponents(kind: str, X: Array, X_new: Array) -> tuple[Array, Array]:
    """The logarithm of the kernel at bandwidth 1: of X, and of X_new, against the rows of X."""
    kernel = _Exponents(kind, mean_distance(kind, X), X, np.arange(len(X)))
    return kernel.among_landmarks(X), kernel(X_new)


def exponential(values: Array) -> Array:
    """Turn exponents into a kernel, in place."""
    values.clip(LOWEST_EXPONENT, 0, out=values)
    return np.exp(values, out=values)
