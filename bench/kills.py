"""Counts the steps that four ranks keep when one is killed every 30 s, as a share of an unbroken run's.

Rankyard with Checkpoints and torchrun with torch.save save equally often. Each is
compared with its own unbroken run, and the clock starts when the ranks first train.
"""

import argparse
import os
import signal
import tempfile
import time
from pathlib import Path

import table
from cluster import scratch_cluster
from launchers import LAUNCHERS, RANKS, launched

KILL_EVERY = 30
TARGET_SHARE = 0.95


def count_steps(launcher: str, folder: Path, seconds: int, kills: int) -> int:
    with launched(launcher, folder, max(kills, 1), table.RANKS / "resuming.py", launcher) as run:
        began, _ = run.await_attempt(0)
        for kill in range(kills):
            _, pids = run.await_attempt(kill)
            time.sleep(max(began + (kill + 0.5) * KILL_EVERY - time.time(), 0))
            os.kill(pids[kill % RANKS], signal.SIGKILL)
        time.sleep(max(began + seconds - time.time(), 0))
        return int((folder / "step").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="of each of the four runs")
    seconds = parser.parse_args().seconds
    with scratch_cluster(agents=1, slots=RANKS) as scratch:
        print("| Launcher | Steps, unbroken | Steps, with kills | Kept | Target |\n|---|---|---|---|---|")
        for launcher in LAUNCHERS:
            unbroken, broken = (
                count_steps(launcher, Path(tempfile.mkdtemp(dir=scratch)), seconds, kills)
                for kills in (0, seconds // KILL_EVERY)
            )
            share = broken / unbroken
            target = f"{TARGET_SHARE:.0%}" + (", missed" if share < TARGET_SHARE else "")
            print(f"| {launcher} | {unbroken:,} | {broken:,} | {share:.1%} | {target * (launcher == 'rankyard')} |")


if __name__ == "__main__":
    main()
