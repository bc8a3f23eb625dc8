"""Estimating a unit's time and memory from its model's footprints. Shapes are n × d × q."""

import numpy as np

from distreg.models.base import Footprint, Setting
from distreg.models.registry import NAMES
from distreg.plan.entries import Entry
from distreg.plan.units import Kind
from distreg.search.importance import MAX_ROWS, ROWS_PER_FEATURE
from distreg.search.permuted import walks_path
from distreg.search.recipe import Recipe
from distreg.search.screening import finalist_count, screening_shape

Shape = tuple[int, int, int]

# Permutations in one unit: enough to pay for its factorisations, or else for its preprocessing.
_FACTORISED_DRAWS, _OTHER_DRAWS = 250, 25
_WORKER_BYTES = 300e6
_TARGET_CELLS = 3_000_000  # of all of a unit's permutations
_PROPOSAL_SECONDS = 0.005
_FOLDS_AFTER_PRUNING = 0.75  # the share that a sampler's trials get through


def draws_per_unit(recipe: Recipe, folds: int, n: int, q: int) -> int:
    """Return how many permutations share a unit, or 0 if each runs the usual search."""
    inner_rows = n - n // folds
    rows, targets = screening_shape(recipe, inner_rows, q)
    factorised = recipe.model.shares_factorisation(n)
    if type(recipe.model) not in NAMES or targets < q or (rows < inner_rows and not factorised):
        return 0
    most = min(_FACTORISED_DRAWS if factorised else _OTHER_DRAWS, _TARGET_CELLS // (n * q))
    if most < 5:
        return max(most, 2)
    return most - most % 5  # a round number divides into equal groups


def unit_footprint(
    entry: Entry,
    shape: Shape,
    folds: tuple[int, int],
    kind: Kind,
    fraction: float,
    draws: int,
    importance: bool,
) -> Footprint:
    """Estimate a unit of a study with this many outer and inner `folds`."""
    (n, d, q), (outer, inner), recipe = shape, folds, entry.recipe
    shares = {Kind.FINAL: 1.0, Kind.VALIDATION: 1.0, Kind.STABILITY: 0.5}
    shape = (max(inner, round(n * shares.get(kind, 1 - 1 / outer) * fraction)), d, q)
    if draws:
        seconds, memory = _permutations(recipe, inner, shape, draws)
    else:
        seconds, memory = _search(recipe, inner, shape)
    if kind == Kind.VALIDATION:  # it takes the final search's trials
        seconds /= 1 + recipe.budget
    if importance:
        seconds += _importance_seconds(recipe, shape, n // outer)
    given = entry.spec.memory_gb
    return Footprint(seconds, given * 2**30 if given else memory + _WORKER_BYTES)


def _search(recipe: Recipe, folds: int, shape: Shape) -> Footprint:
    """Estimate one search and its refit."""
    n, d, q = shape
    inner_rows, path = n - n // folds, recipe.path
    rows, targets = screening_shape(recipe, inner_rows, q)
    trial = _one_call(recipe, (rows, d, targets), path)
    each = folds * trial.seconds + 2e-9 * len(path) * rows * targets
    if recipe.prune:
        each *= _FOLDS_AFTER_PRUNING
    if recipe.sampler != "grid":
        each += _PROPOSAL_SECONDS
    seconds = recipe.budget * each
    if (rows, targets) != (inner_rows, q):
        middle = path[len(path) // 2 :][: len(path) // 4 + 1]
        trial = _one_call(recipe, (inner_rows, d, q), middle)
        seconds += (folds + 2 * finalist_count(recipe)) * trial.seconds  # most are pruned
    refit = _one_call(recipe, shape, [path[len(path) // 2]])
    seconds += refit.seconds + 0.003 + 1e-8 * n * d * folds
    # The prepared inner folds with their working copies, and one fold's predictions.
    memory = 8 * n * (d * (folds + 4) + 4 * q * len(path) / folds)
    return Footprint(seconds, memory + max(trial.memory_bytes, refit.memory_bytes))


def _permutations(recipe: Recipe, folds: int, shape: Shape, draws: int) -> Footprint:
    """Estimate the searches of `draws` permutations that share one unit."""
    n, d, q = shape
    inner_rows, path = n - n // folds, recipe.path
    calls = recipe.budget * folds + 1
    memory = _search(recipe, folds, shape).memory_bytes + 8 * draws * n * q * (folds + 8)
    stretch = path[-(len(path) // 4 + 1) :] if walks_path(recipe) else path
    each = _one_call(recipe, (inner_rows, d, q), stretch).seconds
    if not recipe.model.shares_factorisation(n):
        return Footprint(draws * calls * each, memory)
    fixed = _one_call(recipe, (inner_rows, d, 1), path[-1:]).seconds
    rank = min(n, d) if recipe.model.offers.weights else n
    if recipe.model.separate_targets:
        each = 3e-5 + len(path) * q * (n / folds) * (3e-9 + 3e-11 * rank)
    else:
        each = max(each - fixed, each / 10)
    seconds = calls * (draws * each + fixed + 2e-10 * rank**3) + 3e-4 * draws
    return Footprint(seconds, memory + 8 * n * rank * (folds + 4))


def _importance_seconds(recipe: Recipe, shape: Shape, held_out: int) -> float:
    """Estimate permutation importance, which predicts the held-out rows once for each feature."""
    rows = min(max(held_out, ROWS_PER_FEATURE), MAX_ROWS) * shape[1]
    return rows * (3e-9 * shape[1] + recipe.model.prediction_seconds(*shape))


def _one_call(recipe: Recipe, shape: Shape, path: list[Setting]) -> Footprint:
    """Return the mean time and the most memory of solving `path` for typical proposed settings."""
    settings = [*recipe.start, *recipe.corners]
    costs = [recipe.model.with_params(setting).footprint(*shape, path) for setting in settings]
    seconds, memory = np.transpose(costs)
    return Footprint(float(seconds.mean()), float(memory.max()))
