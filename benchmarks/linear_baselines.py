"""The usual solvers for the sparse and low-rank models, warm-started along a path.

They take centred X and Y, and return one (weights, intercept) for each penalty.
"""

import numpy as np
from scipy.linalg.lapack import dposv

# Reweighting stops once a step gains less than this share of the objective. It then ends about as
# far from the optimum as our solvers do, or further.
LEAST_GAIN = 1e-8
MAX_STEPS = 5000
FLOOR = 1e-9
# A size that reweighting has brought to zero never moves again, so each penalty reopens them all.
REOPENED = 1e-3


def row_norms(matrix):
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def _solve(matrix, diagonal, right):
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += diagonal
    return dposv(shifted.T, right, overwrite_a=True)[1]


def _ridges(A, B, row_penalties, column_penalties):
    """Minimise ‖B − AW‖² + Σ (row_penalties_j + column_penalties_k) W_jk²; either may be None.

    The systems are d × d, or N × N where that is smaller.
    """
    n, d = A.shape

    def through_subjects(penalties, right):
        scaled = A / np.sqrt(penalties)
        return A.T @ _solve(scaled @ scaled.T, 1, right) / penalties[:, None]

    if column_penalties is None:
        if d > n:
            return through_subjects(row_penalties, B)
        gram = A.T @ A
        return _solve(gram, row_penalties, gram if B is A else A.T @ B)
    columns = list(enumerate(column_penalties))
    if d > n and row_penalties is None:
        gram = A @ A.T
        return A.T @ np.array([_solve(gram, shift, B[:, k]) for k, shift in columns]).T
    if d > n:
        return np.hstack([through_subjects(row_penalties + s, B[:, [k]]) for k, s in columns])
    gram, moments, rows = A.T @ A, B.T @ A, 0 if row_penalties is None else row_penalties
    return np.array([_solve(gram, rows + shift, moments[k]) for k, shift in columns]).T


def reweighted_path(X, Y, penalties, steps):
    """Reweighted least squares for the robust loss, for each (alpha, alpha_rank) of `penalties`.

    The trace norm is reweighted by (WᵀW)^(-1/2), on the side of the targets: on the side of the
    features the column space of W could not turn. The path runs from dense to sparse.
    """
    (n, d), q = X.shape, Y.shape[1]
    solutions = {}
    distances, sizes, singular, right = np.ones(n), np.ones(d), np.ones(q), np.eye(q)
    for alpha, alpha_rank in sorted(penalties):
        sizes, singular = (values + REOPENED * values.max() for values in (sizes, singular))
        distances, previous = distances + REOPENED * Y.std(), np.inf
        for _ in range(steps):
            trust = 1 / distances
            x_mean, y_mean = trust @ X / trust.sum(), trust @ Y / trust.sum()
            root = np.sqrt(trust / n)[:, None]
            A = X - x_mean
            A *= root
            B = A if Y is X else (Y - y_mean) * root
            rows = alpha / sizes if alpha else None
            if alpha_rank:
                W = _ridges(A, B @ right, rows, alpha_rank / singular) @ right.T
                squares, right = np.linalg.eigh(W.T @ W)
                singular = np.sqrt(np.abs(squares)) + FLOOR
            else:
                W = _ridges(A, B, rows, None)
            intercept = y_mean - x_mean @ W
            distances, sizes = row_norms(Y - X @ W - intercept) + FLOOR, row_norms(W) + FLOOR
            objective = distances.mean() + alpha * sizes.sum() + alpha_rank * singular.sum()
            if previous - objective <= LEAST_GAIN * objective:
                break
            previous = objective
        solutions[alpha, alpha_rank] = W, intercept
    return [solutions[penalty] for penalty in penalties]


def proximal_gradient_path(X, Y, alphas, tol):
    """FISTA with adaptive restarts for the trace norm, stopping on our relative duality gap."""
    n, d = X.shape
    gram = X @ X.T / n if d > n else X.T @ X / n
    step = 1 / np.linalg.eigvalsh(gram)[-1]
    moments, total = X.T @ Y / n, np.vdot(Y, Y) / n

    def descent(W):
        return moments - (X.T @ (X @ W) / n if d > n else gram @ W)

    solutions, W = {}, np.zeros_like(moments)
    for alpha in sorted(alphas, reverse=True):
        ahead, momentum = W, 1.0
        for count in range(1, 20 * MAX_STEPS):
            left, singular, right = np.linalg.svd(ahead + step * descent(ahead), False)
            singular = np.maximum(singular - step * alpha, 0)
            earlier, W = W, (left * singular) @ right
            if np.vdot(ahead - W, W - earlier) > 0:
                momentum = 1.0
            following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
            ahead, momentum = W + (momentum - 1) / following * (W - earlier), following
            if count % 10 == 0:
                gradient, overlap = descent(W), total - np.vdot(W, moments)
                squares = overlap - np.vdot(W, gradient)
                scale = min(1, alpha / np.linalg.norm(gradient, 2))
                dual = scale * (overlap - scale * squares / 2)
                if squares / 2 + alpha * singular.sum() - dual <= tol * dual:
                    break
        solutions[alpha] = W, np.zeros(Y.shape[1])
    return [solutions[alpha] for alpha in alphas]


def objective(X, Y, weights, intercept, robust, alpha=0.0, alpha_rank=0.0):
    residuals = Y - X @ weights - intercept
    loss = row_norms(residuals).mean() if robust else np.square(residuals).sum() / (2 * len(X))
    rank = alpha_rank and alpha_rank * np.linalg.norm(weights, "nuc")
    return loss + alpha * row_norms(weights).sum() + rank
