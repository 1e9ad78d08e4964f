"""The caller's side of a remote call."""

from __future__ import annotations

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
        if self._finished and self._error is None:
            return self._result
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
    """A connection for one call at a time, so that a call can be given up without harm to others.

    A blocking caller reads the reply itself, and so needs no other thread.
    """

    def __init__(self, idle: list[Line]) -> None:
        self._connection = _session.connect()
        self._assembler = _fragments.Assembler()
        self._idle = idle  # which it joins when it can be used again

    def close(self) -> None:
        self._connection.close()

    def send(self, callee: str, index: int, message: _pickling.Parts, timeout: float) -> float:
        """Sends a call, and returns its deadline."""
        deadline = time.monotonic() + timeout
        try:
            for frame in _fragments.frames((_fragments.CALL, index, 0, 0), message):
                self._connection.send(frame, deadline)
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise _overdue(callee, timeout) from None
            raise
        return deadline

    def call(self, callee: str, index: int, message: _pickling.Parts, timeout: float) -> Any:
        deadline = self.send(callee, index, message, timeout)
        try:
            reply = self._reply(deadline)
        except TimeoutError:
            # The call stays in flight, for shutdown's sake, for as long as its line is open.
            self.settle_later(Future(callee, 0))
            raise _overdue(callee, timeout) from None
        except BaseException:
            self.close()
            raise
        return _outcome(callee, *reply)

    def settle_later(self, future: Future) -> Future:
        def settle() -> None:
            try:
                reply = self._reply(None)
            except Exception as error:
                self.close()
                future._finish(error=error)
            else:
                future._settle(*reply)

        threading.Thread(target=settle, name="rankyard call", daemon=True).start()
        return future

    def _reply(self, deadline: float | None) -> tuple[int, bytearray]:
        while True:
            kind, body = self._connection.read(deadline)
            if kind != _wire.FRAGMENT:
                raise _wire.failure(body)
            if whole := self._assembler.take(body):
                self._idle.append(self)
                return whole[0][0], whole[1]
