"""Times all-reduce and remote calls beside Gloo, Open MPI and torch.distributed.rpc, and prints a table."""

import argparse
import os
import subprocess
from pathlib import Path

from cluster import scratch_cluster
from table import HEADING, RANKS, job, last_line, row, timed_row

SIZES = {4 << 10: "4 KiB", 1 << 20: "1 MiB", 64 << 20: "64 MiB"}
LARGEST = 64 << 20
# How many times Gloo's speed is the target, by nodes and size.
TARGETS = {1: {4 << 10: 5, 1 << 20: 2.5, LARGEST: 1.6}, 2: {4 << 10: 3, 1 << 20: 1, LARGEST: 0.8}}


def open_mpi(ranks: int, scratch: Path) -> float:
    program = scratch / "all_reduce_mpi"
    subprocess.run(["mpicc", "-O2", RANKS / "all_reduce_mpi.c", "-o", program], check=True)
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    shared_memory = ["--mca", "pml", "ob1", "--mca", "btl", "vader,self", "--mca", "oob_tcp_if_include", "lo"]
    return float(last_line("mpirun", *as_root, *shared_memory, "--oversubscribe", "-n", ranks, program))


def all_reduce(nodes: int, ranks: int, scratch: Path) -> None:
    seconds = job(nodes, ranks, "all_reduce.py")
    layout = f"{ranks} ranks" if nodes == 1 else f"{nodes} nodes"
    for size, name in SIZES.items():
        ours, gloo = seconds[f"rankyard {size}"], seconds[f"gloo {size}"]
        timed_row(f"All-reduce, {layout}, {name}", ours, "Gloo", gloo, TARGETS[nodes][size])
    peer = ("Open MPI", open_mpi(ranks, scratch), 3) if nodes == 1 else ("Gloo", seconds[f"gloo {LARGEST}"], 1.1)
    timed_row(f"All-reduce, {layout}, 64 MiB of `ry.empty`", seconds[f"shared {LARGEST}"], *peer)
    used, allowed = seconds["runner bytes"] / (1 << 20), 64 + 32 * ranks
    row(
        f"Runner's peak memory, {layout}, up to 640 MiB",
        f"{used:.0f} MiB",
        f"The limit, {allowed} MiB",
        allowed / used,
        1,
    )


def calls() -> None:
    ours, theirs = (job(1, 2, "calls.py", module) for module in ("rankyard.rpc", "torch.distributed.rpc"))
    timed_row("Remote call, round trip", ours["round trip"], "PyTorch", theirs["round trip"], 3)
    rate, their_rate = ours["rate"], theirs["rate"]
    row("Remote calls, pipelined", f"{rate:,.0f}/s", f"PyTorch, {their_rate:,.0f}/s", rate / their_rate, 5)


def main() -> None:
    layouts = {"2-ranks": (1, 2), "4-ranks": (1, 4), "2-nodes": (2, 1)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*layouts, "calls"], action="append")
    parts = parser.parse_args().only or [*layouts, "calls"]
    os.environ["OMP_NUM_THREADS"] = "1"
    with scratch_cluster(agents=2, slots=4) as scratch:
        print(HEADING)
        for part in parts:
            if part == "calls":
                calls()
            else:
                all_reduce(*layouts[part], scratch)


if __name__ == "__main__":
    main()
