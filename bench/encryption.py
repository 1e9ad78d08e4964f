"""Times the same work on two nodes with and without --encrypt-runners, turn about, and prints a table."""

import os
import statistics

from cluster import scratch_cluster
from table import duration, job

ROUNDS = 3


def measure(*flags: str) -> dict[str, float]:
    with scratch_cluster(2, 1, *flags):
        seconds: dict[str, float] = job(2, 1, "between_nodes.py")
        return seconds


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    plain, encrypted = zip(*((measure(), measure("--encrypt-runners")) for _ in range(ROUNDS)), strict=True)
    print("| Work | Plain | Encrypted | Times as long |\n|---|---|---|---|")
    for work in plain[0]:
        without, with_it = (statistics.median(run[work] for run in runs) for runs in (plain, encrypted))
        print(f"| {work} | {duration(without)} | {duration(with_it)} | {with_it / without:.2f} |")


if __name__ == "__main__":
    main()
