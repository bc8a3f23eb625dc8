"""Scoring a path of penalties only around its best one."""

from collections.abc import Callable

import numpy as np

from distreg.arrays import Array
from distreg.search.recipe import Recipe

# Scores this close to the best, relatively, lie on its plateau.
_PLATEAU = 1e-4


def path_penalties(recipe: Recipe) -> Array | None:
    """Return the main penalty of each setting on the path, or None if it does not vary there."""
    absolute_or_relative = next(iter(recipe.model.strength_params.items()), ())
    for name in absolute_or_relative:
        values = [setting.get(name) for setting in recipe.path]
        if None not in values:
            return np.array(values, dtype=float)
    return None


def walk_path(
    penalties: Array, score: Callable[[list[int]], Array], first: tuple[float, float], margin: int
) -> Array:
    """Return the scores of the settings visited, and NaN for the others.

    `score` takes positions on the path. The walk begins with the penalties from `first[0]` to
    `first[1]` and `margin` more on each side, and goes on until the best has such a margin.
    """
    levels, level = np.unique(penalties, return_inverse=True)
    scores, visited = np.full(len(penalties), np.nan), np.zeros(len(penalties), dtype=bool)
    low, high = np.searchsorted(levels, first).clip(max=len(levels) - 1)
    wanted = (level >= low - margin) & (level <= high + margin)
    while positions := np.flatnonzero(wanted & ~visited).tolist():
        scores[positions], visited[positions] = score(positions), True
        if np.isnan(scores).all():
            wanted[:] = True
            continue
        # A plateau must be crossed: under many strong penalties a model is simply zero.
        best = level[scores <= np.nanmin(scores) * (1 + _PLATEAU)]
        distance = np.maximum(best.min() - level, level - best.max())
        if not visited[distance <= margin].all():
            wanted = distance <= 2 * margin  # a long stride, as each call has its fixed cost
    return scores
