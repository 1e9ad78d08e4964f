"""Runs the job with a fresh index and with one 30 times staler, over several seeds, and prints a table.

    python compare.py --seeds 3

It needs a cluster with four slots on two nodes. Other flags go to train.py.
"""

import argparse
import re
import statistics
import subprocess
import sys
from pathlib import Path

STALER = 30
REPORT = re.compile(
    r"untrained: recall@1 (?P<untrained_1>\S+)%, recall@10 (?P<untrained_10>\S+)%.*"
    r"trained: recall@1 (?P<trained_1>\S+)%, recall@10 (?P<trained_10>\S+)%.*"
    r"versions, (?P<staleness>\S+) steps stale",
    re.DOTALL,
)
Figures = dict[str, float]


def run(seed: int, every: int, flags: list[str]) -> Figures:
    arguments = " ".join([*flags, f"--seed {seed} --rebuild-every {every}"])
    command = ["rankyard", "run", "-f", "job.yaml", "--env", f"ARGS={arguments}"]
    output = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
    print(arguments, output, sep="\n", file=sys.stderr)
    if not (report := REPORT.search(output)):
        sys.exit("the job ended without its report")
    return {name: float(value) for name, value in report.groupdict().items()}


def spread(runs: list[Figures], name: str) -> str:
    values = [figures[name] for figures in runs]
    return f"{statistics.mean(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, default=3, help="how many")
    parser.add_argument("--rebuild-every", type=int, default=5, metavar="STEPS", help="for the fresh index")
    arguments, flags = parser.parse_known_args()

    intervals = arguments.rebuild_every, STALER * arguments.rebuild_every
    results = {every: [run(seed, every, flags) for seed in range(arguments.seeds)] for every in intervals}

    print("| Encoder | Mean staleness, steps | Recall@1, % | Recall@10, % |\n|---|---|---|---|")
    fresh = results[arguments.rebuild_every]
    print(f"| Untrained | | {spread(fresh, 'untrained_1')} | {spread(fresh, 'untrained_10')} |")
    for every, runs in results.items():
        cells = " | ".join(spread(runs, name) for name in ("staleness", "trained_1", "trained_10"))
        print(f"| Index rebuilt every {every} steps | {cells} |")


if __name__ == "__main__":
    main()
