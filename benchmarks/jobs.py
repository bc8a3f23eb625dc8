"""One study through each way of running it, with the cluster of launch/local.sh."""

import os
import sys
from pathlib import Path

from benchmarks.commands import DISTREG, QUICK_MODELS, SIZES, header, row, seconds, write_study

LOCAL = Path(__file__).parents[1] / "launch" / "local.sh"
ADDRESS = ["--address", "http://127.0.0.1:8265"]


def jobs(folder):
    environment = os.environ | {
        "HOME": str(folder),  # for Ray's token and the cluster's folders
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    for size in SIZES:
        write_study(folder / size, size, QUICK_MODELS)

    def time_both(name, command):
        """`command` makes the words for a results folder."""
        took = (
            seconds(
                *command(folder / f"{name} {size}".replace(" ", "-")),
                cwd=folder / size,
                env=environment,
            )[0]
            for size in SIZES
        )
        row(f"`{name}`", *took)

    def run(out):
        return *DISTREG, "run", "study.yml", "--out", out

    header("command", "804, s", "8,040, s")
    time_both("distreg run", run)
    seconds(LOCAL, "start", env=environment)
    try:
        time_both(
            "ray job submit",
            lambda out: ("ray", "job", "submit", *ADDRESS, "--working-dir", ".", "--", *run(out)),
        )
        time_both(
            "distreg submit",
            lambda out: (*DISTREG, "submit", "study.yml", *ADDRESS, "--out", out.name, "--to", out),
        )
    finally:
        seconds(LOCAL, "stop", env=environment)
