"""Timing whole commands on simulated studies."""

import subprocess
import sys
import time

import pandas as pd
import yaml

from benchmarks.cases import raw, simulate

DISTREG = [sys.executable, "-m", "distreg"]
SIZES = ("adni", "tall")
QUICK_MODELS = ["ridge", "group_lasso", "jwmr", "stack"]


def write_study(folder, source, models, **more):
    """A study file on a named input, or on simulated data of a shape."""
    X, Y = raw(source) if isinstance(source, str) else simulate(*source)
    names = [f"x{j}" for j in range(X.shape[1])], [f"y{q}" for q in range(Y.shape[1])]
    folder.mkdir(parents=True, exist_ok=True)
    table = pd.concat(
        [pd.DataFrame(X, columns=names[0]), pd.DataFrame(Y, columns=names[1])], axis=1
    )
    table.insert(0, "id", [f"s{row:06}" for row in range(len(X))])
    table.to_csv(folder / "table.csv", index=False)
    data = {"tables": ["table.csv"], "id": "id", "features": "x*", "targets": names[1]}
    (folder / "study.yml").write_text(yaml.safe_dump({"data": data, "models": models} | more))
    return folder / "study.yml"


def seconds(*command, **options):
    """The wall time of a command, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, done.stdout


def row(*cells):
    print(
        "|",
        " | ".join(f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*names):
    row(*names)
    row(*["---"] * len(names))
