"""Times the dashboard's pages in Chromium over a large history, and its longest chart beside TensorBoard's."""

import contextlib
import json
import re
import shutil
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Playwright, sync_playwright
from torch.utils.tensorboard import SummaryWriter

from cluster import scratch_cluster
from ranks import chatter
from table import RANKS, duration

JOBS, ROUNDS = 100_000, 5
TARGET_SECONDS, TARGET_MB = 1, 300

# Copies of the one job that has run, without its attempts, as a sweep's history.
HISTORY = f"""
    INSERT INTO jobs (id, origin, name, owner, labels, spec, state, reason, request_hash,
        created_at, started_at, ended_at)
    SELECT 'old' || n, 'old' || n, 'sweep-' || n, owner, jsonb_build_object('seed', n::text),
        jsonb_set(spec::jsonb, '{{name}}', to_jsonb('sweep-' || n))::json,
        (ARRAY['succeeded', 'failed', 'cancelled'])[1 + n % 3], reason, '', created_at, started_at, ended_at
    FROM (SELECT * FROM jobs LIMIT 1) model, generate_series(1, {JOBS}) n;
    ANALYZE jobs
"""


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def fetch(url: str, token: str = "") -> Any:
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})) as answer:
        return json.load(answer)


def fill(cluster: dict[str, str]) -> tuple[str, str]:
    """Returns a job with a million lines and points, and a running one with 1,024 ranks."""
    run = "rankyard", "--local", "run", "--detach"
    long = output(*run, "--nproc-per-node", 4, RANKS / "chatter.py")
    output("rankyard", "--local", "wait", long)
    [points] = (
        m["points"]
        for m in fetch(f"{cluster['url']}/api/v1/jobs/{long}/metrics/names", cluster["token"])["items"]
        if m["name"] == "loss"
    )
    lines = output("psql", cluster["database_url"], "-Atc", "SELECT count(*) FROM log_lines")
    assert (points, int(lines)) == (chatter.TOTAL, chatter.TOTAL), (points, lines)
    output("psql", cluster["database_url"], "-c", HISTORY)
    wide = output(*run, "--nnodes", 2, "--nproc-per-node", 512, "--no-python", "sleep", 3600)
    while fetch(f"{cluster['url']}/api/v1/jobs/{wide}", cluster["token"])["state"] != "running":
        time.sleep(0.5)
    return long, wide


@contextlib.contextmanager
def tensorboard(folder: Path) -> Iterator[tuple[str, bool]]:
    """Serves the same points, and gives its URL once it has read them all, and whether its chart has the spike."""
    with SummaryWriter(str(folder)) as writer:
        for step in range(chatter.TOTAL):
            writer.add_scalar("loss", chatter.loss(step), step)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, points = f"http://127.0.0.1:{port}", [[0, 0, 0]]
    with subprocess.Popen(["tensorboard", f"--logdir={folder}", "--host=127.0.0.1", f"--port={port}"]) as server:
        try:
            while points[-1][1] < chatter.TOTAL - 1 and server.poll() is None:
                time.sleep(1)
                with contextlib.suppress(OSError):
                    points = fetch(f"{url}/data/plugin/scalars/scalars?run=.&tag=loss") or points
            yield url, any(value == chatter.SPIKE for _, _, value in points)
        finally:
            server.terminate()


def visit(playwright: Playwright, url: str, ready: str, cluster: dict[str, str]) -> tuple[float, float]:
    """Returns the seconds until a new tab, with nothing cached, has painted an element, and its peak memory in MB."""
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
    context = browser.new_context(viewport={"width": 1360, "height": 860}, bypass_csp=True)
    context.request.post(f"{cluster['url']}/api/v1/session", headers={"Authorization": f"Bearer {cluster['token']}"})
    page = context.new_page()
    page.wait_for_timeout(1500)  # the browser's own start is not the page's
    page.goto(url, wait_until="commit")
    page.wait_for_function("ready => document.querySelector(ready)", arg=ready, polling="raf")
    painted = page.evaluate(
        "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
    )
    page.wait_for_timeout(2500)  # in which it refreshes once
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    statuses = "".join(Path(f"/proc/{p['id']}/status").read_text() for p in processes if p["type"] == "renderer")
    browser.close()
    return painted / 1000, max(map(int, re.findall(r"VmHWM:\s+(\d+)", statuses))) * 1024 / 1e6


def main() -> None:
    with scratch_cluster(agents=2, slots=512) as scratch, sync_playwright() as playwright:
        cluster = json.loads(output("rankyard", "up", "--json"))
        long, wide = fill(cluster)
        spike = f"[role=img][aria-label*='to {chatter.SPIKE},'] canvas"
        pages = {
            "Overview": ("/", "[aria-label=Running] td"),
            "Jobs": ("/jobs", "td"),
            "Jobs, searched for the oldest": ("/jobs?search=chatter", "td"),
            "Job, with the million points": (f"/jobs/{long}", spike),
            "Job, with 1,024 ranks": (f"/jobs/{wide}", ".rank-grid a"),
            "Metrics": (f"/jobs/{long}/metrics", spike),
            "Metrics, zoomed in to 31,000 points": (f"/jobs/{long}/metrics?from=640000&to=671000", spike),
            "Metrics, of one rank that has them all": (f"/jobs/{long}/metrics?rank=default/0", spike),
            "Logs": (f"/jobs/{long}/logs", ".log-line"),
            "Logs, in the middle": (f"/jobs/{long}/logs?line=500000", ".log-line"),
            "Logs, searched for what no line has": (f"/jobs/{long}/logs?search=needle", ".log-empty"),
            "Checkpoints": (f"/jobs/{long}/checkpoints", ".empty"),
            "Indexes": (f"/jobs/{long}/indexes", ".empty"),
            "Data": (f"/jobs/{long}/data", "[aria-label=Traffic] .card-body"),
            "Nodes": ("/nodes", "td"),
            "API": ("/reference", ".entry"),
        }

        def measure(name: str, url: str, ready: str) -> float:
            times, peaks = zip(*(visit(playwright, url, ready, cluster) for _ in range(ROUNDS)), strict=True)
            median: float = statistics.median(times)
            verdict = "" if name not in pages or (median <= TARGET_SECONDS and max(peaks) <= TARGET_MB) else ", missed"
            print(
                f"| {name} | {duration(median)} | {duration(max(times))} | {max(peaks):.0f} MB{verdict} |", flush=True
            )
            return median

        print("| Page | Median | Slowest | Peak memory |\n|---|---|---|---|")
        ours = {name: measure(name, cluster["url"] + path, ready) for name, (path, ready) in pages.items()}
        with tensorboard(scratch / "events") as (url, has_spike):
            peer = measure("TensorBoard, with the same points", url, "scalar-card line-chart :is(canvas, path)")
        print(f"\nTensorBoard takes {peer / ours['Metrics']:.1f} times as long. Its chart has the spike: {has_spike}.")


if __name__ == "__main__":
    main()
