"""The recursive feature machine (Radhakrishnan et al. 2024)."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np

from distreg.arrays import Array
from distreg.models.base import Footprint, Offers, PathResult, Setting
from distreg.models.constraints import COUNT, POSITIVE, Constraints
from distreg.models.learned_metric import LearnedMetricModel
from distreg.solvers.kernel.metric import GRADIENT_ROWS, mean_gradient_product, scaled_metric
from distreg.solvers.linear.ridge import centre


class _Metric(NamedTuple):
    root: Array  # d × r: what the features are multiplied by
    diagonal: Array  # d: of M


class RFM(LearnedMetricModel):
    """The recursive feature machine: kernel ridge regression that learns its own metric.

    The kernel is exp(−‖Lᵀ(x − z)‖ / w), at first with L = I. Each round fits kernel ridge, averages
    the outer products of the fit's gradients over subjects and targets into M, and sets L = M^¼.
    A last fit, with the penalty `alpha`, predicts.

    Parameters
    ----------
    alpha : float, default=1e-3
        The weight of the last fit's penalty, as in `KernelRidge`.
    bandwidth : float, default=2.0
        w, as a multiple of the root mean squared distance between training subjects under L.
    rounds : int, default=2
        How often the metric is learned.
    feature_transform : {"none", "soft_clip", "rank"}, default="soft_clip"
        What the kernel sees of each feature: the feature itself, z / √(1 + z²/9) of its z-score,
        or the normal score of its rank among the training rows.
    strength : float, default=None
        If set, replaces `alpha` by this multiple of the subjects' total variance in the kernel's
        feature space.
    metric_ridge : float, default=1e-3
        What the rounds' fits add to the kernel's diagonal: N times their alpha.
    n_landmarks : int, "auto" or None, default="auto"
        Compare with only this many subjects, in time linear in N. None uses all subjects; "auto"
        does so up to 10,000 and takes 2,000 beyond.
    random_state : int, default=0
        Seeds the draw of landmarks.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (d,)
        The diagonal of M, as shares that add up to 1. It ranks the features.
    metric_root_ : ndarray of shape (d, min(d, N))
        L, up to a rotation.
    dual_coef_ : ndarray of shape (m, Q)
        The weights of k(x).
    intercept_ : ndarray of shape (Q,)
        The targets' training means.
    dictionary_ : ndarray of shape (m, min(d, N))
        The m training subjects that k(x) compares x with, times L. This is participant-level data.
    transform_table_ : ndarray
        What `feature_transform` learned from the training rows.
    landmarks_ : ndarray of shape (m,)
        Those subjects' positions among the training rows.
    width_ : float
        w.
    alpha_ : float
        The penalty that was used.
    n_iter_ : int
        The number of rounds.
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
    >>> from distreg import RFM
    >>> X = np.random.default_rng(0).normal(size=(300, 10))
    >>> model = RFM().fit(X, X[:, 3] * X[:, 7])  # neither feature shows on its own
    >>> sorted(model.feature_importances_.argsort()[-2:].tolist())
    [3, 7]
    """

    kernel = "exponential"
    offers = Offers(metric=True)
    path_params = LearnedMetricModel.path_params | {"rounds"}
    constraints: ClassVar[Constraints] = {
        **LearnedMetricModel.constraints,
        "rounds": COUNT,
        "metric_ridge": POSITIVE,
    }

    def __init__(
        self,
        alpha: float = 1e-3,
        bandwidth: float = 2.0,
        *,
        rounds: int = 2,
        feature_transform: str = "soft_clip",
        strength: float | None = None,
        metric_ridge: float = 1e-3,
        n_landmarks: int | str | None = "auto",
        random_state: int = 0,
    ) -> None:
        self.alpha = alpha
        self.bandwidth = bandwidth
        self.rounds = rounds
        self.feature_transform = feature_transform
        self.strength = strength
        self.metric_ridge = metric_ridge
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit_transformed(self, X: Array, Y: Array) -> None:
        self.metric_root_, diagonal = next(islice(self._metrics(X, Y), self.rounds - 1, None))
        self._fit_ridge(X @ self.metric_root_, Y, {})
        self.feature_importances_: Array = diagonal / diagonal.sum()
        self.n_iter_ = int(self.rounds)

    def _predict_transformed(
        self, X: Array, Y: Array, X_new: Array, settings: Sequence[Setting]
    ) -> PathResult:
        rounds = self._values(settings, "rounds")
        predictions = np.empty((len(settings), len(X_new), Y.shape[1]))
        for done, (root, _) in enumerate(islice(self._metrics(X, Y), int(rounds.max())), start=1):
            if places := np.flatnonzero(rounds == done).tolist():
                path = [settings[place] for place in places]
                found = super()._predict_transformed(X @ root, Y, X_new @ root, path)
                predictions[places] = found.predictions
        return PathResult(predictions, np.ones(len(settings), dtype=bool))

    def _metrics(self, X: Array, Y: Array) -> Iterator[_Metric]:
        """Yield the metric after each round."""
        (X, _), (Y, _) = centre(X), centre(Y)
        # Gradients lie in the span of the rows, so a wide table needs no d × d matrix.
        axes = np.eye(X.shape[1]) if X.shape[1] <= len(X) else np.linalg.qr(X.T)[0]
        X, root = X @ axes, np.eye(axes.shape[1])
        setting = {"alpha": self.metric_ridge / len(X), "strength": None}
        while True:
            moved = X @ root
            kernel = self._kernel_on(moved)
            _, weights = self._solve(kernel, moved, Y, [setting])
            product = mean_gradient_product(kernel, weights[:, 0], moved)
            metric, root = scaled_metric(root @ product @ root)
            yield _Metric(axes @ root, np.maximum(np.vecdot(axes @ metric, axes), 0))

    def _as_dictionary(self, X: Array) -> Array:
        return super()._as_dictionary(X) @ self.metric_root_

    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        rounds, rank, m = self._values(settings, "rounds"), min(n, d), self._dictionary_size(n)
        lasts = len(np.unique(rounds))
        fit = super().footprint(n, rank, q, settings[:1])
        last = super().footprint(n, rank, q, settings[: len(settings) // lasts])
        gradients = min(n, GRADIENT_ROWS) * m * (1e-8 + 3e-11 * rank * q)
        each = fit.seconds + gradients + 3e-10 * rank**3 + 1e-10 * n * d * rank
        memory = 8 * (4 * min(n * m, 2**21) + 4 * d * rank + n * q * len(settings))
        return Footprint(rounds.max() * each + lasts * last.seconds, last.memory_bytes + memory)
