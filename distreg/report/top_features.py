"""A model's top features: the one list behind the headline, table, heat map and brain map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distreg.analysis.markers import TOP, mean_pattern
from distreg.analysis.results import ModelResults
from distreg.analysis.wording import listed
from distreg.arrays import Array
from distreg.report.view import SetView

_MEASURES = {
    "weights": (
        "Coefficient size",
        "the norm over targets of the feature's standardised coefficients",
    ),
    "metric": ("Share of the metric", "the feature's share of the fit's mean squared gradient"),
    "importance": ("Importance", "the rise in held-out rrmse when the feature is shuffled"),
}
_TARGETS_NAMED = 3
# The cosine of two targets' patterns. Nearer to 0 they are unrelated, and its sign is chance.
_OPPOSED = -0.3


@dataclass(frozen=True)
class TopFeatures:
    """Up to `TOP` features that a model uses, best first, with their rows of the marker table.

    `measure` names the score that ranks them and `definition` says what it is. `by_target` splits
    each score over the targets, in proportion to the Haufe pattern. `directions` are 1, −1, or 0
    where there is none; 1 means that a higher value goes with what `up` describes.
    """

    model: ModelResults
    rows: list[Any]
    measure: str
    definition: str
    by_target: Array | None
    directions: Array
    up: str

    @property
    def names(self) -> list[str]:
        return [row["feature"] for row in self.rows]

    @property
    def signed(self) -> Array:
        """The scores, negative where the direction is."""
        scores = np.array([row["score"] for row in self.rows])
        return np.where(self.directions < 0, -scores, scores)

    @property
    def limit(self) -> float:
        """The end of the colour scale that every figure of these features shares."""
        return float(self.rows[0]["score"])

    @property
    def colour_key(self) -> str:
        if not self.directions.any():
            return "No feature has a clear direction."
        grey = "" if self.directions.all() else " Grey: no clear direction."
        return f"Red: higher values go with {self.up}. Blue: lower values do.{grey}"


def _polarity(pattern: Array) -> Array:
    """Return −1 for each target that runs against the best predicted one, as a time to a score."""
    lengths = np.linalg.norm(pattern, axis=0)
    agreement = pattern[:, lengths.argmax()] @ pattern
    return np.where(agreement < _OPPOSED * lengths.max() * lengths, -1.0, 1.0)


def _describe_up(targets: list[str], polarity: Array) -> str:
    def named(sign: int) -> str:
        names = [name for name, own in zip(targets, polarity, strict=True) if own == sign]
        if len(names) > _TARGETS_NAMED:
            names = [*names[: _TARGETS_NAMED - 1], f"{len(names) - _TARGETS_NAMED + 1} others"]
        return listed(names, "or")

    higher = f"higher predicted {named(1)}"
    return f"{higher}, or lower {named(-1)}" if named(-1) else higher


def top_features(view: SetView, model: ModelResults) -> TopFeatures | None:
    """Return the model's top features, or None if it ranks or uses none."""
    markers = view.rows("markers", model.model)
    rows: list[Any] = markers[markers["score"] > 0].head(TOP).to_dict("records")
    if not rows:
        return None
    measure, definition = _MEASURES[rows[0]["basis"]]
    pattern, targets = mean_pattern(model), view.targets.targets
    if pattern is None:
        return TopFeatures(model, rows, measure, definition, None, np.zeros(len(rows)), "")
    pattern = pattern[[model.feature_names.index(row["feature"]) for row in rows]]
    polarity = _polarity(pattern)
    lengths = np.linalg.norm(pattern, axis=1, keepdims=True)
    scores = np.array([[row["score"]] for row in rows])
    directions = [row["direction"] * polarity[targets.index(row["pattern_target"])] for row in rows]
    return TopFeatures(
        model=model,
        rows=rows,
        measure=measure,
        definition=definition,
        by_target=scores * pattern / np.where(lengths > 0, lengths, np.nan),
        directions=np.array(directions),
        up=_describe_up(targets, polarity),
    )
