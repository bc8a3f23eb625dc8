"""Searching a large table in two stages: every trial on a part of it, the best few on all."""

import math

import numpy as np

from distreg.arrays import Array, IntArray
from distreg.models.base import Setting
from distreg.search.choice import Trials
from distreg.search.path_walk import path_penalties, walk_path
from distreg.search.recipe import Recipe
from distreg.search.scorer import Scorer
from distreg.search.space import grid_values
from distreg.search.trials import Trial

_MOST_FINALISTS, _TRIALS_PER_FINALIST = 3, 6
# A finalist's best penalty has this many others scored on each side.
_MARGIN = 2
# A finer model may need this many times the penalty.
_FINER_PENALTY = 30
# Trials whose scores are this close, relatively, are mostly one model under two names.
_ALIKE = 0.003
# Once this many held-out rows are scored, a finalist goes on only if it gains this share.
_ROWS_TO_PRUNE, _WORTHWHILE = 600, 0.001


def screening_shape(recipe: Recipe, n: int, q: int) -> tuple[int, int]:
    """Return how many of a fold's n training rows and q targets the trials are first scored on."""
    return recipe.model.screening_shape(n, q) if recipe.screen else (n, q)


def finalist_count(recipe: Recipe) -> int:
    return min(math.ceil(recipe.budget / _TRIALS_PER_FINALIST), _MOST_FINALISTS)


def first_scorer(scorer: Scorer) -> Scorer:
    """Return the scorer that the sampler's trials go to: `scorer`, or one on part of its data."""
    recipe, (n, q) = scorer.recipe, _shape(scorer)
    rows, targets = screening_shape(recipe, n, q)
    if (rows, targets) == (n, q):
        return scorer
    rng = np.random.default_rng(recipe.seed)

    def some(among: IntArray, count: int) -> IntArray:
        return np.sort(rng.permutation(among)[:count])

    # Each side is drawn from its own rows, so a group stays on one side.
    splits = [(some(train, rows), some(held_out, rows)) for train, held_out in scorer.splits]
    columns = np.linspace(0, q - 1, targets).round().astype(np.intp)
    layout = scorer.layout.of_targets(columns.tolist())
    return Scorer(recipe, scorer.inputs, scorer.Y[:, columns], layout, splits, screens=True)


def score_finalists(scorer: Scorer, trials: Trials) -> Trials:
    """Score the best of the screened trials on all of the data. Without any, return nothing."""
    if not (candidates := _unlike_best(trials)):
        return []
    recipe, (n, q), final = scorer.recipe, _shape(scorer), _Final(scorer)
    share = screening_shape(recipe, n, q)[0] / n
    for setting, screened in candidates[: finalist_count(recipe)]:
        # More rows need a weaker penalty: at most in proportion.
        final.score(setting, screened, factors=(share, 1))
    while share < 1 and (leader := final.leader):
        finer = _finer(recipe, leader[0])
        if finer is None or any(finer == setting for setting, _ in final.trials):
            break
        final.score(finer, leader[1], factors=(1, _FINER_PENALTY))
    return final.trials


def _shape(scorer: Scorer) -> tuple[int, int]:
    return max(len(train) for train, _ in scorer.splits), scorer.Y.shape[1]


def _unlike_best(trials: Trials) -> Trials:
    """Return the screened trials, best first, less those that score like a better one."""
    screened = [pair for pair in trials if pair[1].screened and pair[1].finished]
    kept: list[tuple[Setting, Trial]] = []
    for setting, trial in sorted(screened, key=lambda pair: pair[1].progress[-1]):
        if not kept or trial.progress[-1] > kept[-1][1].progress[-1] * (1 + _ALIKE):
            kept.append((setting, trial))
    return kept


def _finer(recipe: Recipe, setting: Setting) -> Setting | None:
    """Return `setting` with the next lower value of the parameter that more rows can lower."""
    name = recipe.model.falls_with_rows
    if name not in setting:
        return None
    lower = [value for value in grid_values(recipe.proposed)[name] if value < setting[name]]
    return {**setting, name: max(lower)} if lower else None


class _Final:
    """The trials on all of the data. Each is given up early unless it leads."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._penalties = scorer, path_penalties(scorer.recipe)
        self.trials: list[tuple[Setting, Trial]] = []

    @property
    def leader(self) -> tuple[Setting, Trial] | None:
        finished = (pair for pair in self.trials if pair[1].finished)
        return min(finished, key=lambda pair: pair[1].progress[-1], default=None)

    def score(self, setting: Setting, guide: Trial, factors: tuple[float, float]) -> None:
        """Score `setting`, first at the penalties between these multiples of `guide`'s best."""
        if self._penalties is None:
            trial = self._scorer.score(setting, self._prune_above())
        else:
            best = self._penalties[np.nanargmin(guide.scores)]
            trial = self._walk(setting, self._penalties, (best * factors[0], best * factors[1]))
        self.trials.append((setting, trial))

    def _prune_above(self) -> list[float]:
        if not self.leader:
            return []
        rows = np.cumsum([len(held_out) for _, held_out in self._scorer.splits])
        return [
            score * (1 - _WORTHWHILE) if seen >= _ROWS_TO_PRUNE else math.inf
            for score, seen in zip(self.leader[1].progress, rows, strict=True)
        ]

    def _walk(self, setting: Setting, penalties: Array, first: tuple[float, float]) -> Trial:
        parts: list[Trial] = []

        def score(positions: list[int]) -> Array:
            if parts and parts[0].pruned:
                return np.full(len(positions), np.nan)
            parts.append(
                self._scorer.score(setting, [] if parts else self._prune_above(), positions)
            )
            return np.take(parts[-1].scores, positions)

        scores = walk_path(penalties, score, first, _MARGIN)
        by_fold = zip(*(part.progress for part in parts if part.finished), strict=True)
        return Trial(
            scores=scores.tolist(),
            progress=list(map(min, by_fold)),
            pruned=True,  # as are the penalties that the walk did not reach
            unconverged=[position for part in parts for position in part.unconverged],
            failed=[position for part in parts for position in part.failed],
            errors=[error for part in parts for error in part.errors],
            tracebacks=[text for part in parts for text in part.tracebacks],
        )
