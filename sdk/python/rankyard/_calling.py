"""The caller's side of a remote call."""

from __future__ import annotations

import contextlib
import socket
import struct
import threading
import time
from typing import Any

from . import _fragments, _pickling, _session, _wire
from ._background import Handle
from ._errors import Error, PeerLost, Timeout


def _overdue(callee: str, timeout: float) -> Timeout:
    return Timeout(f"the call to {callee} got no answer within {timeout} s")


def _outcome(callee: str, purpose: int, message: bytearray) -> Any:
    """Returns a reply's result, or raises its error."""
    if purpose == _fragments.LOST:
        raise PeerLost(f"{callee}: {message.decode()}")
    try:
        if message[0] == _pickling.PICKLE:
            return _pickling.load(message)
        if message[0] == _pickling.BYTES:
            return bytes(message[1:])
        pickled = message[0] == _pickling.PICKLED_ERROR
        error = _pickling.load_error(message) if pickled else Error(message[1:].decode(errors="replace"))
    except Exception as failure:
        raise Error(f"the answer from {callee} cannot be loaded: {failure}") from failure
    raise error


class Future(Handle[Any]):
    """A remote call that is under way."""

    __slots__ = ("_callee", "_deadline", "_timeout")

    def __init__(self, callee: str, timeout: float) -> None:
        super().__init__()
        self._callee, self._timeout, self._deadline = callee, timeout, time.monotonic() + timeout

    def done(self) -> bool:
        """Reports whether wait() would return or raise at once."""
        return self._finished or time.monotonic() >= self._deadline

    def wait(self, timeout: float | None = None) -> Any:
        """Returns the call's result, or raises its exception. A call that times out may still run."""
        if not self._finished:
            left = self._deadline - time.monotonic()
            if (timeout is None or timeout > left) and not self._block(left):
                raise _overdue(self._callee, self._timeout)
        return super().wait(timeout)

    def _settle(self, purpose: int, message: bytearray) -> None:
        try:
            if time.monotonic() >= self._deadline:
                raise _overdue(self._callee, self._timeout)
            result = _outcome(self._callee, purpose, message)
        except Exception as error:
            self._finish(error=error)
        else:
            self._finish(result)


class Line:
    """A connection for one blocking call at a time, whose caller reads the reply and so needs no other thread."""

    def __init__(self) -> None:
        self._connection = _session.connect()
        self._assembler = _fragments.Assembler()
        self._timeout = 0.0

    def close(self) -> None:
        self._connection.close()

    def call(self, callee: str, index: int, message: _pickling.Parts, timeout: float, idle: list[Line]) -> Any:
        """Makes a call, and then joins the idle lines if it can be used again."""
        try:
            self._limit_waits(timeout)
            for frame in _fragments.frames((_fragments.CALL, index, 0, 0), message):
                self._connection.send(frame)
            purpose, reply = self._reply()
        except BlockingIOError:
            # The call stays in flight, for shutdown's sake, for as long as its line is open.
            threading.Thread(target=self._outlast_call, name="rankyard overdue call", daemon=True).start()
            raise _overdue(callee, timeout) from None
        except BaseException:
            self.close()
            raise
        idle.append(self)
        return _outcome(callee, purpose, reply)

    def _limit_waits(self, timeout: float) -> None:
        """Has the kernel keep the time; Python's own time-outs cost two more system calls each."""
        if timeout != self._timeout:
            limit = struct.pack("ll", *divmod(max(int(min(timeout, 1e9) * 1e6), 1), 1_000_000))
            self._connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, limit)
            self._timeout = timeout

    def _reply(self) -> tuple[int, bytearray]:
        while True:
            kind, body = self._connection.read()
            if kind != _wire.FRAGMENT:
                raise _wire.failure(body)
            if whole := self._assembler.take(body):
                return whole[0][0], whole[1]

    def _outlast_call(self) -> None:
        with contextlib.closing(self), contextlib.suppress(Error, OSError):
            self._limit_waits(float("inf"))
            self._reply()
