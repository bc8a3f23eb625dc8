"""Scoring settings on the inner folds."""

import math
import traceback
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from distreg.arrays import Array
from distreg.models.base import Model, PathResult, Setting
from distreg.preprocessing.layout import Layout
from distreg.preprocessing.preprocessor import Preprocessor
from distreg.search.fitted import FittedModel
from distreg.search.folds import Split
from distreg.search.pooling import pooled_rrmse, running_errors_of_mean, squared_errors
from distreg.search.prepared_fold import Fold
from distreg.search.recipe import Recipe
from distreg.search.trials import Trial, trial_name

# Up to this many bytes, a trial's predictions are kept so that the winner's need no second fit.
_KEEP_BYTES = 100e6


class _Best(NamedTuple):
    """The best trial so far, with each fold's predictions at its `positions` on the path."""

    score: float
    name: str
    positions: list[int]
    predictions: list[Array]


class _Failures:
    """The exceptions of one trial."""

    def __init__(self) -> None:
        self.messages: dict[int, str] = {}  # by position on the path
        self.tracebacks: dict[str, str] = {}  # by the frames that raised

    def add(self, error: Exception, positions: list[int]) -> None:
        """Record the error of a call that solved `positions`. It fails a setting that was alone."""
        if isinstance(error, MemoryError):  # the machine's fault: never store it as a score
            raise error
        frames = "".join(traceback.format_tb(error.__traceback__))
        self.tracebacks.setdefault(frames, "".join(traceback.format_exception(error)))
        if len(positions) == 1:
            self.messages[positions[0]] = f"{type(error).__name__}: {error}"


class Scorer:
    """Scores trials on fixed splits of the training rows, each preprocessed once.

    A setting's score is its mean rrmse over all held-out rows. NaN in `Y` is an unobserved cell.
    One that `screens` has only a part of the data, and marks its trials so.
    """

    def __init__(
        self,
        recipe: Recipe,
        inputs: Array,
        Y: Array,
        layout: Layout,
        splits: list[Split],
        screens: bool = False,
    ) -> None:
        self.recipe, self.inputs, self.Y, self.layout = recipe, inputs, Y, layout
        self.splits, self.screens = splits, screens
        self._best = _Best(np.inf, "", [], [])

    @cached_property
    def _own_folds(self) -> list[Fold]:
        folds = []
        for train, held_out in self.splits:
            inputs, layout = self.inputs, self.layout
            if layout.pairwise:
                inputs, layout = inputs[:, train], Layout(len(train), pairwise=True)
            folds.append(Fold.learn(inputs[train], self.Y[train], layout, inputs[held_out]))
        return folds

    @cached_property
    def _shared_folds(self) -> list[Fold]:
        _, X, _ = Preprocessor.learn(self.inputs, self.Y, self.layout)
        return list(Fold.sharing_features(X, self.Y, self.splits))

    def _folds(self, model: Model) -> list[Fold]:
        """Return the folds, which share one scaling if that pays and no other step applies."""
        d = self.layout.features
        if self.layout == Layout(d) and model.shares_scaling(len(self.inputs), d):
            return self._shared_folds
        return self._own_folds

    @cached_property
    def _mean_errors(self) -> Array:
        return running_errors_of_mean(self.Y, self.splits)

    def _predict(
        self, setting: Setting, positions: list[int], failures: _Failures
    ) -> Iterator[PathResult]:
        """Yield each fold's predictions at the path's `positions`; NaN where a setting raises."""
        folds, done = None, 0
        try:
            model = self.recipe.model.with_params(setting)
            folds, path = self._folds(model), [self.recipe.path[at] for at in positions]
            for result in model.predict_folds([fold.arrays for fold in folds], path):
                yield folds[done].restored(result)
                done += 1
        except Exception as error:
            failures.add(error, positions)
        for fold in (folds or self._own_folds)[done:]:
            yield self._predict_around_failures(fold, setting, positions, failures)

    def _predict_around_failures(
        self, fold: Fold, setting: Setting, positions: list[int], failures: _Failures
    ) -> PathResult:
        """Solve the settings that have not failed yet, halving each part that raises."""
        path = self.recipe.path
        predictions = np.full((len(path), *fold.baseline.shape), np.nan)
        converged = np.ones(len(path), dtype=bool)
        parts = _halves([position for position in positions if position not in failures.messages])
        while parts:
            part = parts.pop()
            try:
                model = self.recipe.model.with_params(setting)
                solved = fold.predict_path(model, [path[position] for position in part])
                predictions[part], converged[part] = solved
            except Exception as error:
                failures.add(error, part)
                if len(part) > 1:
                    parts += _halves(part)
        return PathResult(predictions[positions], converged[positions])

    def score(
        self,
        setting: Setting,
        prune_above: Sequence[float] = (),
        positions: list[int] | None = None,
    ) -> Trial:
        """Score `setting` along its path, or only at `positions` on it.

        Give up if its best score after fold k exceeds `prune_above[k]`.
        """
        all_scores = np.full(len(self.recipe.path), np.nan)
        positions = positions or list(range(len(all_scores)))
        size = len(positions)
        errors, converged = np.zeros((size, self.Y.shape[1])), np.ones(size, dtype=bool)
        trial, failures, kept = Trial([], [], screened=self.screens), _Failures(), []
        for number, result in enumerate(self._predict(setting, positions, failures)):
            errors += squared_errors(self.Y[self.splits[number][1]], result.predictions)
            scores = pooled_rrmse(errors, self._mean_errors[number])
            converged &= result.converged
            if size * self.Y.nbytes < _KEEP_BYTES and not self.screens:
                kept.append(result.predictions)
            if math.isnan(best := float(np.fmin.reduce(scores))):
                break
            trial.progress.append(best)
            if number + 1 < len(prune_above) and best > prune_above[number]:
                trial.pruned = True
                break
        else:
            all_scores[positions] = scores
            if best < self._best.score and kept:
                self._best = _Best(best, trial_name(setting), positions, kept)
        trial.scores = all_scores.tolist()
        trial.unconverged = [positions[place] for place in np.flatnonzero(~converged)]
        trial.failed = sorted(failures.messages)
        trial.errors = sorted(set(failures.messages.values()))
        trial.tracebacks = list(failures.tracebacks.values())
        return trial

    def refit(self, params: Setting) -> FittedModel:
        """Fit the model with `params`, and its preprocessing, to all of the scorer's rows."""
        model = self.recipe.model.with_params(params)
        return FittedModel.learn(model, self.inputs, self.Y, self.layout)

    def out_of_fold(self, setting: Setting, index: int, screened: bool = False) -> Array:
        """Return each row's held-out prediction under `setting` and the path's `index`.

        Unless the search was `screened`, its trial solved the whole path.
        """
        paths: Iterable[Array]
        _, name, positions, paths = self._best
        if name != trial_name(setting) or index not in positions:
            # As a stored trial did, since warm starts change the last digits.
            positions = [index] if screened else list(range(len(self.recipe.path)))
            solved = self._predict(setting, positions, _Failures())
            paths = (result.predictions for result in solved)
        predicted = np.full(self.Y.shape, np.nan)
        for (_, held_out), path in zip(self.splits, paths, strict=True):
            predicted[held_out] = path[positions.index(index)]
        return predicted


def _halves(positions: list[int]) -> list[list[int]]:
    middle = len(positions) // 2
    return [half for half in (positions[middle:], positions[:middle]) if half]
