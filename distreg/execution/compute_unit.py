"""Computing one unit. This is what runs on a worker."""

import time
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from distreg.arrays import Array, IntArray
from distreg.errors import DistregError
from distreg.final.state import to_state
from distreg.models.base import Setting
from distreg.plan.units import Kind, Unit
from distreg.plan.workload import Workload
from distreg.preprocessing.columns import column_means
from distreg.search.choice import Choice, choose
from distreg.search.fitted import FittedModel
from distreg.search.folds import Split
from distreg.search.importance import feature_weights, shuffled_error_rises
from distreg.search.permuted import search_draws
from distreg.search.pooling import squared_errors
from distreg.search.prepared_fold import Fold
from distreg.search.samplers import run_trials
from distreg.search.scorer import Scorer
from distreg.search.screening import first_scorer, score_finalists
from distreg.search.trials import Trial, trial_name
from distreg.store.schema import Record, StoredFit


class Part(NamedTuple):
    """Some trials of a search: their settings by name, and the score that prunes at each fold."""

    settings: dict[str, Setting]
    prune_above: list[float]


class Task(NamedTuple):
    """What a worker is sent: a whole unit or, with `part`, only those trials of its search."""

    unit: Unit
    known: dict[str, Trial]
    part: Part | None = None


class Scored(NamedTuple):
    """One new trial of the current task."""

    name: str
    trial: Trial


class Ended(NamedTuple):
    """The end of the current task. A part of a search has neither `record` nor `error`."""

    record: bytes | None = None
    error: str | None = None
    traceback: str = ""
    score: float | None = None  # the inner rrmse of the chosen setting


class _HeldOut(NamedTuple):
    rows: IntArray
    inputs: Array
    observed: Array


def perform(task: Task, workload: Workload, node: str) -> Iterator[Scored | Ended]:
    """Yield each new trial of `task` as it is scored, and then its record or its error."""
    try:
        yield from _perform(task, workload, node)
    except Exception as error:  # one unit's failure must leave the others running
        kind = "" if isinstance(error, DistregError) else f"{type(error).__name__}: "
        yield Ended(error=f"{kind}{error}", traceback=traceback.format_exc())


def _perform(task: Task, workload: Workload, node: str) -> Iterator[Scored | Ended]:
    start, unit = time.perf_counter(), task.unit
    train, test = workload.rows(unit)
    layout, splits = workload.layout_of(unit), workload.inner_splits(unit, train)
    if unit.draws:
        record = _shared_permutations(unit, workload, (train, test), splits)
        yield Ended(replace(record, seconds=time.perf_counter() - start, node=node).packed())
        return
    recipe, Y = workload.recipes[unit.recipe], workload.targets_of(unit)
    # The scorer is given the training rows and nothing else.
    scorer = Scorer(recipe, workload.inputs_of(unit, train), Y[train], layout, splits)
    first = first_scorer(scorer)
    if task.part is not None:
        for name, setting in task.part.settings.items():
            yield Scored(name, first.score(setting, task.part.prune_above))
        yield Ended()
        return
    trials = []
    for setting, trial in run_trials(first, task.known):
        trials.append((setting, trial))
        if trial_name(setting) not in task.known:
            yield Scored(trial_name(setting), trial)
    trials += score_finalists(scorer, trials)
    choices = [choose(recipe, trials, layout.features, value) for value in range(recipe.choices)]
    held_out = _HeldOut(test, workload.inputs_of(unit, test), Y[test])
    if unit.kind == Kind.SWEEP:
        record = Record(fits=_refit_sweep(scorer, choices, held_out))
    elif unit.kind == Kind.VALIDATION:
        fitted = scorer.refit(choices[0].params)
        record = Record(outside=_predict_outside(fitted, workload.outside_inputs(unit)))
    elif unit.kind == Kind.STABILITY:
        record = Record(selected=np.flatnonzero(scorer.refit(choices[0].params).support_).tolist())
    elif unit.kind == Kind.PERMUTATION:
        predicted = scorer.refit(choices[0].params).predict(held_out.inputs)
        record = _permuted_errors(unit, workload, Y[None], predicted[None], (train, test))
    else:
        record = _refit(unit, workload, scorer, choices[0], held_out)
        record = replace(record, train_rows=train if unit.kind == Kind.LEARNING else None)
    record = replace(record, seconds=time.perf_counter() - start, node=node)
    yield Ended(record.packed(), score=min(choice.score for choice in choices))


def _shared_permutations(unit: Unit, workload: Workload, rows: Split, inner: list[Split]) -> Record:
    numbers = range(unit.draw, unit.draw + unit.draws)
    draws = np.array([workload.targets_of(unit._replace(draw=number)) for number in numbers])
    training, new = (workload.inputs_of(unit, part) for part in rows)
    recipe, layout = workload.recipes[unit.recipe], workload.layout_of(unit)
    predicted = search_draws(recipe, training, draws[:, rows[0]], layout, inner, new)
    return _permuted_errors(unit, workload, draws, predicted, rows)


def _permuted_errors(
    unit: Unit, workload: Workload, draws: Array, predicted: Array, rows: Split
) -> Record:
    baselines = workload.baseline_predictions(unit.target_set, draws, rows)
    both = np.stack([_finite(predicted), baselines], axis=1)
    return Record(permuted_errors=np.array(list(map(squared_errors, draws[:, rows[1]], both))))


def _refit(
    unit: Unit, workload: Workload, scorer: Scorer, choice: Choice, held_out: _HeldOut
) -> Record:
    """Refit the chosen setting on an outer fold, part of one, or all rows."""
    fitted, (_, new, observed) = scorer.refit(choice.params), held_out
    predicted = _finite(fitted.predict(new)) if len(new) else observed
    found: dict[str, Any] = {"dropped": fitted.preprocessor.dropped}
    if unit.kind != Kind.LEARNING:
        found |= feature_weights(fitted, scorer.inputs)
    if unit.kind == Kind.FOLD and workload.wants_importance[unit.recipe]:
        found["error_rises"] = shuffled_error_rises(
            fitted, scorer.inputs, new, observed, workload.seed
        )
    found |= {"predicted": predicted, "converged": fitted.model.converged_}
    return Record(
        fits=[_stored_fit(scorer, choice, held_out, found)],
        out_of_fold=scorer.out_of_fold(choice.proposed, choice.path_index, choice.history.screened),
        state=to_state(fitted) if unit.kind == Kind.FINAL else None,
    )


def _predict_outside(fitted: FittedModel, inputs: Array) -> Array:
    """Predict an outside cohort; NaN for a row that lacks a confound or all of the features."""
    layout, missing = fitted.preprocessor.layout, np.isnan(inputs)
    rows = ~missing[:, layout.confound_columns].any(axis=1)
    if layout.features:
        rows &= ~missing[:, : layout.features].all(axis=1)
    predicted = np.full((len(inputs), len(fitted.preprocessor.target_scaling.mean)), np.nan)
    if rows.any():
        predicted[rows] = _finite(fitted.predict(inputs[rows]))
    return predicted


def _stored_fit(
    scorer: Scorer, choice: Choice, held_out: _HeldOut, refit: dict[str, Any]
) -> StoredFit:
    return StoredFit(
        n_train=len(scorer.Y),
        train_mean=column_means(scorer.Y),
        test_rows=held_out.rows,
        params=choice.params,
        edges=choice.edges,
        inner_score=choice.score,
        history=choice.history,
        **refit,
    )


def _finite(predicted: Array) -> Array:
    if not np.isfinite(predicted).all():
        raise DistregError("the chosen setting predicts NaN or infinity when refitted.")
    return predicted


def _refit_sweep(scorer: Scorer, choices: list[Choice], held_out: _HeldOut) -> list[StoredFit]:
    """Refit each swept value. Those that chose the same proposed setting are solved as one path."""
    recipe, fits = scorer.recipe, {}
    fold = Fold.learn(scorer.inputs, scorer.Y, scorer.layout, held_out.inputs)
    for name in {trial_name(choice.proposed) for choice in choices}:
        places = [i for i, choice in enumerate(choices) if trial_name(choice.proposed) == name]
        model = recipe.model.with_params(choices[places[0]].proposed)
        path = [recipe.path[choices[place].path_index] for place in places]
        for place, predicted, converged in zip(
            places, *fold.predict_path(model, path), strict=True
        ):
            # A path passes over tied rankings, but a fold needs an answer.
            if np.isnan(predicted).any():
                predicted = scorer.refit(choices[place].params).predict(held_out.inputs)
            refit = {
                "predicted": _finite(predicted),
                "converged": converged,
                "dropped": fold.preprocessor.dropped,
            }
            fits[place] = _stored_fit(scorer, choices[place], held_out, refit)
    return [fits[place] for place in range(len(choices))]
