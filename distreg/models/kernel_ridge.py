"""Kernel ridge regression, the control for MMR."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from distreg.arrays import Array
from distreg.models.base import Footprint, PathResult, PathSolver, Setting
from distreg.models.constraints import (
    COUNT,
    NONE,
    POSITIVE,
    Constraints,
    one_of,
)
from distreg.models.kernel_model import KernelModel
from distreg.models.ridge_solver import RidgeSolver
from distreg.solvers.kernel.kernels import Kernel
from distreg.solvers.kernel.landmarks import solve_on_landmarks
from distreg.solvers.kernel.shifted_systems import FEW_SHIFTS, KRYLOV_FROM, solve_shifted
from distreg.solvers.linear.ridge import RidgeOperator, centre
from distreg.solvers.mmr.spectrum import diagonalise_root

EXACT_UP_TO = 10_000  # 800 MB of kernel.
AUTO_LANDMARKS = 2_000


class KernelRidge(KernelModel):
    """Kernel ridge regression, which treats each target separately.

    It minimises ‖Y − mean − Kc‖² / N + alpha tr(cᵀKc) by solving (K + N·alpha·I) c = Y − mean, and
    predicts k(x) c + mean.

    Parameters
    ----------
    alpha : float, default=1e-3
        The weight of the penalty.
    bandwidth : float, default=1.0
        The kernel's width, as a multiple of the mean distance between training subjects. That is
        squared Euclidean for "rbf", its root for "exponential", and ℓ1 for "laplacian".
    kernel : {"rbf", "exponential", "laplacian", "linear", "precomputed"}, default="rbf"
        With a precomputed kernel, X is N × N and symmetric in `fit`, and new rows × N in `predict`.
    feature_transform : {"none", "soft_clip", "rank"}, default="none"
        What the kernel sees of each feature: the feature itself, z / √(1 + z²/9) of its z-score,
        or the normal score of its rank among the training rows.
    strength : float, default=None
        If set, replaces `alpha` by this multiple of the subjects' total variance in the kernel's
        feature space, since no alpha zeroes a ridge.
    n_landmarks : int, "auto" or None, default="auto"
        Compare with only this many subjects, in time linear in N. None uses all subjects; "auto"
        does so up to 10,000 and takes 2,000 beyond.
    random_state : int, default=0
        Seeds the draw of landmarks.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (m, Q)
        c.
    intercept_ : ndarray of shape (Q,)
        The targets' training means.
    dictionary_ : ndarray of shape (m, d)
        The features of the m training subjects that k(x) compares x with. This is participant-level
        data.
    transform_table_ : ndarray
        What `feature_transform` learned from the training rows.
    landmarks_ : ndarray of shape (m,)
        Those subjects' positions among the training rows.
    width_ : float
        The number that the kernel divides distances by.
    alpha_ : float
        The penalty that was used.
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
    >>> import numpy as np
    >>> from distreg import KernelRidge
    >>> X = np.random.default_rng(0).uniform(-2, 2, size=(100, 1))
    >>> Y = np.hstack([X**2, 3 - X**2])
    >>> KernelRidge(alpha=1e-6).fit(X, Y).predict([[1.0]]).round(1)
    array([[1., 2.]])
    """

    alpha: float | None

    separate_targets = True
    path_params = frozenset({"alpha", "strength"})
    strength_params = {"alpha": "strength"}
    constraints: ClassVar[Constraints] = {
        **KernelModel.constraints,
        "alpha": POSITIVE,
        "n_landmarks": COUNT | one_of("auto") | NONE,
    }

    def __init__(
        self,
        alpha: float = 1e-3,
        bandwidth: float = 1.0,
        *,
        kernel: str = "rbf",
        feature_transform: str = "none",
        strength: float | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.feature_transform = feature_transform
        self.strength = strength
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit_transformed(self, X: Array, Y: Array) -> None:
        self._fit_ridge(X, Y, {})

    def _fit_ridge(self, X: Array, Y: Array, setting: Setting) -> None:
        targets, mean = centre(Y)
        kernel = self._kernel_on(X)
        alphas, weights = self._solve(kernel, X, targets, [setting])
        self._set_predictor(kernel, weights[:, 0], mean)
        self.alpha_ = float(alphas[0])
        self.n_iter_ = 1
        self.converged_ = True

    def _predict_transformed(
        self, X: Array, Y: Array, X_new: Array, settings: Sequence[Setting]
    ) -> PathResult:
        targets, mean = centre(Y)
        kernel = self._kernel_on(X)
        _, weights = self._solve(kernel, X, targets, settings)
        predictions = kernel.apply_each(X_new, weights) + mean
        return PathResult(predictions, np.ones(len(settings), dtype=bool))

    def _solver_transformed(self, X: Array, X_new: Array) -> PathSolver:
        kernel = self._kernel_on(X)
        variance = _total_variance(kernel.among_landmarks(X))
        # Rotating the identity gives the rotation of any targets.
        roots, rotation, basis, _ = diagonalise_root(kernel, X, np.eye(len(X)))
        ridge = RidgeOperator(rotation, roots, kernel.apply(X_new, basis))
        return RidgeSolver(ridge, lambda settings: self._penalties(settings, "alpha", variance))

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        m = self._dictionary_size(n)
        seconds, memory = self._kernel_footprint(n, d, q * len(settings))
        if len(settings) <= FEW_SHIFTS:
            seconds += 1.2e-11 * m**3 * len(settings)
        else:
            seconds += (1e-10 if m < KRYLOV_FROM else 1.2e-11) * m**3
        if m < n:
            return Footprint(seconds + 5e-11 * n * m**2, memory + 48 * m**2)
        return Footprint(seconds, memory + 8 * m**2 * min(len(settings), 2))

    def _dictionary_size(self, n: int) -> int:
        if self.n_landmarks == "auto":
            return n if n <= EXACT_UP_TO else AUTO_LANDMARKS
        return super()._dictionary_size(n)

    def _solve(
        self, kernel: Kernel, X: Array, Y: Array, settings: Sequence[Setting]
    ) -> tuple[Array, Array]:
        """Each setting's alpha, and the weights: landmarks × settings × Q."""
        K = kernel.among_landmarks(X)
        alphas = self._penalties(settings, "alpha", _total_variance(K))
        shifts, which = np.unique(len(X) * alphas, return_inverse=True)
        if len(kernel) < len(X):
            return alphas, solve_on_landmarks(kernel, X, Y, K, shifts)[:, which]
        return alphas, solve_shifted(K, Y, shifts)[:, which]


def _total_variance(K: Array) -> float:
    """Return the subjects' variance in the kernel's feature space, or 1 if they are all alike."""
    variance = float(abs(K.trace() - K.sum() / len(K)) / len(K))
    return variance if variance > 1e-14 * abs(K[0, 0]) else 1.0
