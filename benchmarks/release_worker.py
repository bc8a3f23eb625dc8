"""One measurement for `benchmarks.release`, in whichever distreg comes first on the path."""

import json
import re
import sys
import tempfile
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np

import distreg
from benchmarks.cases import simulate
from benchmarks.commands import write_study

NEW_ROWS = 4000


def curved(n, d, q, seed):
    """Features near a space of six factors, and targets that are far from linear in those."""
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((n, 6))
    X = hidden @ rng.standard_normal((6, d)) + rng.standard_normal((n, d))
    waves = np.sin(hidden @ rng.standard_normal((6, 12)) / 1.5) @ rng.standard_normal((12, q))
    return X, waves / waves.std(axis=0) + 0.5 * rng.standard_normal((n, q))


def data(kind, n, d, q, seed=0):
    X, Y = {"usual": simulate, "curved": curved}[kind](n + NEW_ROWS, d, q, seed)
    return X[:n], Y[:n], X[n:], Y[n:]


def search(model, kind, n, d, q, seed):
    """Seconds of a default search, its rrmse on new rows, and the peak memory in GB."""
    X, Y, X_new, Y_new = data(kind, n, d, q, seed)
    start = time.perf_counter()
    fitted = distreg.Search(model).fit(X, Y)
    took = time.perf_counter() - start
    errors = (np.square(Y_new - guess).sum(axis=0) for guess in (fitted.predict(X_new), Y.mean(0)))
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return took, np.sqrt(np.divide(*errors)).mean(), int(kilobytes) / 2**20


def permutations(model, count):
    """Seconds that one permutation adds to a study on one core, and the error that it tests."""
    released = distreg.__version__ == "0.1.0"
    run_inline = import_module("tests.runner.inline" if released else "tests.inline").run_inline
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for more in ({}, {"permutations": count}):  # the second run has only those left to do
            file = write_study(folder, "adni", [model], importance=False, **more)
            start = time.perf_counter()
            _, tables = run_inline(file, folder / "out")
            took = time.perf_counter() - start
        start = time.perf_counter()
        run_inline(write_study(folder, "adni", [model], importance=False), folder / "out")
        took -= time.perf_counter() - start
    return took / count, float(tables.permutations["rrmse"].iloc[0])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, arguments = json.loads(sys.argv[1])
    print(json.dumps({"search": search, "permutations": permutations}[name](*arguments)))
