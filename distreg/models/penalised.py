"""The base class of the linear models that ADMM solves: a loss plus a list of norms."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from distreg.arrays import Array
from distreg.models.base import FoldArrays, Footprint, Offers, Setting
from distreg.models.constraints import COUNT, NON_NEGATIVE, NONE, POSITIVE, Constraints
from distreg.models.linear_model import PathModel, Solution
from distreg.solvers.linear.admm import Fits, Stop
from distreg.solvers.linear.losses import Loss, Squared
from distreg.solvers.linear.norms import ROW_SUM, Norm
from distreg.solvers.linear.path import solve_penalised
from distreg.solvers.linear.problem import BATCH_SIZE, Problem

# Folds that hold fewer numbers than this, data and solver states, are quicker in one batch.
_TOGETHER_BELOW = 1_000_000


class PenalisedModel(PathModel):
    """A convex linear model, solved until the duality gap is `tol` times the optimum.

    A subclass names its `_loss` and its `_norms`. `strength_params` lists their penalties in the
    same order.
    """

    _loss: ClassVar[type[Loss]]
    _norms: ClassVar[tuple[Norm, ...]]
    alpha: float | None

    offers = Offers(weights=True, zero_at_full_strength=True)
    costly_penalties = True
    path_params = frozenset({"alpha", "strength"})
    strength_params = {"alpha": "strength"}
    constraints: ClassVar[Constraints] = {
        "alpha": NON_NEGATIVE,
        "strength": POSITIVE | NONE,
        "tol": POSITIVE,
        "max_iter": COUNT,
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
        return self._solve([(X, Y)], settings)[0]

    def solve_folds(
        self, folds: Sequence[FoldArrays], settings: Sequence[Setting]
    ) -> Iterable[Sequence[Solution]]:
        (n, d), q = folds[0].X.shape, folds[0].Y.shape[1]
        numbers = len(folds) * d * (n + 20 * q * len(settings))
        if self._loss is Squared and numbers < _TOGETHER_BELOW:
            return self._solve([fold[:2] for fold in folds], settings)
        return super().solve_folds(folds, settings)

    def _solve(
        self, data: Sequence[tuple[Array, Array]], settings: Sequence[Setting]
    ) -> list[list[Solution]]:
        problems = [Problem(X, Y, self._loss, self._norms) for X, Y in data]
        alphas = [self._alphas(problem, settings) for problem in problems]
        found = solve_penalised(problems, alphas, Stop(self.tol, self.max_iter))
        return list(map(self._solutions, problems, alphas, found))

    def _alphas(self, problem: Problem, settings: Sequence[Setting]) -> Array:
        """Return the penalties, norms × settings."""
        limits = zip(self.strength_params, problem.alpha_max.tolist(), strict=True)
        return np.array([self._penalties(settings, name, limit) for name, limit in limits])

    def _solutions(self, problem: Problem, alphas: Array, fits: Fits) -> list[Solution]:
        limits = problem.alpha_max.tolist()
        columns = {"objective_": fits.objectives.tolist(), "n_iter_": fits.iterations.tolist()}
        for name, values, limit in zip(self.strength_params, alphas.tolist(), limits, strict=True):
            columns |= {f"{name}_": values, f"{name}_max_": [limit] * len(values)}
        rows = zip(*columns.values(), strict=True)
        fitted = [dict(zip(columns, row, strict=True)) for row in rows]
        return list(
            map(
                Solution,
                fits.weights.mT,
                fits.intercepts,
                fits.gradient_norms,
                fits.converged,
                fitted,
            )
        )

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        rank, problems = min(n, d), self.count_problems(settings)
        robust, penalties = len(self._loss.blocks), len(self._norms)
        width = d if ROW_SUM in self._norms else rank
        state = q * (width * penalties + n * robust)
        iterations = (18 + 14 * robust) * (1 if n > 2 * d else 2.5)
        iteration = 1e-4 * (penalties + robust) + problems * state * (5e-11 * rank + 6e-9)
        seconds = 5e-11 * n * d * rank + 5e-10 * rank**3 + iterations * iteration
        batch = state * min(problems, 1 + BATCH_SIZE * penalties // state)
        kept = problems * q * (n + 2 * d)
        return Footprint(seconds, 8 * (5 * n * d + 4 * rank**2 + kept + 18 * batch))
