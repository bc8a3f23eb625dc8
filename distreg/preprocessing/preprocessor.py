"""The list of steps, and running it on one fold."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from distreg.arrays import Array, IntArray
from distreg.preprocessing.bounds import Bounds
from distreg.preprocessing.clipping import Clipping
from distreg.preprocessing.combat import ComBat
from distreg.preprocessing.completion import TargetCompletion
from distreg.preprocessing.head_size import HeadSize
from distreg.preprocessing.layout import Layout
from distreg.preprocessing.scaling import ConfoundScaling, FeatureScaling, TargetScaling
from distreg.preprocessing.splines import ConfoundSplines
from distreg.preprocessing.step import Rows, Step

_BLIND_STEPS: list[type[Step]] = [  # they never see a target
    HeadSize,
    ComBat,
    Clipping,
    ConfoundSplines,
    ConfoundScaling,
    FeatureScaling,
]
_TARGET_STEPS: list[type[Step]] = [TargetCompletion, TargetScaling, Bounds]  # they change no input
STEPS = _BLIND_STEPS + _TARGET_STEPS
"""Every step, in the order in which they run."""


def steps_for(layout: Layout) -> list[type[Step]]:
    return [step for step in STEPS if step.applies(layout)]


def _learned(kinds: list[type[Step]], rows: Rows, layout: Layout) -> tuple[list[Step], Rows]:
    steps = []
    for kind in kinds:
        if kind.applies(layout):
            step, rows = kind.learn(rows, layout)
            steps.append(step)
    return steps, rows


@dataclass(frozen=True)
class Preprocessor:
    """The steps as learned from one set of training rows."""

    layout: Layout
    steps: list[Step]

    @classmethod
    def learn(cls, inputs: Array, Y: Array, layout: Layout) -> tuple[Self, Array, Array]:
        """Learn from training rows, and return their features and targets as a model sees them."""
        return cls.learner(inputs, layout)(Y)

    @classmethod
    def learner(cls, inputs: Array, layout: Layout) -> Callable[[Array], tuple[Self, Array, Array]]:
        """Return `learn` as a function of the targets, with the work on the inputs done once."""
        shared, rows = _learned(_BLIND_STEPS, Rows.of(inputs, layout), layout)

        def learn(Y: Array) -> tuple[Self, Array, Array]:
            own, learned = _learned(_TARGET_STEPS, rows._replace(targets=Y), layout)
            return cls(layout, shared + own), learned.features, learned.targets

        return learn

    def prepare(self, inputs: Array) -> tuple[Array, Array]:
        """Return new rows' features for the model, and what the confounds alone predict."""
        rows = self.apply(inputs)
        return rows.features, self.baseline(rows)

    def apply(self, inputs: Array) -> Rows:
        """Return new rows after every step. They do not depend on the training targets."""
        rows = Rows.of(inputs, self.layout)
        for step in self.steps:
            rows = step.apply(rows, self.layout)
        return rows

    def baseline(self, rows: Rows) -> Array:
        """Return what the confounds alone predict for rows from `apply`."""
        targets = self.target_scaling
        return targets.mean + rows.confounds @ targets.effects

    def restore(self, predicted: Array, baseline: Array) -> Array:
        """Return a model's predictions in the targets' own units."""
        predicted = predicted * self.target_scaling.scale
        predicted += baseline
        for step in self.steps:
            predicted = step.after_model(predicted)
        return predicted

    @cached_property
    def feature_scaling(self) -> FeatureScaling:
        return next(step for step in self.steps if isinstance(step, FeatureScaling))

    @cached_property
    def target_scaling(self) -> TargetScaling:
        return next(step for step in self.steps if isinstance(step, TargetScaling))

    @property
    def kept(self) -> IntArray:
        """The features that the model sees."""
        return self.feature_scaling.kept

    @property
    def dropped(self) -> IntArray:
        """The features that were constant in the training rows."""
        return np.setdiff1d(np.arange(self.layout.features), self.kept)

    def per_feature(self, values: Array, fill: float = 0) -> Array:
        """Spread rows that belong to the kept features over all of them."""
        full = np.full((self.layout.features, *values.shape[1:]), fill, dtype=values.dtype)
        full[self.kept] = values[: len(self.kept)]
        return full

    def state(self) -> dict[str, Any]:
        """Return the preprocessor as arrays and JSON values."""
        steps = [{"name": step.name, "fields": vars(step)} for step in self.steps]
        return {"layout": vars(self.layout), "steps": steps}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        kinds = {step.name: step for step in STEPS}
        steps = [kinds[step["name"]](**step["fields"]) for step in state["steps"]]
        return cls(Layout(**state["layout"]), steps)
