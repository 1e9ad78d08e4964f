"""How soon agents, scheduling and a browser are back when one of two replicas dies."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from cluster import scratch_cluster

TARGET_SECONDS = 10
AGENTS = 4


def rankyard(*args: str) -> str:
    return subprocess.run(["rankyard", *args], check=True, capture_output=True, text=True).stdout.strip()


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("gave up waiting")
        time.sleep(0.02)


class Daemon:
    def __init__(self, stack: contextlib.ExitStack, log: Path, *args: str) -> None:
        self.log = log
        with log.open("w") as file:
            self.process = subprocess.Popen(["rankyard", *args], stdout=file, stderr=file)
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)

    def count(self, text: str) -> int:
        return self.log.read_text().count(text)

    def url(self) -> str:
        until(lambda: self.count("msg=serving"))
        return str(re.findall(r"url=(\S+)", self.log.read_text())[0])


@contextlib.contextmanager
def balancer(urls: list[str], folder: Path) -> Iterator[str]:
    """HAProxy, set up as in docs/cluster.md, with all connections on the first replica while that lives."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    first, second = (url.removeprefix("http://") for url in urls)
    (folder / "haproxy.cfg").write_text(f"""
listen rankyard
    bind 127.0.0.1:{port}
    mode tcp
    timeout connect 2s
    timeout client 1m
    timeout server 1m
    option httpchk GET /healthz
    default-server check inter 1s fall 2 on-marked-down shutdown-sessions
    server a {first}
    server b {second} backup
""")
    with subprocess.Popen(
        [shutil.which("haproxy") or "/usr/sbin/haproxy", "-f", folder / "haproxy.cfg"], stderr=subprocess.DEVNULL
    ) as proxy:
        try:
            until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            yield f"http://127.0.0.1:{port}"
        finally:
            proxy.terminate()


def measure(page: Page, victim_leads: bool, blow: signal.Signals) -> list[float]:
    with scratch_cluster(1, 1) as scratch, contextlib.ExitStack() as stack:
        local = json.loads(rankyard("up", "--json"))
        join_token = rankyard("tokens", "create", "nodes", "--agent")
        # The local cluster only lends its Postgres, which outlives a killed server.
        for pid in local["server_pid"], *local["agent_pids"]:
            os.kill(pid, signal.SIGKILL)
        serve = "server", "--listen", "127.0.0.1:0", "--database-url", local["database_url"]
        leader = Daemon(stack, scratch / "leader.log", *serve)
        until(lambda: leader.count("is the leader"))
        follower = Daemon(stack, scratch / "follower.log", *serve)
        victim, survivor = (leader, follower) if victim_leads else (follower, leader)
        urls = [victim.url(), survivor.url()]
        agents = [
            Daemon(
                stack,
                scratch / f"{n}.log",
                "agent",
                "--server",
                ",".join(urls),
                "--token",
                join_token,
                "--name",
                f"n{n}",
            )
            for n in range(AGENTS)
        ]
        until(lambda: all(agent.count("msg=connected") for agent in agents))
        os.environ.update(RANKYARD_SERVER=urls[1], RANKYARD_TOKEN=local["token"])
        stack.callback(os.environ.pop, "RANKYARD_SERVER")
        stack.callback(os.environ.pop, "RANKYARD_TOKEN")
        gate = scratch / "gate"
        script = f"echo before; until [ -e {gate} ]; do sleep 0.01; done; echo after | tr a-z A-Z"
        job = rankyard("run", "--detach", "--in-place", "--on", "n0", "--no-python", "sh", "-c", script)
        balanced = stack.enter_context(balancer(urls, scratch))
        page.goto(rankyard("dashboard").replace(urls[1], balanced))
        page.goto(f"{balanced}/jobs/{job}/logs")
        page.get_by_text("before", exact=True).wait_for()

        times: dict[str, float] = {}

        def note(name: str, wait: Callable[[], object]) -> None:
            wait()
            times[name] = time.monotonic() - began

        waits = {
            "agents": lambda: until(lambda: all(agent.count("msg=connected") > 1 for agent in agents)),
            "job": lambda: rankyard("run", "--in-place", "--on", "n1", "--no-python", "true"),
        }
        threads = [threading.Thread(target=note, args=named) for named in waits.items()]
        began = time.monotonic()
        victim.process.send_signal(blow)
        gate.touch()
        for thread in threads:
            thread.start()
        note("browser", page.get_by_text("AFTER", exact=True).wait_for)
        for thread in threads:
            thread.join()
        rankyard("wait", job)
        page.goto("about:blank")
        return [times["agents"], times["browser"], times["job"]]


def main() -> None:
    print("| The replica with all connections | Agents back | New lines in a browser | A new job has run | Target |")
    print("|---|---|---|---|---|")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline]).new_page()
        for name, leads, blow in (
            ("is the leader, and is killed", True, signal.SIGKILL),
            ("is the other, and is killed", False, signal.SIGKILL),
            ("is the leader, and freezes", True, signal.SIGSTOP),
        ):
            worst = [max(column) for column in zip(*(measure(page, leads, blow) for _ in range(3)), strict=True)]
            verdict = "" if max(worst) <= TARGET_SECONDS else ", missed"
            print(
                f"| {name} | {' | '.join(f'{seconds:.1f} s' for seconds in worst)} | {TARGET_SECONDS} s{verdict} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
