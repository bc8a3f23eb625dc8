"""One search for each of many permutations of the targets, sharing the work on the features.

The sets of targets are called draws. Every draw meets the same settings, so that each setting's
factorisations serve them all. A test that uses this runs the real targets as one more draw.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from distreg.arrays import Array, IntArray
from distreg.errors import DistregError
from distreg.models.base import Model, PathSolver, Setting
from distreg.models.ridge_solver import RidgeSolver
from distreg.preprocessing.layout import Layout
from distreg.search.fitted import FittedModel
from distreg.search.folds import Split
from distreg.search.path_walk import path_penalties, walk_path
from distreg.search.pooling import pooled_rrmse, running_errors_of_mean, squared_errors
from distreg.search.prepared_fold import Fold
from distreg.search.recipe import Recipe
from distreg.search.samplers import batches
from distreg.search.space import Sampler

logger = logging.getLogger(__name__)

# Draws are fitted side by side until the predictions for so many rows are so many numbers.
_CACHED_ROWS, _SIDE_BY_SIDE_CELLS = 256, 2**19
# A walk down the path ends once this share of its penalties has not bettered the best.
_PATIENCE = 1 / 7
# Up to this many penalties, solving all at once is quicker than a walk.
_SHORT_PATH = 6


class _Draws(NamedTuple):
    """The inner folds of draws whose targets stand side by side, as the columns of one fit."""

    inner: list[Fold]
    observed: list[Array]  # by inner fold: the held-out targets
    mean_errors: Array  # draws × Q


_FoldErrors = Callable[[_Draws, list[Setting]], Iterable[Array]]
"""Gives each inner fold's squared errors, as settings × columns."""


def walks_path(recipe: Recipe) -> bool:
    """Return whether a draw follows the penalties only from the strongest to just past its best."""
    penalties = path_penalties(recipe) if recipe.model.costly_penalties else None
    return penalties is not None and len(np.unique(penalties)) > _SHORT_PATH


def fixed_settings(recipe: Recipe) -> list[Setting]:
    """Return a grid's settings, or a sampler's first ones and random others, up to its trials."""
    sampler: Sampler = "grid" if recipe.sampler == "grid" else "random"
    blind = replace(recipe, sampler=sampler, prune=False, parallel=recipe.budget)
    return next(batches(blind, {})).settings


def side_by_side(draws: Array, layout: Layout, size: int) -> tuple[list[Array], Layout]:
    """Return N × (size · Q) matrices, each with the targets of `size` draws, and their layout."""
    count, n, q = draws.shape
    columns = np.ascontiguousarray(draws.mT).reshape(count // size, -1, n)
    return list(columns.mT), layout.of_targets([*range(q)] * size)


def search_draws(
    recipe: Recipe, inputs: Array, draws: Array, layout: Layout, splits: list[Split], new: Array
) -> Array:
    """Choose a setting for each of draws × N × Q targets, and return its predictions for `new`."""
    (count, _, q), size = draws.shape, 1
    if recipe.model.separate_targets and not layout.incomplete_targets:
        cells = len(recipe.path) * min(len(splits[0][1]), _CACHED_ROWS) * q
        most = max(1, _SIDE_BY_SIDE_CELLS // cells)
        size = max(divisor for divisor in range(1, most + 1) if count % divisor == 0)
    wide, wide_layout = side_by_side(draws, layout, size)

    settings = fixed_settings(recipe)
    groups: Iterable[_Draws] = _inner_folds(inputs, wide, wide_layout, splits, q)
    if len(settings) > 1:  # else each group is used once, while it is still in the cache
        groups = list(groups)
    scores = np.hstack([np.vstack(list(_scores(recipe, own, groups))) for own in settings])
    if np.isnan(scores).all(axis=1).any():
        raise DistregError("every setting failed on a permutation.")
    trials, positions = np.divmod(np.nanargmin(scores, axis=1), len(recipe.path))

    predicted = np.empty((count, len(new), q))
    outer = list(Fold.learn_each(inputs, wide, wide_layout, new))
    for trial in np.unique(trials):
        model = recipe.model.with_params(settings[trial])
        solve = model.path_solver(outer[0].arrays.X, outer[0].arrays.X_new)
        for number, fold in enumerate(outer):
            if places := np.flatnonzero(trials[number * size :][:size] == trial).tolist():
                chosen = [number * size + place for place in places]
                path = [recipe.path[position] for position in positions[chosen]]
                found = fold.restored(solve(fold.arrays.Y, path)).predictions
                by_draw = found.reshape(len(path), len(new), size, q)
                predicted[chosen] = by_draw[range(len(path)), :, places]
    # A path passes over tied rankings, but a fold needs an answer.
    for draw in np.flatnonzero(np.isnan(predicted).any(axis=(1, 2))):
        model = recipe.model.with_params({**settings[trials[draw]], **recipe.path[positions[draw]]})
        predicted[draw] = FittedModel.learn(model, inputs, draws[draw], layout).predict(new)
    return predicted


def _inner_folds(
    inputs: Array, wide: list[Array], layout: Layout, splits: list[Split], q: int
) -> Iterator[_Draws]:
    by_split = [
        Fold.learn_each(inputs[train], map(partial(_rows, train), wide), layout, inputs[held_out])
        for train, held_out in splits
    ]
    for Y in wide:
        folds = [f._replace(baseline=np.asfortranarray(f.baseline)) for f in map(next, by_split)]
        observed = [_rows(held_out, Y) for _, held_out in splits]
        yield _Draws(folds, observed, running_errors_of_mean(Y, splits)[-1].reshape(-1, q))


def _rows(rows: IntArray, Y: Array) -> Array:
    """Return Y[rows] in the memory order of a solver's predictions, which halves the scoring."""
    return Y.T.take(rows, axis=1).T


def _scores(recipe: Recipe, setting: Setting, groups: Iterable[_Draws]) -> Iterator[Array]:
    """Yield each group's draws × path: the inner rrmse, or NaN where a setting was not solved."""
    model, errors = recipe.model.with_params(setting), None
    possible = [at for at, own in enumerate(recipe.path) if _is_possible(model, own)]
    path = [recipe.path[position] for position in possible]
    penalties = path_penalties(recipe) if walks_path(recipe) else None
    for group in groups:
        scores = np.full((len(group.mean_errors), len(recipe.path)), np.nan)
        if possible:
            errors = errors or _fold_errors(model, group)
            score = partial(_group_scores, errors, group, path)
            if penalties is None:
                scores[:, possible] = score(range(len(path))).T
            else:
                scores[:, possible] = _walk_down(penalties[possible], score)
        yield scores


def _fold_errors(model: Model, first: _Draws) -> _FoldErrors:
    """Return what scores any draws on the folds of the `first`."""
    if not model.shares_factorisation(len(first.inner[0].arrays.X)):
        return partial(_errors_of_searched, model)
    solvers = [model.path_solver(fold.arrays.X, fold.arrays.X_new) for fold in first.inner]
    return lambda group, settings: map(
        partial(_errors_of_solved, settings), solvers, group.inner, group.observed
    )


def _errors_of_searched(model: Model, group: _Draws, settings: list[Setting]) -> Iterator[Array]:
    results = model.predict_folds([fold.arrays for fold in group.inner], settings)
    for result, fold, observed in zip(results, group.inner, group.observed, strict=True):
        yield squared_errors(observed, fold.restored(result).predictions)


def _errors_of_solved(
    settings: list[Setting], solve: PathSolver, fold: Fold, observed: Array
) -> Array:
    layout, Y = fold.preprocessor.layout, fold.arrays.Y
    if isinstance(solve, RidgeSolver) and not (layout.bounds or np.isnan(observed).any()):
        scale = fold.preprocessor.target_scaling.scale
        return solve.squared_errors(Y, settings, (observed - fold.baseline) / scale) * scale**2
    return squared_errors(observed, fold.restored(solve(Y, settings)).predictions)


def _walk_down(penalties: Array, score: Callable[[Sequence[int]], Array]) -> Array:
    """Score one draw from the strongest penalty on. Without signal its best lies near there."""
    levels = np.unique(penalties)[::-1]
    margin = max(2, round(_PATIENCE * len(levels)))
    first = (levels[: margin // 2 + 1][-1], levels[0])
    return walk_path(penalties, lambda positions: score(positions)[:, 0], first, margin)


def _group_scores(
    fold_errors: _FoldErrors, group: _Draws, path: list[Setting], positions: Sequence[int]
) -> Array:
    """Return positions × draws of pooled inner rrmse. If solving fails, log it and give NaN."""
    settings = [path[position] for position in positions]
    errors = np.zeros((len(settings), group.mean_errors.size))
    try:
        errors += sum(fold_errors(group, settings))
    except (np.linalg.LinAlgError, DistregError):
        logger.exception("Some settings failed on a permutation, and were passed over.")
        errors[:] = np.nan
    by_draw = errors.reshape(len(settings), *group.mean_errors.shape).swapaxes(0, 1)
    return np.column_stack(list(map(pooled_rrmse, by_draw, group.mean_errors)))


def _is_possible(model: Model, setting: Setting) -> bool:
    try:
        model.check_combination(setting)
    except DistregError:
        return False
    return True
