"""Gaussian process regression with a length scale for each feature."""

from collections.abc import Sequence
from typing import ClassVar

from distreg.arrays import Array
from distreg.models.base import Footprint, PathResult, Setting
from distreg.models.constraints import COUNT, NONE, POSITIVE, Constraints
from distreg.models.learned_metric import LearnedMetricModel
from distreg.solvers.kernel.length_scales import LIKELIHOOD_ROWS, LengthScales, learn_length_scales


class GaussianProcess(LearnedMetricModel):
    """The mean of a Gaussian process that learns a length scale for each feature.

    The kernel is Matérn's (1 + r) exp(−r), with r = √3 ‖(x − z) / ℓ‖. The length scales ℓ, which
    all targets share, climb the marginal likelihood of at most 1,000 training rows, under a prior
    that keeps them alike. The predictions are those of `KernelRidge` with this kernel.

    Parameters
    ----------
    alpha : float, default=None
        The weight of the penalty, as in `KernelRidge`. None takes the noise that was learned.
    steps : int, default=25
        The most steps of L-BFGS. Later ones seldom change the error.
    feature_transform : {"none", "soft_clip", "rank"}, default="none"
        What the kernel sees of each feature: the feature itself, z / √(1 + z²/9) of its z-score,
        or the normal score of its rank among the training rows.
    strength : float, default=None
        If set, replaces `alpha` by this multiple of the subjects' total variance in the kernel's
        feature space.
    n_landmarks : int, "auto" or None, default="auto"
        Compare with only this many subjects, in time linear in N. None uses all subjects; "auto"
        does so up to 10,000 and takes 2,000 beyond.
    random_state : int, default=0
        Seeds the draw of landmarks.

    Attributes
    ----------
    inverse_scales_ : ndarray of shape (d,)
        1 / ℓ, and 0 for a constant feature. They rank features poorly, as one of pure noise can
        get a short scale.
    dual_coef_ : ndarray of shape (m, Q)
        The weights of k(x).
    intercept_ : ndarray of shape (Q,)
        The targets' training means.
    dictionary_ : ndarray of shape (m, d)
        The m training subjects that k(x) compares x with, over ℓ. This is participant-level data.
    transform_table_ : ndarray
        What `feature_transform` learned from the training rows.
    landmarks_ : ndarray of shape (m,)
        Those subjects' positions among the training rows.
    width_ : float
        Always 1.
    alpha_ : float
        The penalty that was used.
    n_iter_ : int
        The number of steps.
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
    >>> from distreg import GaussianProcess
    >>> X = np.random.default_rng(0).normal(size=(100, 10))
    >>> model = GaussianProcess().fit(X, np.cos(2 * X[:, 4]))
    >>> int(model.inverse_scales_.argmax())
    4
    """

    kernel, bandwidth = "matern", 1.0
    constraints: ClassVar[Constraints] = {
        **{
            name: rule
            for name, rule in LearnedMetricModel.constraints.items()
            if name != "bandwidth"
        },
        "alpha": POSITIVE | NONE,
        "steps": COUNT,
    }

    def __init__(
        self,
        alpha: float | None = None,
        *,
        steps: int = 25,
        feature_transform: str = "none",
        strength: float | None = None,
        n_landmarks: int | str | None = "auto",
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.steps = steps
        self.feature_transform = feature_transform
        self.strength = strength
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit_transformed(self, X: Array, Y: Array) -> None:
        scales = learn_length_scales(X, Y, self.steps)
        self._fit_ridge(X * scales.inverse, Y, self._with_noise({}, scales, len(X)))
        self.inverse_scales_, self.n_iter_ = scales.inverse, scales.steps

    def _predict_transformed(
        self, X: Array, Y: Array, X_new: Array, settings: Sequence[Setting]
    ) -> PathResult:
        scales = learn_length_scales(X, Y, self.steps)
        path = [self._with_noise(setting, scales, len(X)) for setting in settings]
        return super()._predict_transformed(X * scales.inverse, Y, X_new * scales.inverse, path)

    def _with_noise(self, setting: Setting, scales: LengthScales, n: int) -> Setting:
        return {**setting, "alpha": setting.get("alpha", self.alpha) or scales.noise / n}

    def _as_dictionary(self, X: Array) -> Array:
        return super()._as_dictionary(X) * self.inverse_scales_

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        seconds, memory = super().footprint(n, d, q, settings)
        rows = min(n, LIKELIHOOD_ROWS)
        step = 2e-4 + rows**2 * (1.2e-8 + 2.5e-11 * rows + 5e-11 * d) + 1e-8 * rows * d
        return Footprint(seconds + self.steps * step, memory + 64 * rows**2)
