"""Calls between a job's ranks, by name."""

from __future__ import annotations

import json
import os
import struct
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _pickling, _session, _wire
from ._calling import Future
from ._calls import Channel
from ._errors import Error

__all__ = [
    "Future",
    "WorkerInfo",
    "get_all_worker_infos",
    "get_current_worker_info",
    "get_worker_info",
    "init_rpc",
    "rpc_async",
    "rpc_sync",
    "shutdown",
]


@dataclass(frozen=True)
class WorkerInfo:
    """A rank that takes calls. Its rank counts among all workers, and its address is its runner's."""

    name: str
    rank: int
    ip: str
    port: int

    @property
    def id(self) -> int:
        return self.rank


class _Workers:
    def __init__(self, name: str, channel: Channel, listed: list[dict[str, Any]]) -> None:
        self.name = name
        self.infos = {w["name"]: WorkerInfo(w["name"], rank, w["ip"], w["port"]) for rank, w in enumerate(listed)}
        self.indexes: dict[str, int] = {w["name"]: w["index"] for w in listed}
        self.own_role = _session.members_of(_session.role())
        self.channels = {os.getpid(): channel}
        self.connecting = threading.Lock()

    def channel(self) -> Channel:
        """A forked child gets one of its own, which only calls."""
        pid = os.getpid()
        if pid not in self.channels:
            with self.connecting:
                if pid not in self.channels:
                    self.channels[pid] = Channel(self.name)
        return self.channels[pid]


_workers: _Workers | None = None


def _joined() -> _Workers:
    if _workers is None:
        raise Error("this rank is not a worker; call rpc.init_rpc first")
    return _workers


def init_rpc(
    name: str,
    rank: int | None = None,
    world_size: int | None = None,
    master_endpoint: str | None = None,
    roles: Iterable[str] | None = None,
    *,
    timeout: float | None = None,
) -> None:
    """Makes this rank a worker, and waits until all of its role, or of these roles, are.

    A rank and a world size are only checked, and the endpoint is not needed.
    """
    global _workers
    if _workers is not None:
        raise Error(f"this rank is a worker already, named {_workers.name!r}")
    names = [_session.role()] if roles is None else [roles] if isinstance(roles, str) else roles
    members = sorted({member for role in names for member in _session.members_of(role)})
    if _session.welcome()["index"] not in members:
        raise Error(f"roles must include this rank's own, {_session.role()!r}")
    own = members.index(_session.welcome()["index"])
    if rank not in (None, own) or world_size not in (None, len(members)):
        raise Error(f"init_rpc was given rank {rank} of {world_size}, but this is worker {own} of {len(members)}")
    join = _wire.json_frame(_wire.JOIN, name=name, members=members, timeout=min(_wire.seconds(timeout), 1e9))
    channel = Channel(name)
    try:
        _workers = _Workers(name, channel, json.loads(channel.request(join)))
    except BaseException:
        channel.close()
        raise
    channel.joined.set()


def rpc_async(
    to: str | WorkerInfo,
    fn: Callable[..., Any] | str,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    timeout: float | None = None,
) -> Future:
    """Has a worker run fn(*args, **kwargs), at most once.

    A time-out of None, or as in Paddle of 0 or less, means 30 minutes. For a worker
    written in Go, fn is a handler's name and the one argument is bytes.
    """
    return _joined().channel().start_call(*_prepare(to, fn, args, kwargs, timeout))


def rpc_sync(
    to: str | WorkerInfo,
    fn: Callable[..., Any] | str,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    timeout: float | None = None,
) -> Any:
    """Is rpc_async(...).wait()."""
    return _joined().channel().line().call(*_prepare(to, fn, args, kwargs, timeout))


def _prepare(
    to: str | WorkerInfo,
    fn: Callable[..., Any] | str,
    args: Sequence[Any] | None,
    kwargs: Mapping[str, Any] | None,
    timeout: float | None,
) -> tuple[str, int, _pickling.Parts, float]:
    workers = _joined()
    name = to if isinstance(to, str) else to.name
    index = workers.indexes.get(name)
    if index is None:
        raise _unknown(name, workers)
    if isinstance(fn, str):
        message = _named_call(fn, args or ())
    else:
        call = fn, () if args is None else tuple(args), dict(kwargs) if kwargs else {}
        try:
            # Another role runs another script, which does not have this one's functions.
            message = _pickling.dump(call, by_value=index not in workers.own_role)
        except Exception as error:
            raise Error(f"the call to {name} cannot be pickled: {error}") from error
    return name, index, message, timeout if timeout and timeout > 0 else _wire.DEFAULT_TIMEOUT


def _named_call(handler: str, args: Sequence[Any]) -> _pickling.Parts:
    if len(args) > 1 or not all(isinstance(arg, bytes) for arg in args):
        raise Error(f"the handler {handler!r} takes one argument, of bytes")
    return struct.pack("<BH", _pickling.NAMED_CALL, len(handler.encode())) + handler.encode(), *args


def _unknown(name: str, workers: _Workers) -> Error:
    return Error(f"no worker is named {name!r}; there are {', '.join(list(workers.infos)[:16])}")


def get_worker_info(name: str) -> WorkerInfo:
    """Returns the worker of this name."""
    workers = _joined()
    if name not in workers.infos:
        raise _unknown(name, workers)
    return workers.infos[name]


def get_current_worker_info() -> WorkerInfo:
    """Returns this worker."""
    return get_worker_info(_joined().name)


def get_all_worker_infos() -> list[WorkerInfo]:
    """Returns all workers, by rank."""
    return list(_joined().infos.values())


def shutdown(*, timeout: float | None = float("inf")) -> None:
    """Goes on serving until every worker has called this and no call is in flight.

    A worker that only serves waits here for the whole job, so by default there is no time-out.
    """
    global _workers
    channel = _joined().channel()
    try:
        channel.request(_wire.frame(_wire.LEAVE, struct.pack("<d", _wire.seconds(timeout))))
    finally:
        _workers = None
        channel.close()
