"""Calls that run beside their caller."""

from __future__ import annotations

import atexit
import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from ._errors import Timeout

T = TypeVar("T")

_IDLE_SECONDS = 10.0
_EXIT_PATIENCE = 10.0

progress = object()  # replaced whenever a call in the background ends


class Handle(Generic[T]):
    """A call that is under way."""

    __slots__ = ("_error", "_finished", "_result", "_unfinished", "_when_awaited")

    def __init__(self, when_awaited: Callable[[], None] | None = None) -> None:
        self._when_awaited = when_awaited
        # A bare lock, held until the end: concurrent.futures would halve the rate of remote calls.
        self._unfinished = threading.Lock()
        self._unfinished.acquire()
        self._finished = False
        self._result: Any = None
        self._error: BaseException | None = None

    def done(self) -> bool:
        """Reports whether wait() would return or raise at once."""
        return self._finished

    def wait(self, timeout: float | None = None) -> T:
        """Returns the call's result, or raises its error. If this time-out passes first, the call goes on."""
        if not self._block(timeout):
            raise Timeout(f"the call is still under way after {timeout} s")
        if self._error is not None:
            raise self._error
        result: T = self._result
        return result

    def _block(self, timeout: float | None) -> bool:
        if self._when_awaited is not None and not self._finished:
            self._when_awaited()
        limit = -1 if timeout is None else min(max(timeout, 0), threading.TIMEOUT_MAX)
        if not self._finished and self._unfinished.acquire(timeout=limit):
            self._unfinished.release()
        return self._finished

    def _finish(self, result: Any = None, error: BaseException | None = None) -> None:
        self._result, self._error, self._finished = result, error, True
        self._unfinished.release()


class Threads:
    """Runs tasks that may wait for each other, on as few threads as that takes.

    While tasks are queued, some thread is always idle or starting. So none waits for
    a blocked one, yet a flood of short tasks does not get a thread each.
    """

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle: list[None] = []  # a counter whose append and pop are atomic

    def run(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)
        if not self._idle:
            self._add_thread()

    def has_backlog(self) -> bool:
        return not self._tasks.empty()

    def _add_thread(self) -> None:
        self._idle.append(None)
        threading.Thread(target=self._work, name="rankyard", daemon=True).start()

    def _work(self) -> None:
        while True:
            try:
                task = self._tasks.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                task = None
            self._idle.pop()
            if not self._idle and self.has_backlog():
                self._add_thread()
            if task is None:
                return
            task()
            task = None  # its arguments may be large
            self._idle.append(None)


class _Lines:
    """Runs calls in the background, those of one line in the order in which they were made."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # guards pending
        self.pending: dict[Hashable, deque[tuple[Callable[[], Any], Handle[Any]]]] = {}
        self.threads = Threads()

    def submit(
        self, line: Hashable, call: Callable[[], T], when_awaited: Callable[[], None] | None = None
    ) -> Handle[T]:
        handle: Handle[T] = Handle(when_awaited)
        with self.lock:
            calls = self.pending.setdefault(line, deque())
            calls.append((call, handle))
            if len(calls) == 1:
                self.threads.run(lambda: self._drain(line))
        return handle

    def _drain(self, line: Hashable) -> None:
        global progress
        calls, more = self.pending[line], True
        while more:
            call, handle = calls[0]
            result, error = None, None
            try:
                result = call()
            except BaseException as raised:
                error = raised
            progress = object()
            with self.lock:
                calls.popleft()
                if not (more := bool(calls)):
                    del self.pending[line]
            handle._finish(result, error)


_lines = _Lines()


def run(line: Hashable, call: Callable[[], T], in_background: bool) -> T | Handle[T]:
    """Makes a call after all earlier ones of its line."""
    if in_background:
        return _lines.submit(line, call)
    if line in _lines.pending:
        return _lines.submit(line, call).wait()
    return call()


def is_busy(line: Hashable) -> bool:
    return line in _lines.pending


def submit(line: Hashable, call: Callable[[], T], when_awaited: Callable[[], None]) -> Handle[T]:
    """Is run in the background, for a call that wants to know when someone waits for it."""
    return _lines.submit(line, call, when_awaited)


@atexit.register
def _finish_pending() -> None:
    """Gives calls that were never waited for a moment, since other ranks may need them."""
    deadline = time.monotonic() + (0 if hasattr(sys, "last_value") else _EXIT_PATIENCE)
    with _lines.lock:
        handles = [calls[-1][1] for calls in _lines.pending.values()]
    for handle in handles:
        handle._block(deadline - time.monotonic())


def _forget_pending() -> None:
    global _lines
    _lines = _Lines()


os.register_at_fork(after_in_child=_forget_pending)
