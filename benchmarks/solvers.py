"""Every solver beside its peers."""

import time
from collections import defaultdict

from threadpoolctl import threadpool_limits

from benchmarks import jwmr_races, kernel_races, linear_races
from benchmarks.cases import DATA, REAL_SETS, SHAPES, standardised
from benchmarks.commands import header, row

# Each maps a row's name to a function of (X, Y) that returns a Race.
RACES = linear_races.RACES | kernel_races.RACES | jwmr_races.RACES
INPUTS = [*SHAPES, *REAL_SETS * DATA.is_dir()]
EQUAL_OBJECTIVE = 1e-4
TARGET = 2


def best_time(call):
    """The best of up to 20 calls, stopping after a second, and what the call returned."""
    times = []
    while len(times) < 20 and sum(times) < 1:
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return min(times), value


def run_race(race):
    ours, result = best_time(race.ours)
    peers = {name: best_time(call) for name, call in race.peers.items()}
    fastest = min(peers, key=lambda name: peers[name][0])
    excess = max(race.excess(result, value) for _, value in peers.values())
    return ours, fastest, peers[fastest][0] / race.peer_share, excess


def races(works, inputs, seed):
    """Print each race and then all ratios. Return those in which our objective is the higher."""
    header("work", "input", "ours, s", "fastest peer", "peer, s", "ratio", "excess", "floor, s")
    ratios, worse = defaultdict(list), []
    with threadpool_limits(1):
        for work in works:
            for name in inputs:
                race = RACES[work](*standardised(name, seed))
                ours, peer, theirs, excess = run_race(race)
                ratio, missed = theirs / ours, theirs / ours < TARGET
                floor = best_time(race.floor)[0] if missed and race.floor else ""
                row(work, name, ours, peer, theirs, ratio, f"{excess:.0e}", floor)
                shown = f"{ratio:.{0 if ratio >= 20 else 2 if 1.9 < ratio < TARGET else 1}f}"
                ratios[work].append(f"**{shown}**" if missed else shown)
                worse += [f"{work} on {name}"] * (not excess <= EQUAL_OBJECTIVE)
    print()
    header("work", *inputs)
    for work, cells in ratios.items():
        row(work, *cells)
    return worse
