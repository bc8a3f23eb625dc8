"""What all linear estimators share: `coef_`, `intercept_`, and paths of distinct problems."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from distreg.arrays import Array
from distreg.models.base import FoldArrays, Model, Offers, PathResult, Setting


class Solution(NamedTuple):
    """One solved setting.

    `weights` is d × Q. `nearness` has one value per feature and orders the zero rows of `weights`:
    the larger, the nearer to entering the model. `fitted` holds further attributes for a fitted
    estimator, such as `{"alpha_": 0.1, "n_iter_": 12}`.
    """

    weights: Array
    intercept: Array
    nearness: Array
    converged: bool
    fitted: Mapping[str, Any]


class LinearModel(Model):
    """Predicts X `coef_`ᵀ + `intercept_`."""

    coef_: Array
    intercept_: Array

    @property
    def offers(self) -> Offers:
        return Offers(weights=True)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        super().fit(X, y)
        if self.flat_target_:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        return self

    def predict_arrays(self, X: Array) -> Array:
        return X @ np.atleast_2d(self.coef_).T + self.intercept_


class PathModel(LinearModel):
    """A linear model whose subclasses only solve a list of distinct settings."""

    @abstractmethod
    def solve_path(self, X: Array, Y: Array, settings: Sequence[Setting]) -> Sequence[Solution]:
        """Solve each setting, leaving self unchanged.

        The settings are distinct, and each has a value for every one of `solver_params()`.
        """

    def solve_folds(
        self, folds: Sequence[FoldArrays], settings: Sequence[Setting]
    ) -> Iterable[Sequence[Solution]]:
        """`solve_path` on each fold."""
        return (self.solve_path(fold.X, fold.Y, settings) for fold in folds)

    def solver_params(self) -> frozenset[str]:
        """The path parameters on which a `Solution` depends."""
        return self.path_params

    def count_problems(self, settings: Sequence[Setting]) -> int:
        """How many distinct problems `solve_path` would be given."""
        names = self.solver_params()
        return len({tuple(setting.get(name) for name in names) for setting in settings})

    def solve_distinct(
        self, X: Array, Y: Array, settings: Sequence[Setting]
    ) -> tuple[Sequence[Solution], list[int]]:
        """The solutions of the distinct problems among `settings`, and which each setting has."""
        distinct, chosen = self._distinct(settings)
        return self.solve_path(X, Y, distinct), chosen

    def _distinct(self, settings: Sequence[Setting]) -> tuple[list[Setting], list[int]]:
        names = sorted(self.solver_params())
        own = [(name, getattr(self, name)) for name in names]
        places: dict[tuple[Any, ...], int] = {}
        chosen = [
            places.setdefault(tuple([given.get(*default) for default in own]), len(places))
            for given in settings
        ]
        return [dict(zip(names, values, strict=True)) for values in places], chosen

    def fit_arrays(self, X: Array, Y: Array) -> None:
        (solution,), _ = self.solve_distinct(X, Y, [{}])
        for name, value in solution.fitted.items():
            setattr(self, name, value)
        self.converged_ = bool(solution.converged)
        self._set_predictor(X, Y, solution)

    def _set_predictor(self, X: Array, Y: Array, solution: Solution) -> None:
        """Set the attributes that predict."""
        self.coef_, self.intercept_ = solution.weights.T.copy(), solution.intercept

    def predict_path(
        self, X: Array, Y: Array, X_new: Array, settings: Sequence[Setting]
    ) -> PathResult:
        return next(self.predict_folds([FoldArrays(X, Y, X_new, {})], settings))

    def predict_folds(
        self, folds: Sequence[FoldArrays], settings: Sequence[Setting]
    ) -> Iterator[PathResult]:
        distinct, chosen = self._distinct(settings)
        for fold, found in zip(folds, self.solve_folds(folds, distinct), strict=True):
            yield self._path_result(fold, settings, found, chosen)

    def _path_result(
        self,
        fold: FoldArrays,
        settings: Sequence[Setting],
        solutions: Sequence[Solution],
        chosen: list[int],
    ) -> PathResult:
        predicted = self.predict_solutions(fold.X, fold.Y, fold.X_new, settings, solutions, chosen)
        return PathResult(predicted, np.array([s.converged for s in solutions])[chosen])

    def predict_solutions(
        self,
        X: Array,
        Y: Array,
        X_new: Array,
        settings: Sequence[Setting],
        solutions: Sequence[Solution],
        chosen: list[int],
    ) -> Array:
        """Settings × new rows × Q, where setting i has `solutions[chosen[i]]`."""
        predicted = X_new @ np.hstack([solution.weights for solution in solutions])
        predicted += np.concatenate([solution.intercept for solution in solutions])
        return predicted.reshape(len(X_new), len(solutions), -1).swapaxes(0, 1)[chosen]
