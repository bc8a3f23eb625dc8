"""The kernel models' objectives and their optima by CVXPY, sharing no code with the solvers."""

import cvxpy as cp
import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from benchmarks.mmr_algorithm1 import fitted_objective
from distreg import MMR, OKL, RFM, GaussianProcess, KernelRidge


def kernel_matrix(estimator, X, X_new=None):
    """New rows × training rows."""
    X_new = X if X_new is None else X_new
    if estimator.kernel == "precomputed":
        return X_new
    if estimator.kernel == "linear":
        return X_new @ X.T
    if estimator.kernel == "matern":
        return Matern(nu=1.5)(X_new, X)
    if estimator.kernel == "exponential":
        width = estimator.bandwidth * np.sqrt(np.mean(cdist(X, X) ** 2))
        return np.exp(-cdist(X_new, X) / width)
    metric = {"rbf": "sqeuclidean", "laplacian": "cityblock"}[estimator.kernel]
    return np.exp(-cdist(X_new, X, metric) / (estimator.bandwidth * cdist(X, X, metric).mean()))


def mmr_objective(fitted, X, Y):
    K = kernel_matrix(fitted, X)[:, fitted.landmarks_]
    return fitted_objective(fitted, K.T, (Y - Y.mean(axis=0)).T)


def mmr_solution(estimator, K, Y, weight):
    """The optimum and SA for beta = 0, where the penalty is weight · ‖SA‖*. K is m × N."""
    W = cp.Variable((Y.shape[1], len(K)))
    residual = (Y - Y.mean(axis=0)).T - W @ K
    if estimator.loss == "squared":
        loss = cp.sum_squares(residual)
    else:
        loss = cp.sum(cp.norm(residual, axis=1))
    problem = cp.Problem(cp.Minimize(loss / len(Y) + weight * cp.normNuc(W)))
    return problem.solve(cp.CLARABEL), W.value


def mmr_optimum(estimator, X, Y):
    weight = 2 * np.sqrt(estimator.lam * estimator.gamma)
    return mmr_solution(estimator, kernel_matrix(estimator, X), Y, weight)[0]


def kernel_ridge_objective(fitted, X, Y):
    values = kernel_matrix(fitted, X) @ fitted.dual_coef_
    residual = Y - fitted.intercept_ - values
    return np.sum(residual**2) / len(X) + fitted.alpha_ * np.vdot(fitted.dual_coef_, values)


def kernel_ridge_optimum(estimator, X, Y):
    features = kernel_root(kernel_matrix(estimator, X))
    W = cp.Variable((len(X), Y.shape[1]))
    loss = cp.sum_squares(Y - Y.mean(axis=0) - features @ W) / len(X)
    return cp.Problem(cp.Minimize(loss + estimator.alpha * cp.sum_squares(W))).solve(cp.CLARABEL)


def kernel_root(K):
    values, vectors = np.linalg.eigh(K)
    return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T


def okl_objective(fitted, X, Y):
    root = kernel_root(kernel_matrix(fitted, X))
    penalty = np.linalg.norm(root @ fitted.dual_coef_, "nuc")
    return np.sum((Y - fitted.predict(X)) ** 2) / (2 * len(X)) + fitted.alpha_ * penalty


def okl_optimum(estimator, X, Y):
    B = cp.Variable(Y.shape)
    residual = Y - Y.mean(axis=0) - kernel_root(kernel_matrix(estimator, X)) @ B
    objective = cp.sum_squares(residual) / (2 * len(X)) + estimator.alpha * cp.normNuc(B)
    return cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)


def rfm_metric(estimator, X, Y):
    """M and its fourth root, from gradients by central differences. X is taken as it is."""
    n, d = X.shape
    root = np.eye(d)
    for _ in range(estimator.rounds):
        K = kernel_matrix(estimator, X @ root)
        weights = np.linalg.solve(K + estimator.metric_ridge * np.eye(n), Y - Y.mean(axis=0))
        slopes = [
            kernel_matrix(estimator, X @ root, (X + step) @ root) @ weights
            - kernel_matrix(estimator, X @ root, (X - step) @ root) @ weights
            for step in 1e-5 * np.eye(d)
        ]
        gradients = np.reshape(slopes, (d, -1))
        left, singular, _ = np.linalg.svd(gradients, full_matrices=False)
        root = (left * np.sqrt(singular / singular[0] * (singular > 1e-6 * singular[0]))) @ left.T
    return gradients @ gradients.T, root


def learned_metric_objective(fitted, X, Y):
    values = fitted.predict(X) - fitted.intercept_
    loss = np.sum((Y - fitted.intercept_ - values) ** 2) / len(X)
    return loss + fitted.alpha_ * np.vdot(fitted.dual_coef_, values)


def rfm_optimum(estimator, X, Y):
    return kernel_ridge_optimum(estimator, X @ rfm_metric(estimator, X, Y)[1], Y)


def most_probable_process(X, Y):
    """scikit-learn's process on standardised X, at the mode of its likelihood times our priors."""
    X, d = (X - X.mean(axis=0)) / X.std(axis=0), X.shape[1]
    kernel = ConstantKernel() * Matern(np.full(d, 2 * np.sqrt(d)), nu=1.5) + WhiteKernel(0.2)
    process = GaussianProcessRegressor(kernel, alpha=0, optimizer=None, normalize_y=True).fit(X, Y)

    def loss(logs):
        prior = np.var(logs[1:-1]) * d / 2**2 + logs[0] ** 2 / 3**2
        return prior / 2 - process.log_marginal_likelihood(logs)

    limits = [(-9, 9)] * (d + 1) + [(-13, 2)]
    found = minimize(loss, kernel.theta, method="SLSQP", bounds=limits, tol=1e-12)
    return process.set_params(kernel=kernel.clone_with_theta(found.x)).fit(X, Y)


def gaussian_process_optimum(estimator, X, Y):
    scales = most_probable_process(X, Y).kernel_.k1.k2.length_scale * X.std(axis=0)
    return kernel_ridge_optimum(estimator, X / scales, Y)


CONVEX_CASES = [
    (
        "gaussian_process",
        GaussianProcess(alpha=0.01, steps=500),
        learned_metric_objective,
        gaussian_process_optimum,
    ),
    ("okl", OKL(alpha=0.03), okl_objective, okl_optimum),
    ("okl-exponential", OKL(alpha=1e-3, kernel="exponential"), okl_objective, okl_optimum),
    ("rfm", RFM(alpha=0.01, feature_transform="none"), learned_metric_objective, rfm_optimum),
    ("kernel_ridge", KernelRidge(alpha=0.01), kernel_ridge_objective, kernel_ridge_optimum),
    ("mmr", MMR(lam=3e-3, gamma=3e-3), mmr_objective, mmr_optimum),
    ("mmr-squared", MMR(lam=0.02, gamma=0.02, loss="squared"), mmr_objective, mmr_optimum),
]
