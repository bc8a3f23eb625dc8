"""Linear models that keep every feature: least squares, ridge and low rank."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from distreg.arrays import Array
from distreg.models.base import Footprint, PathResult, PathSolver, Setting
from distreg.models.constraints import (
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Constraints,
)
from distreg.models.linear_model import LinearModel
from distreg.models.penalised import PenalisedModel
from distreg.models.ridge_solver import RidgeSolver
from distreg.solvers.linear.losses import Robust, Squared, principal_axes
from distreg.solvers.linear.norms import TRACE
from distreg.solvers.linear.ridge import RidgeOperator, RidgePath, centre


def _variance(centred: Array) -> float:
    """Return the sum of the columns' variances."""
    return float(np.einsum("ij,ij->", centred, centred)) / len(centred)


class LSR(LinearModel):
    """Least squares regression.

    It minimises ‖Y − XW − b‖² / (2N). Among several minimisers, as with more features than
    subjects, it takes the smallest W.

    Attributes
    ----------
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        Wᵀ.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        b, which is not penalised.
    alpha_ : float
        Always 0.
    objective_ : float
        The objective at the solution.
    n_iter_ : int
        Always 1, as the solver is direct.
    converged_ : bool
        Always True.
    flat_target_ : bool
        Whether y was 1-D, in which case predictions are too.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (d,)
        Their names, if X had string names.

    Examples
    --------
    >>> from distreg import LSR
    >>> LSR().fit([[0], [1], [2]], [[1, 5], [3, 4], [5, 3]]).coef_.round(6)
    array([[ 2.],
           [-1.]])
    """

    separate_targets = True

    def _alphas(self, variance: float, settings: Sequence[Setting]) -> Array:
        return np.zeros(len(settings))

    def fit_arrays(self, X: Array, Y: Array) -> None:
        (X, x_mean), (Y, y_mean) = centre(X), centre(Y)
        alphas = self._alphas(_variance(X), [{}])
        weights = RidgePath(X, Y, alphas).weights()[0]
        self.coef_, self.intercept_ = weights.T.copy(), y_mean - x_mean @ weights
        self.alpha_, self.n_iter_, self.converged_ = float(alphas[0]), 1, True
        loss = np.square(Y - X @ weights).sum() / len(X)
        self.objective_ = float(loss + self.alpha_ * np.square(weights).sum()) / 2

    def predict_path(
        self, X: Array, Y: Array, X_new: Array, settings: Sequence[Setting]
    ) -> PathResult:
        (X, x_mean), (Y, y_mean) = centre(X), centre(Y)
        predictions = RidgePath(X, Y, self._alphas(_variance(X), settings)).predict(X_new - x_mean)
        predictions += y_mean
        return PathResult(predictions, np.ones(len(settings), dtype=bool))

    def path_solver(self, X: Array, X_new: Array) -> PathSolver:
        X, mean = centre(X)
        squares, axes = principal_axes(X)
        singular, axes = np.sqrt(squares[squares > 0]), axes[:, squares > 0]
        ridge = RidgeOperator(X @ (axes / singular), singular, (X_new - mean) @ axes)
        return RidgeSolver(ridge, partial(self._alphas, _variance(X)))

    def shares_factorisation(self, n: int) -> bool:
        return True

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        rank = min(n, d)
        seconds = 4e-4 + 5e-11 * n * rank * (d + q * len(settings)) + 5e-10 * rank**3
        return Footprint(seconds, 8 * (4 * n * d + 4 * rank**2 + 2 * n * q * len(settings)))


class Ridge(LSR):
    """Ridge regression.

    It minimises ‖Y − XW − b‖² / (2N) + alpha ‖W‖² / 2. scikit-learn's `Ridge` takes N × this alpha.

    Parameters
    ----------
    alpha : float, default=0.1
        The weight of the penalty.
    strength : float, default=None
        If set, replaces `alpha` by this multiple of the features' summed variance, since no alpha
        zeroes a ridge. The fit then has fewer than 1 / strength degrees of freedom.

    Attributes
    ----------
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        Wᵀ.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        b, which is not penalised.
    alpha_ : float
        The penalty that was used.
    objective_ : float
        The objective at the solution.
    n_iter_ : int
        Always 1, as the solver is direct.
    converged_ : bool
        Always True.
    flat_target_ : bool
        Whether y was 1-D, in which case predictions are too.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (d,)
        Their names, if X had string names.

    Examples
    --------
    >>> from distreg import Ridge
    >>> Ridge(alpha=1).fit([[-1], [1]], [-4, 4]).coef_.round(6)  # half the least-squares slope
    array([2.])
    """

    path_params = frozenset({"alpha", "strength"})
    strength_params = {"alpha": "strength"}
    constraints: ClassVar[Constraints] = {
        "alpha": NON_NEGATIVE,
        "strength": POSITIVE | NONE,
    }

    def __init__(self, alpha: float = 0.1, *, strength: float | None = None) -> None:
        self.alpha = alpha
        self.strength = strength

    def _alphas(self, variance: float, settings: Sequence[Setting]) -> Array:
        return self._penalties(settings, "alpha", variance)


class TraceNorm(PenalisedModel):
    """Low-rank regression, for targets that share a few factors.

    It minimises ‖Y − XW − b‖² / (2N) + alpha ‖W‖*, where ‖·‖* sums the singular values.

    Parameters
    ----------
    alpha : float, default=0.01
        The weight of the penalty.
    strength : float, default=None
        If set, replaces `alpha` by this fraction of `alpha_max_`.
    tol : float, default=1e-5
        Stop once the duality gap is this fraction of the optimum.
    max_iter : int, default=20000
        The limit on iterations.

    Attributes
    ----------
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        Wᵀ.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        b, which is not penalised.
    alpha_ : float
        The penalty that was used.
    alpha_max_ : float
        The penalty from which all weights are zero.
    objective_ : float
        The objective at the solution.
    n_iter_ : int
        The number of iterations.
    converged_ : bool
        Whether the fit reached `tol` within `max_iter`.
    flat_target_ : bool
        Whether y was 1-D, in which case predictions are too.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (d,)
        Their names, if X had string names.

    Examples
    --------
    >>> import numpy as np
    >>> from distreg import TraceNorm
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 6))
    >>> Y = np.outer(X[:, 0] - X[:, 1], [1, 2, 3]) + rng.normal(size=(100, 3))  # one factor
    >>> model = TraceNorm(strength=0.2).fit(X, Y)
    >>> int(np.linalg.matrix_rank(model.coef_, tol=1e-8))
    1
    """

    _loss, _norms = Squared, (TRACE,)

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        strength: float | None = None,
        tol: float = 1e-5,
        max_iter: int = 20_000,
    ) -> None:
        super().__init__(alpha, strength=strength, tol=tol, max_iter=max_iter)


class LRR(PenalisedModel):
    """Robust low-rank regression.

    It minimises ‖Y − XW − b‖₂,₁ / N + alpha ‖W‖*, where ‖·‖₂,₁ sums the Euclidean norms of a
    matrix's rows and ‖·‖* its singular values. The loss takes one norm per subject, so an outlying
    subject counts less.

    Parameters
    ----------
    alpha : float, default=0.01
        The weight of the penalty.
    strength : float, default=None
        If set, replaces `alpha` by this fraction of `alpha_max_`.
    tol : float, default=1e-4
        Stop once the duality gap is this fraction of the optimum.
    max_iter : int, default=20000
        The limit on iterations.

    Attributes
    ----------
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        Wᵀ.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        b, which is not penalised.
    alpha_ : float
        The penalty that was used.
    alpha_max_ : float
        The penalty from which all weights are zero.
    objective_ : float
        The objective at the solution.
    n_iter_ : int
        The number of iterations.
    converged_ : bool
        Whether the fit reached `tol` within `max_iter`.
    flat_target_ : bool
        Whether y was 1-D, in which case predictions are too.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (d,)
        Their names, if X had string names.

    Examples
    --------
    >>> import numpy as np
    >>> from distreg import LRR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 6))
    >>> Y = np.outer(X[:, 0] - X[:, 1], [1, 2, 3]) + rng.normal(size=(100, 3))  # one factor
    >>> model = LRR(strength=0.4).fit(X, Y)
    >>> int(np.linalg.matrix_rank(model.coef_, tol=1e-8))
    1
    """

    _loss, _norms = Robust, (TRACE,)
