"""Collectives."""

from __future__ import annotations

import functools
import math
import operator
import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal, TypeVar, overload

from . import _background, _session, _wire
from ._arrays import View
from ._background import Handle
from ._errors import Error

A = TypeVar("A")  # a NumPy array or a PyTorch tensor
Op = Literal["sum", "product", "min", "max", "avg"]

_BARRIER, _BROADCAST, _ALL_REDUCE, _REDUCE_SCATTER, _ALL_GATHER, _ALL_TO_ALL, _SEND, _RECEIVE = range(8)
_REDUCTIONS = {"sum": 0, "product": 1, "prod": 1, "min": 2, "max": 3, "avg": 4, "average": 4, "mean": 4}
_REQUEST = struct.Struct("<IBBBQqqd10Q")  # with the frame's header
_VOTE = struct.Struct("<Qqd")
_NO_ARRAY = (0, 0, 0)


def _reduction(op: str) -> int:
    if op not in _REDUCTIONS:
        raise Error(f"op is sum, product, min, max or avg, not {op!r}")
    return _REDUCTIONS[op]


def _shape(view: View, call: str) -> tuple[int, tuple[int, ...]]:
    if not view.array.shape:
        raise Error(f"{call} splits along axis 0, which a single value does not have")
    return view.array.shape[0], tuple(view.array.shape[1:])


class Group:
    """Some of a job's ranks, all of which make the same calls in the same order.

    With async_op=True a call returns a Handle at once, and its arrays must be left alone until that is done.
    A time-out is in seconds, and 30 minutes by default.
    """

    def __init__(self, name: str, members: Iterable[int]) -> None:
        self._name, self._members = name, list(members)
        self.rank: int = self._members.index(_session.welcome()["index"])
        self.size: int = len(self._members)
        self._id = _session.request(_wire.json_frame(_wire.OPEN_GROUP, name=name, members=self._members))

    def __repr__(self) -> str:
        return f"<rankyard.Group {self._name!r}: rank {self.rank} of {self.size}>"

    def subgroup(self, ranks: Iterable[int], *, timeout: float | None = None) -> Group | None:
        """Returns a group of these ranks, in this order, or None to the others. Every member calls it."""
        chosen = [operator.index(rank) for rank in ranks]
        call = self._prepare(_BARRIER, timeout, label=f"subgroup({chosen})")
        number = _background.run(self._id, call, False)
        if len(set(chosen)) != len(chosen) or not all(0 <= rank < self.size for rank in chosen):
            raise Error(f"a subgroup's ranks must be distinct, and from 0 to {self.size - 1}: {chosen}")
        if self.rank not in chosen:
            return None
        return Group(f"{self._id:x}/{number}", (self._members[rank] for rank in chosen))

    def flag(self, name: str = "") -> Flag:
        """Returns the group's flag of this name, without waiting for anyone."""
        return Flag(Group(f"{self._id:x}/flag {name}", self._members))

    @overload
    def barrier(self, *, async_op: Literal[False] = ..., timeout: float | None = ...) -> None: ...
    @overload
    def barrier(self, *, async_op: Literal[True], timeout: float | None = ...) -> Handle[None]: ...
    def barrier(self, *, async_op: bool = False, timeout: float | None = None) -> Any:
        """Returns when all ranks have called it."""
        return self._run(self._prepare(_BARRIER, timeout), lambda: None, async_op)

    @overload
    def broadcast(self, x: A, src: int, *, async_op: Literal[False] = ..., timeout: float | None = ...) -> A: ...
    @overload
    def broadcast(self, x: A, src: int, *, async_op: Literal[True], timeout: float | None = ...) -> Handle[A]: ...
    def broadcast(self, x: Any, src: int, *, async_op: bool = False, timeout: float | None = None) -> Any:
        """Overwrites x with rank src's."""
        if src == self.rank:
            view = View(x)
            return self._run(self._prepare(_BROADCAST, timeout, view, peer=src), lambda: x, async_op)
        view = View(x, written=True)
        return self._run(self._prepare(_BROADCAST, timeout, view, view, peer=src), view.write_back, async_op)

    @overload
    def all_reduce(self, x: A, op: Op = ..., *, async_op: Literal[False] = ..., timeout: float | None = ...) -> A: ...
    @overload
    def all_reduce(self, x: A, op: Op = ..., *, async_op: Literal[True], timeout: float | None = ...) -> Handle[A]: ...
    def all_reduce(self, x: Any, op: Op = "sum", *, async_op: bool = False, timeout: float | None = None) -> Any:
        """Overwrites x with the reduction of all ranks'."""
        view = View(x, written=True)
        call = self._prepare(_ALL_REDUCE, timeout, view, view, reduction=_reduction(op))
        return self._run(call, view.write_back, async_op)

    @overload
    def all_gather(self, x: A, *, async_op: Literal[False] = ..., timeout: float | None = ...) -> A: ...
    @overload
    def all_gather(self, x: A, *, async_op: Literal[True], timeout: float | None = ...) -> Handle[A]: ...
    def all_gather(self, x: Any, *, async_op: bool = False, timeout: float | None = None) -> Any:
        """Returns all ranks' x, stacked along a new axis 0."""
        view = View(x)
        out = view.new((self.size, *x.shape))
        return self._run(self._prepare(_ALL_GATHER, timeout, view, out), lambda: out.like(view), async_op)

    @overload
    def reduce_scatter(
        self, x: A, op: Op = ..., *, async_op: Literal[False] = ..., timeout: float | None = ...
    ) -> A: ...
    @overload
    def reduce_scatter(
        self, x: A, op: Op = ..., *, async_op: Literal[True], timeout: float | None = ...
    ) -> Handle[A]: ...
    def reduce_scatter(self, x: Any, op: Op = "sum", *, async_op: bool = False, timeout: float | None = None) -> Any:
        """Returns this rank's part, along axis 0, of the reduction of all ranks' x."""
        view = View(x)
        rows, rest = _shape(view, "reduce_scatter")
        out = view.new((rows // self.size, *rest))
        call = self._prepare(_REDUCE_SCATTER, timeout, view, out, reduction=_reduction(op), rows=rows)
        return self._run(call, lambda: out.like(view), async_op)

    @overload
    def all_to_all(
        self, x: A, splits: Sequence[int] | None = ..., *, async_op: Literal[False] = ..., timeout: float | None = ...
    ) -> A: ...
    @overload
    def all_to_all(
        self, x: A, splits: Sequence[int] | None = ..., *, async_op: Literal[True], timeout: float | None = ...
    ) -> Handle[A]: ...
    def all_to_all(
        self, x: Any, splits: Sequence[int] | None = None, *, async_op: bool = False, timeout: float | None = None
    ) -> Any:
        """Sends each rank its part of x along axis 0, and returns the parts from all ranks, joined.

        The parts are equal, or else splits gives the number of rows for each rank.
        """
        view = View(x)
        rows, rest = _shape(view, "all_to_all")
        if splits is None:
            out = view.new((rows, *rest))
            return self._run(
                self._prepare(_ALL_TO_ALL, timeout, view, out, rows=rows), lambda: out.like(view), async_op
            )
        sent = [operator.index(count) for count in splits]
        if len(sent) != self.size or sum(sent) != rows or min(sent) < 0:
            raise Error(f"splits must be {self.size} numbers of rows that add up to {rows}, not {sent}")
        row_bytes = math.prod(rest) * view.item_bytes

        def exchange() -> Any:
            counts = View.of_counts(sent)
            self._prepare(_ALL_TO_ALL, timeout, counts, counts, rows=self.size)()
            received = counts.array.tolist()
            out = view.new((sum(received), *rest))
            self._prepare(_ALL_TO_ALL, timeout, view, out, splits=[row_bytes * n for n in sent + received])()
            return out.like(view)

        return _background.run(self._id, exchange, async_op)

    @overload
    def send(
        self, x: Any, dst: int, *, tag: int = ..., async_op: Literal[False] = ..., timeout: float | None = ...
    ) -> None: ...
    @overload
    def send(
        self, x: Any, dst: int, *, tag: int = ..., async_op: Literal[True], timeout: float | None = ...
    ) -> Handle[None]: ...
    def send(self, x: Any, dst: int, *, tag: int = 0, async_op: bool = False, timeout: float | None = None) -> Any:
        """Sends x to rank dst's recv with the same tag. Up to 64 KiB, it does not wait for that."""
        call = self._prepare(_SEND, timeout, View(x), peer=dst, tag=tag)
        return self._run(call, lambda: None, async_op, (self._id, _SEND, dst, tag))

    @overload
    def recv(
        self, x: A, src: int, *, tag: int = ..., async_op: Literal[False] = ..., timeout: float | None = ...
    ) -> A: ...
    @overload
    def recv(
        self, x: A, src: int, *, tag: int = ..., async_op: Literal[True], timeout: float | None = ...
    ) -> Handle[A]: ...
    def recv(self, x: Any, src: int, *, tag: int = 0, async_op: bool = False, timeout: float | None = None) -> Any:
        """Overwrites x with the next that rank src sends with this tag."""
        view = View(x, written=True)
        call = self._prepare(_RECEIVE, timeout, None, view, peer=src, tag=tag)
        return self._run(call, view.write_back, async_op, (self._id, _RECEIVE, src, tag))

    def _run(self, call: Callable[[], int], result: Callable[[], Any], async_op: bool, line: Hashable = None) -> Any:
        def complete() -> Any:
            call()
            return result()

        return _background.run(line or self._id, complete, async_op)

    def _prepare(
        self,
        operation: int,
        timeout: float | None,
        source: View | None = None,
        target: View | None = None,
        *,
        reduction: int = 0,
        peer: int = 0,
        tag: int = 0,
        rows: int = 0,
        splits: Sequence[int] = (),
        label: str = "",
    ) -> Callable[[], int]:
        """Returns a function that makes the call, and gives its number in the group."""
        seconds, typed = _wire.seconds(timeout), source or target
        type_name, item_bytes = (typed.type, typed.item_bytes) if typed else (label.encode(), 1)
        source_place = source.place() if source else _NO_ARRAY
        target_place = target.place() if target and operation > _ALL_REDUCE else _NO_ARRAY
        tail = type_name + struct.pack(f"<{len(splits)}Q", *splits) if splits else type_name
        peer, tag = operator.index(peer), operator.index(tag)

        def call() -> int:
            if source:
                source.refresh()  # the input is read only now, after the calls before it have written theirs
            inline = source.bytes if source and source_place[0] <= _wire.INLINE_BYTES else b""
            length = _REQUEST.size - _wire.HEADER.size + len(tail) + len(inline)
            head = _REQUEST.pack(
                length, _wire.COLLECTIVE, operation, reduction, self._id, peer, tag, seconds,
                rows, item_bytes, *source_place, *target_place, len(type_name), len(splits),
            )  # fmt: skip
            return _session.request(
                b"".join((head, tail, inline)),
                source.bytes if source else _wire.NOTHING,
                target.bytes if target else _wire.NOTHING,
            )

        return call


class Flag:
    """Lets any rank have all ranks act at the same step, without their waiting for each other in it.

    Every rank calls poll() once a step. What a rank set before one poll, all ranks get from the next.
    """

    def __init__(self, group: Group) -> None:
        self._group = group
        self._values: list[int] = []

    def set(self, value: int = 1) -> None:
        """Raises the flag with a positive number. It may be called from any thread, or a signal handler."""
        if not 0 < operator.index(value) < 1 << 63:
            raise Error(f"a flag's value is a positive 64-bit number, not {value}")
        self._values.append(value)

    def poll(self, *, timeout: float | None = None) -> int:
        """Returns the largest value that any rank had set by its previous poll, or 0.

        It waits only for a rank that has not yet made that previous poll.
        """
        value = 0
        while self._values:
            value = max(value, self._values.pop())
        return _session.request(_wire.frame(_wire.VOTE, _VOTE.pack(self._group._id, value, _wire.seconds(timeout))))


@functools.cache
def group() -> Group:
    """Returns the group of this role's ranks."""
    return Group(_session.role(), _session.members_of(_session.role()))


@functools.cache
def everyone() -> Group:
    """Returns the group of all roles' ranks, in the job file's order."""
    last = _session.welcome()["roles"][-1]
    return Group("all roles", range(last["first"] + last["size"]))
