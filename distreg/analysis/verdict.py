"""The answer of a study in plain words, for the terminal and the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

from distreg.analysis.evidence import evidence_of
from distreg.analysis.results import ModelResults, Results
from distreg.analysis.sharing import FEWEST_PEOPLE, shareable
from distreg.analysis.subsets import COVERAGE_LEVEL
from distreg.analysis.summary import baselines_of, constant_targets
from distreg.analysis.tables import Tables
from distreg.analysis.validation import accuracy_text, site_sentences, validation_sentences
from distreg.analysis.wording import in_words, listed, p_text
from distreg.study import BASELINES


@dataclass(frozen=True)
class _Tests:
    """The adjusted p of each (model, other) pair of one target set, and the significance level."""

    p: dict[tuple[str, str], float]
    level: float

    def beats(self, model: str, other: str) -> bool:
        return self.p[model, other] <= self.level

    def claims(self, model: str, others: Sequence[str]) -> str:
        """What the model does and does not beat, as the predicate of a sentence."""
        passed: list[str] = []
        failed: list[str] = []
        for other in others:
            side = passed if self.beats(model, other) else failed
            side.append(f"{in_words(other)} (adjusted {p_text(self.p[model, other])})")
        parts = []
        if passed:
            parts.append(f"beats {listed(passed)}")
        if failed:
            parts.append(f"is not shown to beat {listed(failed, 'or')}")
        return ", but ".join(parts)


def _no_winner(models: list[str], baselines: list[str], tests: _Tests) -> str:
    unbeaten = [name for name in baselines if not any(tests.beats(m, name) for m in models)]
    if not unbeaten:
        return f"No model is shown to beat both {listed([in_words(name) for name in baselines])}."
    finding = f"No model is shown to beat {listed([in_words(name) for name in unbeaten], 'or')}"
    if unbeaten == ["confounds"]:
        return f"{finding}, so the features are not shown to add to the confounds."
    return f"{finding}."


def _standing(best: Any, leader: Any, alone: bool) -> str:
    """The best model's error. `leader` is the first of all, which may be a baseline."""
    error = f"rrmse {best.rrmse:.3f}, 95% CI {best.rrmse_low:.3f} to {best.rrmse_high:.3f}"
    if best.model == leader.model:
        return f"{best.model} has the lowest error ({error})."
    whose = best.model if alone else f"the best model, {best.model},"
    return (
        f"The error of {whose} is no lower than that of {in_words(leader.model)}"
        f" ({error}, against {leader.rrmse:.3f})."
    )


def _permutation_sentences(row: Any, wins: bool, level: float) -> str:
    result = f"A permutation test of {row.model} gives {p_text(row.p)}"
    if (row.p <= level) == wins:
        return f"{result}."
    if not wins:
        return (
            f"{result}. It asks only whether the model does better than on shuffled data, and is"
            " not adjusted for the number of models. That can hold for a relation too weak to be"
            " shown to beat a baseline."
        )
    if 1 / (row.permutations + 1) > level:
        return f"{result}. With {row.permutations} permutations it cannot reach {level:g}."
    return (
        f"{result}. Shuffled data gave an error as low too often for it to agree, so treat the"
        " finding as unconfirmed."
    )


def _set_sentences(
    results: Results, ranked: list[ModelResults], pairs: list[Any], level: float
) -> Iterator[str]:
    """Say what each feature set adds to those within it, and how the best set meets the rest.

    The sentences are about the best model that has several sets.
    """
    between = {(row.model, row.baseline): row for row in pairs if row.family == "sets"}
    compared = [model for model in ranked if any(model.model in pair for pair in between)]
    own = [model for model in compared if model.base_name == compared[0].base_name]
    features = {m.model: set(results.roster.feature_sets[str(m.feature_set)]) for m in own}
    for model, other in permutations(own, 2):
        adds = features[model.model] > features[other.model]
        if not adds and (model is not own[0] or features[model.model] < features[other.model]):
            continue
        row = between[model.model, other.model]
        if row.p_adjusted <= level:
            verb = "adds to" if adds else "beats"
        else:
            verb = "is not shown to add to" if adds else "is not shown to beat"
        yield (
            f"With {model.base_name}, the set {model.feature_set} {verb} {other.feature_set}"
            f" (R² {row.r2_difference:+.3f}, 95% CI {row.r2_difference_low:+.3f} to"
            f" {row.r2_difference_high:+.3f}; adjusted {p_text(row.p_adjusted)})."
        )


def _cohort_sentences(
    results: Results, tables: Tables, cohort: str, ranked: list[ModelResults]
) -> Iterator[str]:
    """How the best model that could be scored on an outside cohort does there."""
    table = tables.validation
    table = table[(table["cohort"] == cohort) & (table["target_set"] == ranked[0].target_set)]
    # The verdict is shared, so it gives no number for very few people.
    enough = table[table["people"] >= FEWEST_PEOPLE]
    model = next((model for model in ranked if model.model in set(enough["model"])), None)
    if model is None:
        if len(table) > len(enough):
            yield f"The outside cohort {cohort} has too few people with scores to judge a model."
        else:
            yield f"No model has scores in the outside cohort {cohort}."
        return
    rows = enough[enough["model"] == model.model]
    yield f"In the outside cohort {cohort}, {model.model} predicts {accuracy_text(rows)}."
    unused = set(results.roster.feature_names).difference(model.feature_names)
    shifts = results.roster.cohorts[cohort].shifts
    if model.feature_set is not None:
        shifts = {name: shift for name, shift in shifts.items() if name not in unused}
    yield from validation_sentences(rows, shifts, COVERAGE_LEVEL)


def _findings(results: Results, tables: Tables, target_set: str) -> Iterator[str]:
    def rows(table: str) -> list[Any]:
        return [row for row in tables[table].itertuples() if row.target_set == target_set]

    ranked, baselines = rows("summary"), baselines_of(results.roster)
    contenders = [row for row in ranked if row.model not in BASELINES]
    if not contenders:
        yield "There are no results for any model other than a baseline."
        return
    best, *rivals = models = [row.model for row in contenders]
    standing = _standing(contenders[0], ranked[0], alone=not rivals)
    if not {row.model for row in ranked}.issuperset(baselines):
        yield f"{standing} A baseline has not finished, so nothing can be concluded yet."
        return

    level, pairs = results.study.report.significance, rows("comparison")
    tests = _Tests({(row.model, row.baseline): row.p_adjusted for row in pairs}, level)
    winners = [row.model for row in contenders if row.beats_baselines]
    if not winners:
        yield _no_winner(models, baselines, tests)
    yield standing
    yield f"{best} {tests.claims(best, baselines)}."
    if best not in winners:
        yield from (f"{model} {tests.claims(model, baselines)}." for model in winners)
    compared = [row.baseline for row in pairs if row.model == best and row.family == "models"]
    if winners and compared:
        yield f"Among the models, {best} {tests.claims(best, sorted(compared, key=models.index))}."
    finished = {model.model: model for model in results.models if model.target_set == target_set}
    yield from _set_sentences(results, [finished[name] for name in models], pairs, level)
    permuted = {row.model: row for row in rows("permutations")}
    for place, row in enumerate(permuted[name] for name in models if name in permuted):
        wins = row.model in winners
        if place == 0 or (row.p <= level) != wins:
            yield _permutation_sentences(row, wins, level)
    if (sites := evidence_of(results, target_set).few_sites) is not None:
        yield (
            f"These {sites.max() + 1} sites cannot show how much sites vary, so tests and intervals"
            " count people and hold for these sites only. To beat another, a model must also do"
            " better within the sites."
        )
    if best in winners:
        by_site = tables.sites
        own = by_site[(by_site["target_set"] == target_set) & (by_site["model"] == best)]
        yield from site_sentences(best, shareable("sites", own))
    for cohort in results.roster.cohorts:
        yield from _cohort_sentences(results, tables, cohort, [finished[name] for name in models])


def _verdict(results: Results, tables: Tables, target_set: str) -> str:
    sentences: list[str] = []
    constant = constant_targets(results.roster, target_set)
    if len(constant) < len(results.roster.target_sets[target_set].targets):
        sentences += _findings(results, tables, target_set)
    if unfinished := [name for own, name in results.unfinished if own == target_set]:
        sentences.append(f"Some of the work on {listed(unfinished)} failed or has not finished.")
    if len(constant) == 1:
        sentences.append(f"{constant[0]} is constant, so it has no score.")
    elif constant:
        sentences.append(f"{listed(constant)} are constant, so they have no score.")
    return " ".join(sentences)


def verdicts(results: Results, tables: Tables) -> dict[str, str]:
    """Per target set: whether anything beats the baselines, and whether one model stands out.

    The texts hold users' names as they are, so escape them for any markup.
    """
    return {name: _verdict(results, tables, name) for name in results.roster.target_sets}
