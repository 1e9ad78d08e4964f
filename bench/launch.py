"""Times the start of four ranks, and their recovery from a kill, under Rankyard and under torchrun, turn about.

An idle rank is ready once it runs, and a ddp rank after one DistributedDataParallel step. A start
is timed from the launcher's command, and a recovery from SIGKILL of one rank, until the last rank
is ready. Rankyard's cluster is already up, in a folder of its own.
"""

import argparse
import os
import signal
import statistics
import time
from pathlib import Path

import table
from cluster import scratch_cluster
from launchers import LAUNCHERS, RANKS, launched

PROGRAMS = {
    "idle": ["--no-python", "sh", str(table.RANKS / "idle.sh")],
    "ddp": [str(table.RANKS / "ddp.py")],
}
TARGETS: dict[str, dict[str, float]] = {
    "idle": {"Start four idle ranks": 10},
    "ddp": {"Start four DDP ranks, to the first step": 1.5, "Kill one, to the next step": 10},
}


def time_round(kind: str, launcher: str, folder: Path) -> list[float]:
    began = time.time()
    with launched(launcher, folder, int(kind == "ddp"), *PROGRAMS[kind]) as run:
        started, pids = run.await_attempt(0)
        if kind == "idle":
            return [started - began]
        time.sleep(1)
        killed = time.time()
        os.kill(pids[-1], signal.SIGKILL)
        return [started - began, run.await_attempt(1)[0] - killed]


def describe(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.3g} s ({min(seconds):.3g} to {max(seconds):.3g})"


def compare(kind: str, rounds: int, folder: Path) -> None:
    seconds: dict[str, list[list[float]]] = {launcher: [] for launcher in LAUNCHERS}
    for _ in range(1 + rounds):
        for launcher, times in seconds.items():
            times.append(time_round(kind, launcher, folder))
    for column, (work, target) in enumerate(TARGETS[kind].items()):
        # The first round fills the page cache.
        ours, peer = ([times[column] for times in seconds[launcher][1:]] for launcher in LAUNCHERS)
        ratio = statistics.median(peer) / statistics.median(ours)
        table.row(work, describe(ours), f"torchrun, {describe(peer)}", ratio, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", nargs="?", choices=PROGRAMS, help="by default, both")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with scratch_cluster(agents=1, slots=RANKS) as folder:
        print(table.HEADING)
        for kind in [args.kind] if args.kind else PROGRAMS:
            compare(kind, args.rounds, folder)


if __name__ == "__main__":
    main()
