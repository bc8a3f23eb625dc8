"""Whole studies through the command line."""

import json
import os
import statistics
import sys

import pandas as pd

from benchmarks.commands import DISTREG, header, row, seconds, write_study
from benchmarks.patches import offline_ray_environment
from benchmarks.study_peers import GRIDS
from distreg.models.registry import MODELS

PEER = [sys.executable, "-m", "benchmarks.study_peers"]
PAPERS_MODELS = [name for name in MODELS if name not in ("rfm", "gaussian_process", "okl")]
EQUAL = 1.005  # GridSearchCV's penalties scale with the outer fold's size, not the inner one's


def peer_seconds(how, folder, *size):
    """The peers get the same offline Ray and MLflow, and so the same start-up."""
    offline = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    environment = os.environ | offline_ray_environment(folder) | offline
    return seconds(*PEER, how, folder / "table.csv", *size, env=environment, cwd=folder)


def run(study, out, *options):
    return seconds(*DISTREG, "run", study, "--out", study.parent / out, *options)[0]


def peers(size, folder):
    grids = GRIDS[size]
    study = write_study(folder, "adni", {name: {"space": grid} for name, grid in grids.items()})
    ours = statistics.median(run(study, out) for out in ("out", "out2", "out3"))
    rrmse = pd.read_csv(folder / "out" / "scores.csv").groupby("model")["rrmse"].mean()
    header(f"{size} grids", "seconds", "ratio", *grids)
    row("distreg run", ours, "", *(f"{rrmse[name]:.4f}" for name in grids))
    worse = []
    for how in ("gridsearch", "tune"):
        theirs, printed = peer_seconds(how, folder, size)
        scores = json.loads(printed.splitlines()[-1])
        row(how, theirs, f"{theirs / ours:.1f}x", *(f"{scores[name]:.4f}" for name in grids))
        worse += [f"{name} by {how}" for name in grids if rrmse[name] > EQUAL * scores[name]]
    return worse


def overhead(folder):
    study = write_study(folder, (40, 4, 2), ["ridge"])
    pairs = [(run(study, f"out{k}"), peer_seconds("empty", folder)[0]) for k in range(3)]
    ours, empty = map(statistics.median, zip(*pairs, strict=True))
    header("fixed cost", "seconds", "over one empty trial")
    row("import Ray Tune and run one empty trial", empty, "")
    row("distreg run, trivial study", ours, f"{ours / empty - 1:+.0%}")
    row("the same again, finished", run(study, "out0"), "")
    row("distreg --help", seconds(*DISTREG, "--help")[0], "")


def workers(folder):
    """All the papers' models. Computing lasts from the first unit's start to the last one's end."""
    study = write_study(folder, "adni", [*PAPERS_MODELS, "stack"])
    header("workers", "whole command, s", "computing, s")
    for cpus in (1, 2):
        whole = run(study, f"out{cpus}", "--cpus", cpus)
        row(cpus, whole, computing_seconds(folder / f"out{cpus}"))


def computing_seconds(out):
    from distreg.packing import unpack

    ends = {file: file.stat().st_mtime for file in (out / "store" / "units").iterdir()}
    return max(ends.values()) - min(
        end - unpack(f.read_bytes())["seconds"] for f, end in ends.items()
    )
