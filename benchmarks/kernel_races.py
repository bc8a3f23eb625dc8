"""Kernel ridge beside himalaya, and MMR beside its paper's algorithm."""

import warnings
from itertools import product

import numpy as np
from himalaya.kernel_ridge import KernelRidgeCV
from scipy.linalg.lapack import dposv
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.cases import Race, five_folds, search_floor
from benchmarks.mmr_algorithm1 import algorithm_1, fitted_objective
from distreg import MMR, KernelRidge, Search

ALPHAS = np.geomspace(1e-6, 1, 20)
DECADES = 10.0 ** np.arange(-5, 6)
PAPER_GRID = [{"lam": a, "beta": b, "gamma": c} for a, b, c in product(DECADES, repeat=3)]
LARGE = 2000


def rbf(rows, X):
    return rbf_kernel(rows, X, gamma=1 / (2 * X.var(axis=0).sum()))


def kernel_ridge(X, Y):
    """One bandwidth, as himalaya searches only the penalty: 5 folds of 20 alphas and the refit."""
    folds = five_folds(X)
    n = len(X)

    def ours():
        with warnings.catch_warnings(action="ignore"):
            return Search("kernel_ridge", space={"alpha": ALPHAS}, cv=folds).fit(X, Y)

    def himalaya():
        peer = KernelRidgeCV(
            alphas=n * ALPHAS,
            kernel="rbf",
            kernel_params={"gamma": 1 / (2 * X.var(axis=0).sum())},
            solver_params={"local_alpha": False, "n_alphas_batch": 1 if n > LARGE else None},
            cv=folds,
        )
        return peer.fit(X, Y)

    def excess(_, peer):
        """At the peer's alpha, and by the route that a search's folds take."""
        K, shift = rbf(X, X), float(peer.best_alphas_[0])
        index = np.argmin(np.abs(n * ALPHAS - shift))
        path = KernelRidge().predict_path(X, Y, X, [{"alpha": alpha} for alpha in ALPHAS])
        fitted = path.predictions[index]

        def objective(c):
            return np.sum((Y - K @ c) ** 2) + shift * np.vdot(c, K @ c)

        # At the optimum the weights are the residuals over the shift.
        return objective((Y - fitted) / shift) / objective(peer.dual_coef_) - 1

    def kernels_and_cholesky(rows, new):
        K = np.exp(rows @ rows.T / X.shape[1])
        np.exp(new @ rows.T / X.shape[1])
        dposv(K.T, K[:, : Y.shape[1]], overwrite_a=True)

    floor = search_floor(X, Y, kernels_and_cholesky)
    return Race(ours, {"himalaya KernelRidgeCV": himalaya}, excess, floor=floor)


def mmr_grid(X, Y):
    """The paper's 11³ grid. The peer solves a random sample of it, on the same dictionary."""
    chosen = np.random.default_rng(0).choice(len(PAPER_GRID), 4 if len(X) > LARGE else 24, False)
    sample = [PAPER_GRID[i] for i in chosen]
    K = rbf(MMR().fit(X, Y).dictionary_, X)

    def ours():
        return MMR().predict_path(X, Y, X[: len(X) // 5], PAPER_GRID)

    def paper():
        return [algorithm_1(K, np.ascontiguousarray(Y.T), **setting) for setting in sample]

    def excess(path, values):
        models = [MMR(**setting).fit(X, Y) for setting in sample]
        for model, predicted in zip(models, path.predictions[chosen], strict=True):
            np.testing.assert_allclose(model.predict(X[: len(predicted)]), predicted, atol=1e-6)
        return max(fitted_objective(m, K, Y.T) / v - 1 for m, v in zip(models, values, strict=True))

    return Race(ours, {"Algorithm 1": paper}, excess, len(sample) / len(PAPER_GRID))


RACES = {"kernel_ridge": kernel_ridge, "mmr": mmr_grid}
