"""Joint Wasserstein matrix regression (Yan et al. 2019), reconstructed from the paper's prose."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from distreg.arrays import Array
from distreg.errors import DistregError
from distreg.models.base import Footprint, Offers, Setting
from distreg.models.constraints import (
    BOOLEAN,
    COUNT,
    MATRIX,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Constraints,
    one_of,
)
from distreg.models.linear_model import Solution
from distreg.models.selector import Selector
from distreg.solvers.jwmr.path import JWMRPath
from distreg.solvers.jwmr.transport import Transport
from distreg.solvers.linear.ridge import standardise

MAX_MU_OVER_GAMMA = 1e3
# A target's predicted mass shrinks as exp(−least cost / (gamma + mu)).
MAX_LEAST_COST = 10


class JWMR(Selector):
    """Joint Wasserstein matrix regression (Yan et al. 2019), reconstructed from its prose.

    It ranks features by a transport regression, and predicts by ridge on the best `top_k`. Each
    target becomes a mass y = (Y − min) / std + 1, and mass moves between the Q scores of one
    subject. With the generalised KL divergence, G = exp(−C / gamma) and Z = Z⁺ − Z⁻, it minimises
    J::

        T(p, q) = min over P ≥ 0 of  gamma KL(P|G) + mu KL(P1|p) + mu KL(Pᵀ1|q)
        J(Z, b) = mean_i T(Zᵀx_i + b, y_i) + alpha Σ_j [T(z⁺_j, ε1) + T(z⁻_j, ε1)]

    Parameters
    ----------
    alpha : float, default=0.01
        The weight of the penalty.
    gamma : float, default=0.2
        The weight of the entropy. Larger values spread mass more widely.
    mu : float, default=1.0
        The price of creating or destroying mass, at most 1000 × gamma.
    ground_metric : str or array-like of shape (Q, Q), default="correlation"
        C, the cost of moving mass between targets. "correlation" is 1 − corr(Y), "uniform" is 1
        between any two targets, and "ordered" is |k − l| / (Q − 1).
    reference_mass : float, default=0.0
        ε. At 0 the penalty is alpha·mu·‖Z‖₁, with its constant left out.
    nonnegative : bool, default=False
        Whether to drop Z⁻, as the paper does.
    top_k : int, default=30
        Predict by ridge on this many best features, at most d.
    ridge_alpha : float, default=0.1
        The penalty of that ridge.
    strength : float, default=None
        If set, replaces `alpha` by this fraction of `alpha_max_`.
    tol : float, default=1e-3
        Stop once a Newton step would change no weight by this fraction of the largest.
    max_iter : int, default=300
        The limit on Newton steps for one penalty.

    Attributes
    ----------
    weights_ : ndarray of shape (d, Q)
        Z, on the scale of the masses. Its row norms rank the features.
    weights_intercept_ : ndarray of shape (Q,)
        b, which is not penalised.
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
    cost_ : ndarray of shape (Q, Q)
        C.
    alpha_ : float
        The penalty that was used.
    alpha_max_ : float
        The least alpha at which Z = 0 when ε = 0. No alpha zeroes Z when ε > 0.
    objective_ : float
        J at the solution.
    penalty_ : float
        J's second term.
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
    >>> from distreg import JWMR
    >>> X, Y = make_regression(60, 8, n_informative=3, n_targets=2, shuffle=False, random_state=0)
    >>> JWMR(strength=0.1, top_k=3).fit(X, Y).support_.nonzero()[0]
    array([0, 1, 2])
    """

    costly_penalties = True
    path_params = Selector.path_params | {"alpha", "strength"}
    strength_params = {"alpha": "strength"}
    constraints: ClassVar[Constraints] = {
        **Selector.constraints,
        "top_k": COUNT,
        "alpha": POSITIVE,
        "strength": POSITIVE | NONE,
        "gamma": POSITIVE,
        "mu": POSITIVE,
        "ground_metric": one_of("correlation", "uniform", "ordered") | MATRIX,
        "reference_mass": NON_NEGATIVE,
        "nonnegative": BOOLEAN,
        "tol": POSITIVE,
        "max_iter": COUNT,
    }

    def __init__(
        self,
        alpha: float = 0.01,
        gamma: float = 0.2,
        mu: float = 1.0,
        ground_metric: str | ArrayLike = "correlation",
        reference_mass: float = 0.0,
        nonnegative: bool = False,
        top_k: int = 30,
        *,
        ridge_alpha: float = 0.1,
        strength: float | None = None,
        tol: float = 1e-3,
        max_iter: int = 300,
    ) -> None:
        self.alpha = alpha
        self.gamma = gamma
        self.mu = mu
        self.ground_metric = ground_metric
        self.reference_mass = reference_mass
        self.nonnegative = nonnegative
        self.top_k = top_k
        self.ridge_alpha = ridge_alpha
        self.strength = strength
        self.tol = tol
        self.max_iter = max_iter

    @property
    def offers(self) -> Offers:
        return Offers(weights=True, selection=True, zero_at_full_strength=self.reference_mass == 0)

    def solve_path(self, X: Array, Y: Array, settings: Sequence[Setting]) -> list[Solution]:
        transport, cost = self._transport(Y)
        path = JWMRPath(
            X, transport, nonnegative=self.nonnegative, tol=self.tol, max_iter=self.max_iter
        )
        alphas = self._penalties(settings, "alpha", path.alpha_max)
        negated, places = np.unique(-alphas, return_inverse=True)
        fits = path.solve(-negated, self.reference_mass)
        solutions = []
        for alpha, fit in zip(alphas, (fits[place] for place in places), strict=True):
            fitted = {
                "alpha_": float(alpha),
                "alpha_max_": path.alpha_max,
                "cost_": cost,
                "penalty_": self.mu * fit.penalty,
                "n_iter_": fit.n_iter,
            }
            solutions.append(
                Solution(fit.weights, fit.intercept, fit.entry_alphas, fit.converged, fitted)
            )
        return solutions

    def _set_predictor(self, X: Array, Y: Array, solution: Solution) -> None:
        super()._set_predictor(X, Y, solution)
        # Rounding on features far from zero can take a mass at its bound just below it.
        masses = np.maximum(X @ solution.weights + solution.intercept, 1e-12)
        loss = self.mu * self._transport(Y)[0].costs(np.ascontiguousarray(masses.T)).mean()
        self.objective_ = float(loss + solution.fitted["penalty_"])

    def check_combination(self, setting: Setting) -> None:
        mu, gamma = setting.get("mu", self.mu), setting.get("gamma", self.gamma)
        if mu > MAX_MU_OVER_GAMMA * gamma * (1 + 1e-9):
            raise DistregError(
                f"JWMR supports mu / gamma up to {MAX_MU_OVER_GAMMA:g}, got mu = {mu:g} and "
                f"gamma = {gamma:g}. Raise gamma or lower mu."
            )

    def _transport(self, Y: Array) -> tuple[Transport, Array]:
        """The loss in units of mu, and its ground cost."""
        self.check_combination({})
        scores, _ = standardise(Y)
        cost = _ground_cost(self.ground_metric, scores)
        cheapest = cost.min(axis=1)
        if cheapest.max() > MAX_LEAST_COST * (self.gamma + self.mu):
            raise DistregError(
                f"JWMR's ground_metric costs at least {cheapest.max():g} throughout row "
                f"{cheapest.argmax() + 1}, so no mass could leave it. Set the diagonal to 0."
            )
        masses = np.ascontiguousarray((scores - scores.min(axis=0) + 1).T)
        return Transport(-cost / self.gamma, float(self.gamma / self.mu), masses), cost

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        # A target seldom has more non-zero weights than this, unless the penalty is transport too.
        active = min(n, d) if self.reference_mass else min(n, d, 700)
        per_problem = 1e-3 + n * q * (5e-8 + 2e-9 * d + 1e-10 * active**2)
        slowdown = 4 if self.reference_mass or self.mu > 20 * self.gamma else 1
        seconds = slowdown * per_problem * (1 + self.count_problems(settings))
        pairs = n + (2 * d if self.reference_mass else 0)
        memory = 8 * (3 * n * d + pairs * q * (5 * q + 30) + (2 * q + 2) * min(n, d) ** 2) + 2e7
        solver = Footprint(seconds, memory + 8 * d * (q + 1) * self.count_problems(settings))
        return self._footprint_with_ridges(solver, n, d, q, settings)


def _ground_cost(metric: str | ArrayLike, scores: Array) -> Array:
    """The Q × Q cost of moving mass between targets, given their standardised `scores`."""
    n, q = scores.shape
    if not isinstance(metric, str):
        return _given_cost(metric, q)
    apart = np.abs(np.subtract.outer(np.arange(q), np.arange(q)))
    if metric == "ordered":
        return apart / max(q - 1, 1)
    similarity = scores.T @ scores / n if metric == "correlation" else 0
    return np.where(apart, np.clip(1.0 - similarity, 0, 2), 0.0)


def _given_cost(matrix: ArrayLike, q: int) -> Array:
    needed = f"JWMR's ground_metric needs {q} rows of {q} numbers, one for each pair of targets"
    try:
        cost = np.array(matrix, dtype=float)
    except (TypeError, ValueError) as error:
        raise DistregError(f"{needed}: {error}") from error
    if cost.shape != (q, q):
        raise DistregError(f"{needed}, got shape {cost.shape}.")
    invalid = np.argwhere(~np.isfinite(cost) | (cost < -1e-12))
    if len(invalid):
        row, column = invalid[0]
        raise DistregError(
            f"JWMR's ground_metric has {cost[row, column]:g} in row {row + 1}, column "
            f"{column + 1}; costs must be finite and not negative."
        )
    return cost
