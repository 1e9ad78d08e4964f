"""This process's connections to its runner."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

from . import _wire
from ._errors import Error
from ._wire import NOTHING, Connection

_ADDRESS, _KEY = "RANKYARD_RUNNER", "RANKYARD_RANK_KEY"
_MAX_IDLE = 8

_starting = threading.RLock()  # a finalizer may need a connection at any moment
_solo_runner: subprocess.Popen[bytes] | None = None
_open: weakref.WeakSet[Connection] = weakref.WeakSet()
_idle: list[Connection] = []
_welcome: dict[str, Any] = {}
_may_share_rank = False


def _forget_connections() -> None:
    """A forked child opens its own, and must not keep its parent's alive."""
    global _starting
    _starting = threading.RLock()
    for connection in list(_open):
        connection.close()
    _idle.clear()


os.register_at_fork(after_in_child=_forget_connections)


def _start_solo_runner() -> None:
    global _solo_runner
    beside_python = Path(sys.executable).parent
    program = os.environ.get("RANKYARD_BIN") or shutil.which("rankyard") or shutil.which("rankyard", path=beside_python)
    if not program:
        raise Error("outside a job, the SDK needs the rankyard program: put it on PATH, or name it in RANKYARD_BIN")
    # It ends with its standard input, and so with this process.
    _solo_runner = subprocess.Popen([program, "runner", "--solo"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert _solo_runner.stdout is not None
    with _solo_runner.stdout as output:
        variables = output.readline()
    if not variables:
        raise Error(f"{program} could not start a private runner")
    os.environ.update(json.loads(variables))  # so that child processes find it too


def connect() -> Connection:
    """Returns a new connection, for the caller to keep."""
    with _starting:
        if _ADDRESS not in os.environ:
            _start_solo_runner()
    connection = Connection(os.environ[_ADDRESS], os.environ.get(_KEY, ""))
    _open.add(connection)
    _welcome.update(connection.welcome)
    return connection


def borrow() -> Connection:
    try:
        return _idle.pop()
    except IndexError:
        return connect()


def give_back(connection: Connection) -> None:
    if len(_idle) < _MAX_IDLE:
        _idle.append(connection)
    else:
        connection.close()


def request(data: bytes, source: Any = NOTHING, target: memoryview = NOTHING) -> int:
    """Makes a request whose result is a number, and then any inline output for target."""
    connection = borrow()
    try:
        kind, body = connection.request(data, source, target)
    except BaseException:
        connection.close()  # which gives the call up
        raise
    try:
        if kind == _wire.FAILURE:
            raise _wire.failure(body)
        if len(body) > 8 and target:  # a broadcast's source has none
            target[:] = body[8:]
        return int.from_bytes(body[:8], "little")
    finally:
        give_back(connection)


def move_rows(data: bytes, source: Any, target: memoryview, size: int) -> None:
    """Returns, also when it is interrupted, only when the runner has done all that it will."""
    connection = borrow()
    connection.lingers = size <= _wire.INLINE_BYTES  # or it would take a core from the runner
    try:
        kind, body = connection.request(data, source, target)
        answer = body.tobytes()
    except BaseException:
        connection.hang_up()
        raise
    connection.lingers = True
    give_back(connection)
    if kind == _wire.FAILURE:
        raise _wire.failure(answer)


def ask(data: bytes, arrays: Any = None) -> Any:
    """Makes a request whose result is JSON. The runner may read and write slices of arrays."""
    connection = borrow()
    try:
        kind, body = connection.request(data, arrays or NOTHING, arrays or NOTHING)
        answer = body.tobytes()
    except BaseException:
        connection.close()
        raise
    give_back(connection)
    if kind == _wire.FAILURE:
        raise _wire.failure(answer)
    return json.loads(answer)


def request_memory(data: bytes) -> tuple[bytes, int]:
    """Makes a request whose result comes with a descriptor."""
    connection = borrow()
    try:
        answer = connection.request_memory(data)
    except BaseException:
        connection.close()
        raise
    give_back(connection)
    return answer


def is_solo() -> bool:
    return _solo_runner is not None


def welcome() -> dict[str, Any]:
    if not _welcome:
        give_back(connect())
    return _welcome


def share_rank() -> None:
    """Is for a caller who lets only one of a launcher's workers on each node speak."""
    global _may_share_rank
    _may_share_rank = True


def _refuse_shared_rank() -> None:
    if not _may_share_rank and "RANKYARD_LAUNCHER" in os.environ and os.environ.get("LOCAL_WORLD_SIZE", "1") != "1":
        raise Error("under --launcher, a node's workers share one rank and can only log; run the script without it")


def members_of(name: str) -> range:
    """Returns a role's ranks, as indexes among all roles'."""
    _refuse_shared_rank()
    for entry in welcome()["roles"]:
        if entry["name"] == name:
            return range(entry["first"], entry["first"] + entry["size"])
    raise Error(f"the job has no role {name!r}, only {', '.join(entry['name'] for entry in welcome()['roles'])}")


def rank() -> int:
    """Returns this rank's number within its role."""
    _refuse_shared_rank()
    return int(welcome()["rank"])


def world_size() -> int:
    """Returns the number of ranks in this rank's role."""
    return len(members_of(role()))


def role() -> str:
    """Returns the name of this rank's role."""
    return str(welcome()["role"])


def attempt() -> int:
    """Returns how many attempts came before this one."""
    return int(welcome()["attempt"])
