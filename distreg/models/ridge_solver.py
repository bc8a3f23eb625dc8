"""The path solver of the models that are a ridge on fixed features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from distreg.arrays import Array
from distreg.models.base import PathResult, Setting
from distreg.solvers.linear.ridge import RidgeOperator


@dataclass(frozen=True)
class RidgeSolver:
    """A `PathSolver` that can also score a path without writing out its predictions."""

    ridge: RidgeOperator
    alphas: Callable[[Sequence[Setting]], Array]

    def __call__(self, Y: Array, settings: Sequence[Setting]) -> PathResult:
        predictions = self.ridge.predict(Y, self.alphas(settings))
        return PathResult(predictions, np.ones(len(settings), dtype=bool))

    def squared_errors(self, Y: Array, settings: Sequence[Setting], observed: Array) -> Array:
        """Return settings × Q sums over the new rows, whose targets are all `observed`."""
        return self.ridge.squared_errors(Y, self.alphas(settings), observed)
