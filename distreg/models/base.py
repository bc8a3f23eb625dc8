"""The base class of all models, and what it exchanges with a search."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from distreg.arrays import Array, BoolArray, IntArray
from distreg.errors import DistregError
from distreg.models.constraints import Constraints

Setting = Mapping[str, Any]


@dataclass(frozen=True)
class Offers:
    """What a model provides beyond predictions. Generic code asks this, not the model's class."""

    weights: bool = False
    """It has `coef_`, a weight for each feature and target."""
    selection: bool = False
    """It has `weights_`, `ranking_` and `support_`, so stability selection applies."""
    weights_per_target: bool = True
    """The columns of the weights that rank are the targets. If not, only `coef_` has signs."""
    structure: bool = False
    """It has `S_`, which maps hidden nodes to targets."""
    metric: bool = False
    """It has `feature_importances_`, each feature's share of a learned metric."""
    zero_at_full_strength: bool = False
    """A `strength` of 1 zeroes its weights, so a search has nothing to find beyond."""
    uses_features: bool = True
    """Its predictions depend on the features."""

    @property
    def needs_permutation_importance(self) -> bool:
        """Whether only shuffling a feature shows how much the predictions owe to it."""
        return self.uses_features and not self.weights


class PathResult(NamedTuple):
    """Predictions (settings × new rows × Q), and whether each setting's fit converged.

    A setting that a search should pass over, such as a ranking of all ties, predicts NaN.
    """

    predictions: Array
    converged: BoolArray


PathSolver = Callable[[Array, Sequence[Setting]], PathResult]
"""`Model.predict_path` on fixed rows, as a function of their targets and the settings."""


class TargetUnits(NamedTuple):
    """Each target's mean, scale and lowest value before it was standardised."""

    mean: Array
    scale: Array
    lowest: Array


class FoldArrays(NamedTuple):
    """Training rows and new rows. A model may keep in `memo` what another setting can reuse.

    Only a model that `shares_scaling` gets a `split`. Then all folds have the same `memo` and the
    same X, with every row, and `split` has the positions of the training rows and the new ones.
    """

    X: Array
    Y: Array
    X_new: Array
    memo: dict[Hashable, Any]
    units: TargetUnits | None = None  # None if Y was not standardised
    split: tuple[IntArray, IntArray] | None = None


class Footprint(NamedTuple):
    """Rough cost of one `predict_path` call on one core. It orders work and reserves memory."""

    seconds: float
    memory_bytes: float


class Model(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A multi-target regressor that solves many settings from one factorisation.

    Fitted attributes end in an underscore and are numeric arrays or JSON scalars, so that a model
    is stored without a pickle.
    """

    path_params: ClassVar[frozenset[str]] = frozenset()
    """The parameters that may differ between the settings of one `predict_path` call."""

    holds_participants: ClassVar[bool] = False
    """Whether the fitted model contains training rows or per-subject weights."""

    separate_targets: ClassVar[bool] = False
    """Whether a target's predictions are the same whichever others are fitted with it."""

    costly_penalties: ClassVar[bool] = False
    """Whether each penalty of a path takes iterations of its own for each set of targets."""

    falls_with_rows: ClassVar[str] = ""
    """A costly parameter whose best value falls as the rows grow, if there is one."""

    strength_params: ClassVar[Mapping[str, str]] = {}
    """For each penalty, the parameter that can set it relative to the data."""

    conditions: ClassVar[Mapping[str, Mapping[str, Sequence[Any]]]] = {}
    """The parameters that have an effect only when others take one of the listed values."""

    constraints: ClassVar[Constraints] = {}
    """The values that each parameter may take."""

    @property
    def offers(self) -> Offers:
        """What the model provides beyond predictions."""
        return Offers()

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model to the data as it is given, without imputing or scaling.

        Parameters
        ----------
        X : array-like of shape (N, d)
            Finite features. Standardise them first, or let `Search` do it.
        y : array-like of shape (N, Q) or (N,)
            Finite targets.

        Returns
        -------
        self
        """
        self.check_values(self.get_params(deep=False))
        features, targets = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True
        )
        self.fit_arrays(features, np.asarray(targets, dtype=float).reshape(len(features), -1))
        self.flat_target_ = targets.ndim == 1
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} stopped at its iteration limit; raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : array-like of shape (rows, d)
            Finite features, scaled as in `fit`.

        Returns
        -------
        ndarray of shape (rows, Q), or (rows,) if y was 1-D
        """
        check_is_fitted(self)
        predicted = self.predict_arrays(validate_data(self, X, dtype=np.float64, reset=False))
        return predicted[:, 0] if self.flat_target_ else predicted

    def with_params(self, setting: Setting) -> Self:
        """A copy of this unfitted model with other parameters; far quicker than `clone`."""
        changed = object.__new__(type(self))
        changed.__dict__ = {**self.__dict__, **setting}
        return changed

    def tunable_params(self) -> dict[str, Any]:
        """Return the parameters that a space may name, with this unfitted model's values."""
        return dict(vars(self))

    def as_estimator(self) -> Any:
        """Return the scikit-learn regressor that the user knows this model as."""
        return self

    def takes_integers(self, name: str) -> bool:
        """Return whether a range over the parameter `name` should hold only whole numbers."""
        if name in self.constraints:
            return self.constraints[name].integer
        return type(self.tunable_params()[name]) is int

    def check_values(self, setting: Setting) -> None:
        """Refuse a value in `setting` that breaks its parameter's constraint."""
        for name, value in setting.items():
            if name in self.constraints and not self.constraints[name].accepts(value):
                raise DistregError(
                    f"The {name!r} parameter of {type(self).__name__} must be "
                    f"{self.constraints[name].description}, got {value!r}."
                )

    def check_combination(self, setting: Setting) -> None:
        """Refuse parameters that are each valid but, under `setting`, cannot go together."""

    def _values(self, settings: Sequence[Setting], name: str) -> Array:
        """Return each setting's value of a numeric parameter, or else the model's. None is NaN."""
        own = getattr(self, name)
        return np.array([setting.get(name, own) for setting in settings], dtype=float)

    def _penalties(
        self, settings: Sequence[Setting], name: str, unit: float | Array, power: int = 1
    ) -> Array:
        """Return each setting's absolute value of the penalty `name`.

        That is `unit` × strength ** `power` where a strength is set, and else the penalty as given.
        """
        strengths = self._values(settings, self.strength_params[name])
        relative, unset = strengths**power * unit, np.isnan(strengths)
        return np.where(unset, self._values(settings, name), relative) if unset.any() else relative

    @abstractmethod
    def fit_arrays(self, X: Array, Y: Array) -> None:
        """Fit finite, possibly read-only X (N × d) and Y (N × Q) unchecked. Sets `converged_`."""

    def fit_standardised(self, X: Array, Y: Array, units: TargetUnits) -> None:
        """Fit as `fit_arrays` does. A model that needs the raw targets finds them by `units`."""
        self.fit_arrays(X, Y)

    def linear_weights(self, d: int) -> Array | None:
        """Return the fitted d × Q weights, or None if the model is not linear in its features."""
        return np.atleast_2d(self.coef_).T if self.offers.weights else None

    @abstractmethod
    def predict_arrays(self, X: Array) -> Array:
        """Predict N × Q, unchecked."""

    @abstractmethod
    def predict_path(
        self, X: Array, Y: Array, X_new: Array, settings: Sequence[Setting]
    ) -> PathResult:
        """Predict X_new as a separate fit with each setting would, leaving self unchanged.

        A setting overrides some of `path_params`. Settings that pose the same problem are solved
        once.
        """

    def predict_folds(
        self, folds: Sequence[FoldArrays], settings: Sequence[Setting]
    ) -> Iterator[PathResult]:
        """`predict_path` on each fold, for a model to override where it can share work."""
        return (self.predict_path(fold.X, fold.Y, fold.X_new, settings) for fold in folds)

    def path_solver(self, X: Array, X_new: Array) -> PathSolver:
        """Prepare to solve many sets of targets on the same rows, as a permutation test does."""
        return lambda Y, settings: self.predict_path(X, Y, X_new, settings)

    def shares_factorisation(self, n: int) -> bool:
        """Return whether `path_solver` factorises n rows once for all sets of targets."""
        return False

    def shares_scaling(self, n: int, d: int) -> bool:
        """Return whether the inner folds of n × d rows should share one scaling of the features."""
        return False

    def screening_shape(self, n: int, q: int) -> tuple[int, int]:
        """Return how many of n training rows and q targets suffice to find the best few trials."""
        return n, q

    @abstractmethod
    def footprint(self, n: int, d: int, q: int, settings: Sequence[Setting]) -> Footprint:
        """Estimate `predict_path` on n × d features and q targets."""

    def prediction_seconds(self, n: int, d: int, q: int) -> float:
        """Estimate predicting one row, after a fit to n × d features and q targets."""
        return 1e-10 * d * q
