"""Runs the programs in ranks/, and prints their figures as rows of a table."""

import json
import subprocess
from pathlib import Path
from typing import Any

RANKS = Path(__file__).resolve().parent / "ranks"
HEADING = "| Work | Rankyard | Peer | Ratio | Target |\n|---|---|---|---|---|"


def last_line(*command: object) -> Any:
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if finished.returncode:
        raise SystemExit(finished.stderr)
    return json.loads(finished.stdout.splitlines()[-1])


def job(nodes: int, ranks: int, script: str, *args: object, restarts: int = 0) -> Any:
    flags = "--nnodes", nodes, "--nproc-per-node", ranks, "--max-restarts", restarts
    return last_line("rankyard", "--local", "run", *flags, RANKS / script, *args)


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def row(work: str, ours: str, peer: str, ratio: float, target: float) -> None:
    verdict = "" if ratio >= target else ", missed"
    print(f"| {work} | {ours} | {peer} | {ratio:.2f} | {target}{verdict} |", flush=True)


def timed_row(work: str, ours: float, peer_name: str, peer: float, target: float) -> None:
    row(work, duration(ours), f"{peer_name}, {duration(peer)}", peer / ours, target)
