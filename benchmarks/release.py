"""Permutations, large cohorts and many targets, beside 0.1.0 and scikit-learn."""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.cases import five_folds, raw
from benchmarks.commands import DISTREG, header, row, seconds, write_study
from benchmarks.release_worker import data
from benchmarks.study_peers import estimator, folds, minus_rrmse
from distreg import MMR, KernelRidge
from distreg.search.recipe import make_recipe
from distreg.search.space import ModelSpec

HERE = Path(__file__).parents[1]
# How many permutations each version runs: 0.1.0's time grows in proportion.
PERMUTATIONS = {
    "ridge": (99, 999),
    "kernel_ridge": (2, 249),
    "mmr": (1, 24),
    "group_lasso": (24, 49),
    "trace_norm": (24, 49),
    "l21": (9, 24),
    "lrr": (9, 24),
    "rlrss": (4, 24),
    "rsr": (4, 24),
    "jwmr": (9, 24),
}
SEARCHES = [
    ("kernel_ridge", "usual", 8040, 93, 7),
    ("kernel_ridge", "usual", 40_000, 200, 3),
    ("mmr", "usual", 40_000, 200, 3),
    ("kernel_ridge", "usual", 4000, 93, 7),
    ("kernel_ridge", "curved", 4000, 93, 7),
    ("mmr", "usual", 60, 8, 35),
    ("mmr", "curved", 60, 8, 40),
]
# On curved targets, which setting wins moves the error by more than the two versions differ.
SEEDS = {"usual": [0], "curved": [1, 2, 3, 4]}


def in_both(released, theirs, ours):
    """Run two lists of jobs, two at a time on one thread each, and pair their results."""

    def measure(checkout, job):
        environment = os.environ | {"PYTHONPATH": str(checkout), "OPENBLAS_NUM_THREADS": "1"}
        worker = (sys.executable, "-P", HERE / "benchmarks" / "release_worker.py", json.dumps(job))
        return json.loads(seconds(*worker, env=environment)[1])

    with ThreadPoolExecutor(2) as pool:
        before = pool.map(measure, [released] * len(theirs), theirs)
        now = pool.map(measure, [HERE] * len(ours), ours)
        return list(zip(before, now, strict=True))


def scikit_learn_permutation(model):
    """Seconds for one permutation of `GridSearchCV`, from one trial's path of each search."""
    X, Y = raw("adni")
    recipe = make_recipe(model, ModelSpec(), 0)
    alphas = np.geomspace(1e-6, 100, len(recipe.path))
    grid = {"regressor": [estimator(model, 514, 93, alpha, 2).regressor for alpha in alphas]}
    search = GridSearchCV(estimator(model, 514, 93, 1, 2), grid, scoring=minus_rrmse, cv=folds())
    start = time.perf_counter()
    permutation_test_score(search, X, Y, cv=folds(), n_permutations=1)  # and the real data
    return recipe.budget * (time.perf_counter() - start) / 2


def permutations(released):
    jobs = (
        [("permutations", (model, counts[at])) for model, counts in PERMUTATIONS.items()]
        for at in (0, 1)
    )
    header("model", "now, ms", "0.1.0", "scikit-learn", "error / 0.1.0's")
    for model, (before, now) in zip(PERMUTATIONS, in_both(released, *jobs), strict=True):
        peer = ""
        if model in ("ridge", "kernel_ridge"):
            peer = f"{scikit_learn_permutation(model) / now[0]:,.0f}x"
        row(model, 1000 * now[0], f"{before[0] / now[0]:.1f}x", peer, f"{now[1] / before[1]:.3f}")


def searches(released):
    jobs = [("search", (*job, seed)) for job in SEARCHES for seed in SEEDS[job[1]]]
    measured = iter(in_both(released, jobs, jobs))
    header("model", "input", "now, s", "0.1.0", "error / 0.1.0's", "peak, GB")
    for model, kind, *shape in SEARCHES:
        before, now = np.transpose([next(measured) for _ in SEEDS[kind]], (1, 2, 0))
        name, errors = f"{' × '.join(f'{size:,}' for size in shape)}, {kind}", now[1] / before[1]
        spread = f" ({errors.min():.3f} to {errors.max():.3f})" if len(errors) > 1 else ""
        speed = f"{before[0].sum() / now[0].sum():.1f}x"
        row(model, name, now[0].mean(), speed, f"{errors.mean():.3f}{spread}", now[2].max())


def nystroem(_):
    """One inner fold of one trial's path. The peer transforms once, and solves all in one call."""
    X, Y, *_ = data("usual", 40_000, 200, 3)
    train, test = five_folds(X)[0]
    header("one trial and fold, 40,000 × 200", "ours, s", "Nyström pipeline, s", "ratio")
    for name, model, landmarks in [("kernel_ridge", KernelRidge(), 2000), ("mmr", MMR(), 1200)]:
        path, start = make_recipe(name, ModelSpec(), 0).path, time.perf_counter()
        scaler = StandardScaler().fit(X[train])
        model.predict_path(scaler.transform(X[train]), Y[train], scaler.transform(X[test]), path)
        ours, start = time.perf_counter() - start, time.perf_counter()
        alphas = np.repeat([len(train) * setting["strength"] for setting in path], Y.shape[1])
        features = Nystroem(gamma=1 / (2 * X.shape[1]), n_components=landmarks, random_state=0)
        peer = make_pipeline(StandardScaler(), features, Ridge(alphas, solver="cholesky"))
        peer.fit(X[train], np.tile(Y[train], len(path))).predict(X[test])
        theirs = time.perf_counter() - start
        row(name, ours, theirs, f"{theirs / ours:.1f}x")


def studies(released):
    usual = ["ridge", "kernel_ridge", "mmr", "jwmr", "stack"]
    header("distreg run", "now, s", "0.1.0, s", "ratio")
    for name, (models, more) in {
        ", ".join(usual): (usual, {}),
        "ridge with 999 permutations": (["ridge"], {"permutations": 999}),
    }.items():
        with tempfile.TemporaryDirectory() as scratch:
            file = write_study(Path(scratch), "adni", models, **more)
            now, before = (
                seconds(
                    *(*DISTREG, "run", file, "--out", Path(scratch) / out),
                    cwd=scratch,
                    env=os.environ | {"PYTHONPATH": str(checkout)},
                )[0]
                for out, checkout in (("now", HERE), ("before", released))
            )
        row(name, now, before, f"{now / before:.2f}")


def main():
    parts = {part.__name__: part for part in (permutations, searches, nystroem, studies)}
    parser = argparse.ArgumentParser("python -m benchmarks.release", description=__doc__)
    parser.add_argument("released", type=Path, help="a checkout of version 0.1.0")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        print(f"\n## {part}\n", flush=True)
        with threadpool_limits(1):
            parts[part](arguments.released.resolve())


if __name__ == "__main__":
    main()
