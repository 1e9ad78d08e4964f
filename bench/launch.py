"""Times the start of four idle ranks under Rankyard and under torchrun, turn about.

The clock runs from starting the launcher's command until the last rank has run its
first instruction. Rankyard's cluster is already up, in a folder of its own.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from cluster import scratch_cluster

RANKS = 4
TARGET_RATIO = 10
RANK_SCRIPT = "date +%s.%N >> started; exec sleep 120\n"
LAUNCHERS = {
    "rankyard": ["rankyard", "--local", "run"],
    "torchrun": ["torchrun", "--standalone", "--local-addr", "127.0.0.1"],
}


def time_start(launcher: list[str], folder: Path) -> float:
    """Returns the seconds until every rank had started, and then ends the job."""
    started = folder / "started"
    started.write_text("")
    command = [*launcher, "--nproc-per-node", str(RANKS), "--no-python", "sh", "rank.sh"]
    began = time.time()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while len(stamps := started.read_text().split()) < RANKS:
            if process.poll() is not None or time.time() - began > 60:
                sys.exit(f"{launcher[0]} did not start the ranks")
            time.sleep(0.02)  # the ranks take their own times, so this adds nothing
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(60)
    return max(map(float, stamps)) - began


def measure(rounds: int) -> dict[str, list[float]]:
    with scratch_cluster(agents=1, slots=RANKS) as folder:
        (folder / "rank.sh").write_text(RANK_SCRIPT)
        for launcher in LAUNCHERS.values():
            time_start(launcher, folder)  # fills the page cache
        seconds: dict[str, list[float]] = {name: [] for name in LAUNCHERS}
        for _ in range(rounds):
            for name, launcher in LAUNCHERS.items():
                seconds[name].append(time_start(launcher, folder))
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--json", action="store_true", help="print every measurement")
    args = parser.parse_args()
    seconds = measure(args.rounds)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    ratio = medians["torchrun"] / medians["rankyard"]
    if args.json:
        print(json.dumps({"seconds": seconds, "ratio": ratio}))
        return
    for name, times in seconds.items():
        print(f"{name:10} median {medians[name]:.3f} s, from {min(times):.3f} to {max(times):.3f} s")
    print(f"Rankyard starts {RANKS} idle ranks {ratio:.1f} times sooner (target: {TARGET_RATIO})")


if __name__ == "__main__":
    main()
