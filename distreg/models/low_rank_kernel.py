"""What MMR and OKL share: a low-rank kernel regression, solved on the kernel's spectrum."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from distreg.arrays import Array, IntArray
from distreg.models.base import Footprint, PathResult, PathSolver, Setting
from distreg.models.constraints import COUNT, POSITIVE, Constraints
from distreg.models.kernel_model import KernelModel
from distreg.solvers.kernel.kernels import Kernel
from distreg.solvers.linear.ridge import centre
from distreg.solvers.mmr.block_updates import Penalties
from distreg.solvers.mmr.descent import SharedSetup
from distreg.solvers.mmr.path import (
    BATCH_BYTES,
    ZeroModel,
    at_zero,
    problem_bytes,
    solve_in_batches,
)
from distreg.solvers.mmr.spectrum import Spectrum

# Each step factorises Q × Q matrices. Above so many targets, a search screens its trials on a few.
_SCREENED_ABOVE, _SCREENING_TARGETS = 16, 8


class LowRankKernelModel(KernelModel):
    """A kernel model whose subclasses say how to factorise, and which problems settings pose."""

    costly_penalties = True
    constraints: ClassVar[Constraints] = {
        **KernelModel.constraints,
        "tol": POSITIVE,
        "max_iter": COUNT,
    }

    tol: float
    max_iter: int

    @property
    @abstractmethod
    def _squared(self) -> bool:
        """Whether the loss is squared, rather than one norm per target."""

    @abstractmethod
    def _diagonalise(self, kernel: Kernel, X: Array, Y: Array) -> Spectrum:
        """Factorise the features whose weights are penalised."""

    @abstractmethod
    def _problems(
        self, settings: Sequence[Setting], zero: ZeroModel, q: int
    ) -> tuple[Array, Penalties, IntArray]:
        """Return each setting's penalty, the distinct problems, and which it poses (-1: zero)."""

    def _descents(self, q: int, settings: Sequence[Setting], zero: ZeroModel) -> int:
        """Count the descents that the settings need."""
        return len(self._problems(settings, zero, q)[1].rank)

    def _setup(self, spectrum: Spectrum) -> SharedSetup:
        return SharedSetup(spectrum, self._squared, self.tol, self.max_iter)

    def _predict_transformed(
        self, X: Array, Y: Array, X_new: Array, settings: Sequence[Setting]
    ) -> PathResult:
        targets, mean = centre(Y)
        return self._predict_spectrum(self._spectrum_for(X, targets, X_new), mean, settings)

    def _solver_transformed(self, X: Array, X_new: Array) -> PathSolver:
        # Rotating the identity gives the rotation of any targets.
        spectrum = self._spectrum_for(X, np.eye(len(X)), X_new)

        def solve(Y: Array, settings: Sequence[Setting]) -> PathResult:
            targets, mean = centre(Y)
            rotated = spectrum._replace(targets=targets.T @ spectrum.targets)
            return self._predict_spectrum(rotated, mean, settings)

        return solve

    def _spectrum_for(self, X: Array, Y: Array, X_new: Array) -> Spectrum:
        """Return the spectrum with a basis that gives X_new's predictions instead of weights."""
        kernel = self._kernel_on(X)
        spectrum = self._diagonalise(kernel, X, Y)
        return spectrum._replace(basis=kernel.apply(X_new, spectrum.basis))

    def _predict_spectrum(
        self, spectrum: Spectrum, mean: Array, settings: Sequence[Setting]
    ) -> PathResult:
        _, problems, which = self._problems(settings, at_zero(spectrum, self._squared), len(mean))
        # The last row stands for every setting that gives the zero model.
        predictions = np.zeros((len(problems.rank) + 1, len(spectrum.basis), len(mean)))
        converged = np.ones(len(predictions), dtype=bool)
        for batch, found in solve_in_batches(self._setup(spectrum), problems):
            predictions[batch], converged[batch] = (found.S @ found.A).mT, found.converged
        predictions += mean
        return PathResult(predictions[which], converged[which])

    def screening_shape(self, n: int, q: int) -> tuple[int, int]:
        rows, _ = super().screening_shape(n, q)
        return rows, q if q <= _SCREENED_ABOVE else _SCREENING_TARGETS

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        m = self._dictionary_size(n)
        seconds, memory = self._kernel_footprint(n, d, q * len(settings))
        seconds += 0.005 + 2e-10 * m**3 + (3e-11 * n * m**2 if m < n else 0)
        # Count the problems as they would be posed on typical standardised data.
        descents = self._descents(q, settings, ZeroModel(loss=q / n**0.5, slope=0.1))
        seconds += 14 * descents * (8e-6 + q**2 * (5e-7 + 4e-10 * m))
        batch = min(problem_bytes(q, max(m, n // 4)) * descents, 2 * BATCH_BYTES)
        return Footprint(seconds, memory + 48 * m**2 + 2 * n * m + batch)
