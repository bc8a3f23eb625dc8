"""What every worker holds: the arrays and recipes of a study, with no ids."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distreg.arrays import Array, IntArray
from distreg.plan.permutations import Exchange
from distreg.plan.sample import Sample, repeat_seed
from distreg.plan.units import Kind, Unit
from distreg.preprocessing.layout import Layout
from distreg.search.folds import Split, subsample
from distreg.search.permuted import side_by_side
from distreg.search.prepared_fold import Fold
from distreg.search.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Workload:
    """Lists have an entry for each recipe, and dictionaries one for each target set."""

    inputs: Array
    outside: dict[str, Array]  # by cohort: its inputs, which no fit ever sees
    recipes: list[Recipe]
    columns: list[IntArray]  # of `inputs`
    wants_importance: list[bool]
    samples: dict[str, Sample]
    outer: dict[str, IntArray]
    layouts: dict[str, list[Layout]]
    exchanges: dict[str, Exchange]  # empty without permutations
    baseline: int  # the recipe of the confounds alone or, without any, of the mean
    inner: int
    seed: int

    def layout_of(self, unit: Unit) -> Layout:
        return self.layouts[unit.target_set][unit.recipe]

    def rows(self, unit: Unit) -> Split:
        """Return the unit's training and test rows within its sample."""
        sample = self.samples[unit.target_set]
        held_out = self.outer[unit.target_set][max(unit.repeat, 0)] == unit.fold
        train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        if unit.kind == Kind.STABILITY:
            return subsample(train, sample.groups, 0.5, self._rng(unit)), test
        if unit.kind == Kind.LEARNING:
            # One order serves all fractions, so each holds the smaller ones.
            rng = np.random.default_rng([self.seed, 2, unit.repeat, unit.fold])
            return subsample(train, sample.groups, unit.fraction, rng), test
        return train, test

    def inner_splits(self, unit: Unit, train: IntArray) -> list[Split]:
        seed = repeat_seed(self.seed, unit.repeat)
        return self.samples[unit.target_set].split(train, self.inner, seed)

    def inputs_of(self, unit: Unit, rows: IntArray) -> Array:
        return self._inputs(unit.target_set, unit.recipe, rows)

    def outside_inputs(self, unit: Unit) -> Array:
        return self.outside[unit.cohort].take(self.columns[unit.recipe], axis=1)

    def targets_of(self, unit: Unit) -> Array:
        """Return the sample's targets, permuted if the unit is a permutation.

        Only their residuals on the confounds move (Freedman and Lane), as the null hypothesis is
        that the features add nothing to the confounds.
        """
        Y = self.samples[unit.target_set].Y
        if unit.kind != Kind.PERMUTATION or unit.draw < 0:
            return Y
        order = self.exchanges[unit.target_set].order(self._rng(unit))
        if not self.layout_of(unit).confounds:
            return Y[order]
        explained = self._explained_by_confounds[unit.target_set]
        return explained + (Y - explained)[order]

    def baseline_predictions(self, target_set: str, draws: Array, split: Split) -> Array:
        """Fit the confounds alone to each of draws × N × Q targets, and predict the other rows."""
        train, test = (self._inputs(target_set, self.baseline, rows) for rows in split)
        layout = self.layouts[target_set][self.baseline]
        # As the columns of one fit, unless completing the targets would join the draws.
        together = 1 if layout.incomplete_targets else len(draws)
        folds = Fold.learn_each(train, *side_by_side(draws[:, split[0]], layout, together), test)
        predicted = np.hstack([f.preprocessor.restore(0 * f.baseline, f.baseline) for f in folds])
        return np.array(np.hsplit(predicted, len(draws)))

    def _inputs(self, target_set: str, recipe: int, rows: IntArray) -> Array:
        chosen, columns = self.inputs[self.samples[target_set].rows[rows]], self.columns[recipe]
        return chosen.take(columns, axis=1)

    def _rng(self, unit: Unit) -> np.random.Generator:
        return np.random.default_rng([self.seed, unit.kind == Kind.STABILITY, unit.draw])

    @cached_property
    def _explained_by_confounds(self) -> dict[str, Array]:
        return {
            name: self.baseline_predictions(name, own.Y[None], (np.arange(len(own.Y)),) * 2)[0]
            for name, own in self.samples.items()
        }
