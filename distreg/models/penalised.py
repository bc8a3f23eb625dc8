"""The estimator over the solver for a loss and a list of norms."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from distreg.arrays import Array
from distreg.models.base import COUNT, NON_NEGATIVE, POSITIVE, Footprint, Setting
from distreg.models.linear_base import PathModel, Solution
from distreg.solvers.admm import Stop
from distreg.solvers.losses import Loss
from distreg.solvers.norms import ROW_SUM, Norm
from distreg.solvers.penalised import solve_penalised
from distreg.solvers.problem import BATCH_SIZE, Problem

# The first norm has `alpha` and `strength`, the second `alpha_rank` and `strength_rank`.
SUFFIXES = ("", "_rank")


def resolved_alphas(settings: Sequence[Setting], suffix: str, alpha_max: float) -> list[float]:
    """Each setting's absolute penalty: its strength, where it has one, overrides its alpha."""
    alpha, strength = f"alpha{suffix}", f"strength{suffix}"
    return [float(s[alpha] if s[strength] is None else s[strength] * alpha_max) for s in settings]


class PenalisedModel(PathModel):
    """A convex linear model. It stops at a duality gap of `tol` times the optimum.

    Attributes:
        alpha_: the penalty that was used.
        alpha_max_: the penalty from which all weights are zero; `strength` is a fraction of it.
        objective_: the objective at the fitted weights.
    """

    _loss: ClassVar[type[Loss]]
    _norms: ClassVar[tuple[Norm, ...]]
    alpha: float | None

    path_params = frozenset({"alpha", "strength"})
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "alpha": [NON_NEGATIVE],
        "strength": [POSITIVE, None],
        "tol": [POSITIVE],
        "max_iter": [COUNT],
    }

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        strength: float | None = None,
        tol: float = 1e-4,
        max_iter: int = 20_000,
    ) -> None:
        self.alpha = alpha
        self.strength = strength
        self.tol = tol
        self.max_iter = max_iter

    def solve_path(self, X: Array, Y: Array, settings: Sequence[Setting]) -> Sequence[Solution]:
        problem = Problem(X, Y, self._loss, self._norms)
        limits = dict(zip(SUFFIXES, problem.alpha_max.tolist(), strict=False))
        alphas = {suffix: resolved_alphas(settings, suffix, limits[suffix]) for suffix in limits}
        fits = solve_penalised(
            problem, np.array(list(alphas.values())), Stop(self.tol, self.max_iter)
        )
        return [
            Solution(
                fits.weights[i].T,
                fits.intercepts[i],
                fits.pulls[i],
                fits.converged[i],
                {"objective_": float(fits.objectives[i]), "n_iter_": int(fits.iterations[i])}
                | {f"alpha{suffix}_": alphas[suffix][i] for suffix in limits}
                | {f"alpha{suffix}_max_": limits[suffix] for suffix in limits},
            )
            for i in range(len(settings))
        ]

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        rank, problems = min(n, d), self.count_problems(settings)
        robust, penalties = len(self._loss.blocks), len(self._norms)
        width = d if ROW_SUM in self._norms else rank
        state = q * (width * penalties + n * robust)
        iterations = (20 + 30 * robust) * (1 if n > 2 * d else 2.5)
        iteration = 1e-4 * (penalties + robust) + problems * state * (5e-11 * rank + 6e-9)
        seconds = 5e-11 * n * d * rank + 5e-10 * rank**3 + iterations * iteration
        batch = state * min(problems, 1 + BATCH_SIZE * penalties // state)
        kept = problems * q * (n + 2 * d)
        return Footprint(seconds, 8 * (5 * n * d + 4 * rank**2 + kept + 18 * batch))
