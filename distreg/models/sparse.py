"""Linear models whose penalty drops whole features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from distreg.arrays import Array
from distreg.models.base import FoldArrays, Footprint, Offers, PathResult, PathSolver, Setting
from distreg.models.constraints import (
    COUNT,
    NON_NEGATIVE,
    NONE,
    Constraints,
)
from distreg.models.linear_model import Solution
from distreg.models.penalised import PenalisedModel
from distreg.models.selector import Selector
from distreg.solvers.linear.losses import Robust, Squared, principal_axes
from distreg.solvers.linear.norms import ROW_SUM, TRACE, Norm
from distreg.solvers.linear.ridge import centre

SQUARE_WEIGHTS_LIMIT = 2000


class RowSparse(Selector, PenalisedModel):
    """A selector with the penalty alpha ‖W‖₂,₁."""

    _norms: ClassVar[tuple[Norm, ...]] = (ROW_SUM,)

    offers = Offers(weights=True, selection=True, zero_at_full_strength=True)
    path_params = Selector.path_params | PenalisedModel.path_params
    constraints: ClassVar[Constraints] = {**Selector.constraints, **PenalisedModel.constraints}

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        strength: float | None = None,
        top_k: int | None = None,
        ridge_alpha: float = 0.01,
        tol: float = 1e-4,
        max_iter: int = 20_000,
    ) -> None:
        super().__init__(alpha, strength=strength, tol=tol, max_iter=max_iter)
        self.top_k = top_k
        self.ridge_alpha = ridge_alpha

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        return self._footprint_with_ridges(super().footprint(n, d, q, settings), n, d, q, settings)


class GroupLasso(RowSparse):
    """The multi-task lasso, which keeps or drops each feature for all targets together.

    It minimises ‖Y − XW − b‖² / (2N) + alpha ‖W‖₂,₁, where ‖·‖₂,₁ sums the Euclidean norms of a
    matrix's rows. That is the objective of scikit-learn's `MultiTaskLasso`.

    Parameters
    ----------
    alpha : float, default=0.01
        The weight of the penalty.
    strength : float, default=None
        If set, replaces `alpha` by this fraction of `alpha_max_`.
    top_k : int, default=None
        Predict by ridge on this many best features, at most d. None predicts by `weights_`.
    ridge_alpha : float, default=0.01
        The penalty of that ridge.
    tol : float, default=1e-4
        Stop once the duality gap is this fraction of the optimum.
    max_iter : int, default=20000
        The limit on iterations.

    Attributes
    ----------
    weights_ : ndarray of shape (d, Q)
        W, whose row norms rank the features.
    weights_intercept_ : ndarray of shape (Q,)
        b, which is not penalised.
    ranking_ : ndarray of shape (d,)
        Feature indices, best first. Zero rows follow by how near they are to entering the model.
    support_ : ndarray of shape (d,)
        Whether each feature is among the top k or, without `top_k`, has a non-zero row.
    all_tied_ : bool
        Whether the top k were cut from a tie among most features, and so are arbitrary.
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        The weights that predict: the ridge's, or Wᵀ without `top_k`.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        Their intercept.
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
    >>> from sklearn.datasets import make_regression
    >>> from distreg import GroupLasso
    >>> X, Y = make_regression(60, 8, n_informative=3, n_targets=2, shuffle=False, random_state=0)
    >>> GroupLasso(strength=0.05).fit(X, Y).support_.nonzero()[0]
    array([0, 1, 2])
    """

    _loss = Squared


class L21(RowSparse):
    """Robust feature selection by the ℓ2,1 norm (Nie et al. 2010).

    It minimises ‖Y − XW − b‖₂,₁ / N + alpha ‖W‖₂,₁, where ‖·‖₂,₁ sums the Euclidean norms of a
    matrix's rows. The loss takes one norm per subject, so an outlying subject counts less.

    Parameters
    ----------
    alpha : float, default=0.01
        The weight of the penalty.
    strength : float, default=None
        If set, replaces `alpha` by this fraction of `alpha_max_`.
    top_k : int, default=None
        Predict by ridge on this many best features, at most d. None predicts by `weights_`.
    ridge_alpha : float, default=0.01
        The penalty of that ridge.
    tol : float, default=1e-4
        Stop once the duality gap is this fraction of the optimum.
    max_iter : int, default=20000
        The limit on iterations.

    Attributes
    ----------
    weights_ : ndarray of shape (d, Q)
        W, whose row norms rank the features.
    weights_intercept_ : ndarray of shape (Q,)
        b, which is not penalised.
    ranking_ : ndarray of shape (d,)
        Feature indices, best first. Zero rows follow by how near they are to entering the model.
    support_ : ndarray of shape (d,)
        Whether each feature is among the top k or, without `top_k`, has a non-zero row.
    all_tied_ : bool
        Whether the top k were cut from a tie among most features, and so are arbitrary.
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        The weights that predict: the ridge's, or Wᵀ without `top_k`.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        Their intercept.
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
    >>> from sklearn.datasets import make_regression
    >>> from distreg import L21
    >>> X, Y = make_regression(60, 8, n_informative=3, n_targets=2, shuffle=False, random_state=0)
    >>> Y[0] += 10_000  # one wild subject
    >>> L21(strength=0.1, top_k=3).fit(X, Y).support_.nonzero()[0]
    array([0, 1, 2])
    """

    _loss = Robust


class RLRSS(RowSparse):
    """Robust regression that is both sparse and of low rank.

    It minimises ‖Y − XW − b‖₂,₁ / N + alpha ‖W‖₂,₁ + alpha_rank ‖W‖*, where ‖·‖₂,₁ sums the
    Euclidean norms of a matrix's rows and ‖·‖* its singular values. This is our convex formulation
    of the idea of Xu et al. (2017).

    Parameters
    ----------
    alpha : float, default=0.01
        The weight of the penalty that drops features.
    alpha_rank : float, default=0.01
        The weight of the penalty that lowers the rank.
    strength : float, default=None
        If set, replaces `alpha` by this fraction of `alpha_max_`.
    strength_rank : float, default=None
        If set, replaces `alpha_rank` by this fraction of `alpha_rank_max_`.
    top_k : int, default=None
        Predict by ridge on this many best features, at most d. None predicts by `weights_`.
    ridge_alpha : float, default=0.01
        The penalty of that ridge.
    tol : float, default=1e-4
        Stop once the duality gap is this fraction of the optimum.
    max_iter : int, default=20000
        The limit on iterations.

    Attributes
    ----------
    weights_ : ndarray of shape (d, Q)
        W, whose row norms rank the features.
    weights_intercept_ : ndarray of shape (Q,)
        b, which is not penalised.
    ranking_ : ndarray of shape (d,)
        Feature indices, best first. Zero rows follow by how near they are to entering the model.
    support_ : ndarray of shape (d,)
        Whether each feature is among the top k or, without `top_k`, has a non-zero row.
    all_tied_ : bool
        Whether the top k were cut from a tie among most features, and so are arbitrary.
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        The weights that predict: the ridge's, or Wᵀ without `top_k`.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        Their intercept.
    alpha_, alpha_rank_ : float
        The penalties that were used.
    alpha_max_, alpha_rank_max_ : float
        The value from which each penalty alone makes all weights zero.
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
    >>> from distreg import RLRSS
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 6))
    >>> Y = np.outer(X[:, 0] - X[:, 1], [1, 2, 3]) + rng.normal(size=(100, 3))  # one factor
    >>> model = RLRSS(strength=0.3, strength_rank=0.2).fit(X, Y)
    >>> model.support_.nonzero()[0]
    array([0, 1])
    >>> int(np.linalg.matrix_rank(model.coef_, tol=1e-8))
    1
    """

    _loss, _norms = Robust, (ROW_SUM, TRACE)

    path_params = RowSparse.path_params | {"alpha_rank", "strength_rank"}
    strength_params = {"alpha": "strength", "alpha_rank": "strength_rank"}
    constraints: ClassVar[Constraints] = {
        **RowSparse.constraints,
        "alpha_rank": NON_NEGATIVE,
        "strength_rank": NON_NEGATIVE | NONE,
    }

    def __init__(
        self,
        alpha: float = 0.01,
        alpha_rank: float = 0.01,
        *,
        strength: float | None = None,
        strength_rank: float | None = None,
        top_k: int | None = None,
        ridge_alpha: float = 0.01,
        tol: float = 1e-4,
        max_iter: int = 20_000,
    ) -> None:
        self.alpha_rank = alpha_rank
        self.strength_rank = strength_rank
        super().__init__(
            alpha,
            strength=strength,
            top_k=top_k,
            ridge_alpha=ridge_alpha,
            tol=tol,
            max_iter=max_iter,
        )


class RSR(L21):
    """Unsupervised feature selection by self-representation (Zhu et al. 2015).

    It minimises ‖X − XW − b‖₂,₁ / N + alpha ‖W‖₂,₁, where ‖·‖₂,₁ sums the Euclidean norms of a
    matrix's rows. The targets play no part in the ranking; only the ridge on the top features sees
    them.

    Parameters
    ----------
    alpha : float, default=None
        The weight of the penalty. None stands for a strength of 0.7, since small penalties give W =
        I, where all features tie.
    strength : float, default=None
        If set, replaces `alpha` by this fraction of `alpha_max_`.
    top_k : int, default=30
        Predict by ridge on this many best features, at most d.
    ridge_alpha : float, default=0.01
        The penalty of that ridge.
    tol : float, default=1e-4
        Stop once the duality gap is this fraction of the optimum.
    max_iter : int, default=20000
        The limit on iterations.

    Attributes
    ----------
    weights_ : ndarray of shape (d, d)
        W, whose row norms rank the features. Past 2,000 features, if they outnumber the subjects,
        its columns are X's principal axes instead, which keeps the row norms.
    weights_intercept_ : ndarray
        b, with one value for each column of `weights_`.
    ranking_ : ndarray of shape (d,)
        Feature indices, best first. Zero rows follow by how near they are to entering the model.
    support_ : ndarray of shape (d,)
        Whether each feature is among the top k.
    all_tied_ : bool
        Whether the top k were cut from a tie among most features, and so are arbitrary.
    coef_ : ndarray of shape (Q, d), or (d,) for 1-D y
        The weights that predict: the ridge's.
    intercept_ : ndarray of shape (Q,), or float for 1-D y
        Their intercept.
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
    >>> from distreg import RSR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 1)) + 0.3 * rng.normal(size=(100, 6))
    >>> X[:, 3:] = 0.3 * rng.normal(size=(100, 3))  # three features that explain no other
    >>> RSR(top_k=3).fit(X, rng.normal(size=100)).support_.nonzero()[0]
    array([0, 1, 2])
    """

    offers = replace(L21.offers, weights_per_target=False)
    separate_targets, costly_penalties = True, False
    constraints: ClassVar[Constraints] = {
        **L21.constraints,
        "alpha": NON_NEGATIVE | NONE,
        "top_k": COUNT,
    }

    def __init__(
        self,
        alpha: float | None = None,
        *,
        strength: float | None = None,
        top_k: int = 30,
        ridge_alpha: float = 0.01,
        tol: float = 1e-4,
        max_iter: int = 20_000,
    ) -> None:
        super().__init__(
            strength=strength, top_k=top_k, ridge_alpha=ridge_alpha, tol=tol, max_iter=max_iter
        )
        self.alpha = alpha

    def solve_path(self, X: Array, Y: Array, settings: Sequence[Setting]) -> Sequence[Solution]:
        settings = [
            {**s, "strength": 0.7} if s["alpha"] is None and s["strength"] is None else s
            for s in settings
        ]
        if X.shape[1] <= len(X):
            return [_or_identity(X, found) for found in super().solve_path(X, X, settings)]
        # Both norms ignore a rotation of the targets, and N principal components hold all of X.
        centred, _ = centre(X)
        return super().solve_path(X, centred @ principal_axes(centred)[1], settings)

    def path_solver(self, X: Array, X_new: Array) -> PathSolver:
        rankings: dict[str, Solution] = {}  # by setting: they do not depend on the targets

        def solve(Y: Array, settings: Sequence[Setting]) -> PathResult:
            distinct, chosen = self._distinct(settings)
            if new := [setting for setting in distinct if repr(setting) not in rankings]:
                for setting, found in zip(new, self.solve_path(X, Y, new), strict=True):
                    norms = np.linalg.norm(found.weights, axis=1, keepdims=True)
                    rankings[repr(setting)] = found._replace(weights=norms)
            solutions = [rankings[repr(setting)] for setting in distinct]
            return self._path_result(FoldArrays(X, Y, X_new, {}), settings, solutions, chosen)

        return solve

    def shares_factorisation(self, n: int) -> bool:
        return True

    def fit_arrays(self, X: Array, Y: Array) -> None:
        super().fit_arrays(X, Y)
        if len(X) < X.shape[1] <= SQUARE_WEIGHTS_LIMIT:
            centred, mean = centre(X)
            back = principal_axes(centred)[1].T
            self.weights_ = self.weights_ @ back
            self.weights_intercept_ = self.weights_intercept_ @ back + mean

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        solver = PenalisedModel.footprint(self, n, d, min(n, d), settings)
        # Working sets hold a few times N features.
        solver = solver._replace(seconds=solver.seconds * min(1, 2 * n / d))
        return self._footprint_with_ridges(solver, n, d, q, settings)


def _or_identity(X: Array, found: Solution) -> Solution:
    """Return W = I if that is as good as `found`, so that the solver's error breaks no ties."""
    varying = (X[0] != X).any(axis=0)
    objective = found.fitted["alpha_"] * int(varying.sum())
    if objective > found.fitted["objective_"]:
        return found
    return found._replace(
        weights=np.diag(varying.astype(float)),
        intercept=np.where(varying, 0, X[0]),
        fitted={**found.fitted, "objective_": objective},
    )
