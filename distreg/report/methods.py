"""What was run, in words and tables: the methods, the searches and what to be careful of."""

from collections.abc import Iterator
from typing import Any

from distreg.analysis.results import Results
from distreg.analysis.tables import Tables
from distreg.analysis.verdict import listed
from distreg.report.blocks import MISSING, Table, counted, setting
from distreg.report.figures.landscape import searched
from distreg.report.view import SetView
from distreg.study import BASELINES, STACK

SMALL_FOLD = 10
_SAMPLERS = {"tpe": "TPE", "qmc": "quasi-Monte Carlo", "random": "random", "grid": "grid"}


def _data(results: Results) -> Iterator[str]:
    study, roster = results.study, results.roster
    sets = [
        f"{listed(targets.targets)} (n = {len(targets.rows):,})"
        for targets in roster.target_sets.values()
    ]
    if study.simulated:
        yield "The data are simulated."
    yield f"We predicted {'; '.join(sets)} from {counted(len(roster.feature_names), 'feature')}."
    if any(len(targets.targets) > 1 for targets in roster.target_sets.values()):
        yield "Each set of targets was modelled jointly."


def _design(results: Results) -> Iterator[str]:
    cv, data = results.study.cv, results.study.data
    outer = len(results.models[0].folds) // cv.repeats if results.models else cv.outer
    design = f"Performance was estimated by nested cross-validation with {outer} outer folds"
    if cv.leave_out:
        design += f", each holding out one level of {cv.leave_out},"
    elif cv.folds:
        design += f", given by the column {cv.folds},"
    design += f" and {cv.inner_folds(outer)} inner folds"
    yield (
        design
        + (f", repeated {cv.repeats} times" if cv.repeats > 1 else "")
        + f" (seed {cv.seed})."
    )
    yield "All models shared the same folds."
    if cv.stratify:
        yield f"Folds were stratified by {cv.stratify}."
    if data.group_column:
        yield f"Rows with the same {data.group_column} stayed together in outer and inner folds."
    steps = ["missing feature values were imputed", "constant features were dropped"]
    if data.icv:
        reference = " fitted on a reference group" * bool(data.icv.reference)
        how = "division" if data.icv.method == "divide" else f"regression{reference}"
        steps.append(f"features were adjusted for {data.icv.column} by {how}")
    if results.roster.confound_names:
        confounds = listed(results.roster.encoder.confounds)
        steps.append(f"the confounds ({confounds}) were regressed out of features and targets")
    steps.append("features and targets were standardised")
    yield f"Using only the training rows of each fold, {listed(steps)}."
    if results.roster.confound_names:
        yield "The confounds' own prediction was added back to each model's."


def _models(results: Results) -> Iterator[str]:
    described = []
    for name in dict.fromkeys(m.model for m in results.models if m.model not in BASELINES):
        spec = results.study.models.get(name)
        details = [spec.estimator or spec.model] if spec else []
        if spec and spec.sampler:
            details.append(f"{_SAMPLERS[spec.sampler]} search")
        text = ", ".join(detail for detail in details if detail and detail != name)
        described.append(f"{name} ({text})" if text else name)
    if described:
        yield (
            f"We fitted {listed(described)} with distreg {results.versions.get('distreg', '')},"
            " choosing any settings by the lowest mean rrmse on the inner folds."
        )
    if any(model.model == STACK for model in results.models):
        yield "The stack is a non-negative blend of the others' inner out-of-fold predictions."
    swept = dict.fromkeys(f"{p} of {model.model}" for model in results.models for p in model.sweeps)
    if swept:
        yield f"Each swept value ({listed(list(swept))}) had its own nested cross-validation."


def _statistics(results: Results, tables: Tables) -> Iterator[str]:
    baseline = " and a regression on the confounds alone" * bool(results.roster.confound_names)
    yield (
        "The error measure, rrmse, is the RMSE on an outer test fold divided by that of predicting"
        " the training mean, averaged over targets."
    )
    yield (
        f"Models were compared with each other and with the training mean{baseline} by one-sided"
        " t-tests paired over outer folds. Tests and 95% confidence intervals use Nadeau and"
        " Bengio's correction for overlapping training sets, and p values were adjusted by Holm's"
        f" method within each target set (level {results.study.report.significance:g})."
    )
    if len(tables.permutations):
        counts = listed(
            [f"{count:,}" for count in sorted(set(tables.permutations["permutations"]))], "or"
        )
        yield f"Permutation tests reran the whole nested search {counts} times."
    bases = set(tables.markers["basis"].unique())
    if "weights" in bases:
        yield "Features of linear models and selectors were ranked by their mean rank over folds."
    if "importance" in bases:
        yield "Models without weights ranked features by permutation importance on held-out rows."
    if results.study.stability and tables.markers["stability"].notna().any():
        yield f"Stability selection used {results.study.stability.count:,} half-samples."


def methods(results: Results, tables: Tables) -> str:
    parts = _data(results), _design(results), _models(results), _statistics(results, tables)
    return " ".join(sentence for part in parts for sentence in part)


def _span(values: list[Any]) -> str:
    if all(type(value) in (int, float) for value in values):
        return f"{setting(min(values))} to {setting(max(values))}"
    return listed(list(dict.fromkeys(map(setting, values))), "or")


def search_tables(view: SetView) -> Iterator[Table]:
    rows = []
    for model in view.contenders:
        fit = model.final or model.folds[0]
        for place, name in enumerate(searched(fit)):
            chosen = [fold.params.get(name) for fold in model.folds]
            rows.append(
                [
                    "" if place else model.model,
                    name,
                    _span(fit.history.params[name]),
                    setting(chosen[0]) if all(v == chosen[0] for v in chosen) else _span(chosen),
                    setting(model.final.params.get(name)) if model.final else MISSING,
                    f"{sum(name in fold.edges for fold in model.folds)} of {len(chosen)}",
                    "" if place else f"{len(fit.history.score):,}",
                ]
            )
    if rows:
        header = ["Model", "Parameter", "Tried", "Chosen in folds", "Final", "On edge", "Settings"]
        note = (
            "Final is the choice on all rows. On edge counts the outer folds whose choice lay at an"
            " end of the range. Settings is how many one search tried."
        )
        yield Table(view.file("search"), "Searched and chosen", note, header, rows, text_columns=2)


def cautions(view: SetView) -> Iterator[str]:
    """What could make a score in this target set mislead."""
    for model in view.contenders:
        fits, of = model.folds, f"of {len(model.folds)} outer folds"
        if stopped := sum(not fit.converged for fit in fits):
            yield f"{model.model} stopped at its iteration limit in {stopped} {of}."
        if failed := sum("failed" in fit.history.state for fit in fits):
            yield f"Some settings of {model.model} failed in {failed} {of} and were left out."
        # Without signal the strongest penalty rightly wins, so an edge then says nothing.
        if view.summary[model.model]["beats_baselines"]:
            names = sorted({name for fit in fits for name in fit.edges})
            edges = [n for n in names if 2 * sum(n in fit.edges for fit in fits) > len(fits)]
            if edges:
                yield (
                    f"In most folds {model.model} chose {listed(edges)} at the edge of the range"
                    " searched; a wider one might do better."
                )
    smallest = min(len(fit.test_rows) for fit in next(iter(view.models.values())).folds)
    if smallest < SMALL_FOLD:
        yield (
            f"The smallest outer fold has {counted(smallest, 'row')}. Scores of so few rows are"
            " noisy and biased against every model but the mean; fewer, larger folds avoid that."
        )
