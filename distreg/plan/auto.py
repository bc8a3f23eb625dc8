"""`models: auto`: a short list of unlike models that suits the shape of the table."""

from typing import Any

from distreg.data.cohort import Roster
from distreg.errors import DistregError
from distreg.study import ALWAYS_IN_AUTO, AUTO, STACK, Study, StudyModel

# Beyond this many rows OKL's outer folds would use landmarks, while kernel ridge stays exact.
_OKL_ROWS = 1500
# Each feature has a length scale to learn, and adds to the cost of each step.
_PROCESS_FEATURES = 500
# Trees would take nearly all of the time on a larger table. Boosting fits each target alone.
_FOREST_CELLS, _BOOSTING_TARGETS, _BOOSTING_FEATURES = 200_000, 4, 500
# A few unlike settings of the trees, as their whole spaces would take most of the time.
_FOREST = {"space": {"min_samples_leaf": [1, 5], "max_features": [0.33, 1.0]}}
_BOOSTING = {
    "params": {"min_samples_leaf": 10},
    "space": {"max_depth": [2, 5], "max_iter": [10, 20, 30, 50, 70, 100, 150, 200]},
}


def auto_models(n: int, d: int, q: int) -> dict[str, dict[str, Any]]:
    """Return the models for n rows, d features and q targets, as a study file would list them."""
    kernel = "okl" if q > 1 and n <= _OKL_ROWS else "kernel_ridge"
    models: dict[str, dict[str, Any]] = {name: {} for name in (*ALWAYS_IN_AUTO, kernel)}
    if d <= _PROCESS_FEATURES:
        models["gaussian_process"] = {}
    if n * d <= _FOREST_CELLS:
        models["extra_trees"] = _FOREST
    if q <= _BOOSTING_TARGETS and d <= _BOOSTING_FEATURES:
        models["gradient_boosting"] = _BOOSTING
    return models


def with_auto_models(study: Study, roster: Roster) -> Study:
    """Return the study with `auto` replaced by its models and the stack.

    A model that the study lists itself keeps its own settings.
    """
    shared = study.models[AUTO].model_dump(exclude_defaults=True)
    if other := sorted(shared.keys() - {"features", "resources", "timeout"}):
        raise DistregError(
            f"models.auto: it takes features, resources and timeout, not {other[0]}. "
            "To change one of its models, list that model beside it."
        )
    n, q = map(max, zip(*(own.values.shape for own in roster.target_sets.values()), strict=True))
    chosen = auto_models(n, len(roster.feature_names), q)
    models = {name: StudyModel.model_validate(spec | shared) for name, spec in chosen.items()}
    models |= {name: spec for name, spec in study.models.items() if name != AUTO}
    models.setdefault(STACK, StudyModel())
    resolved = study.model_copy(update={"models": models})
    try:
        resolved.check_named_models()
    except ValueError as error:
        raise DistregError(f"{error} Here auto stands for {', '.join(chosen)}.") from None
    return resolved
