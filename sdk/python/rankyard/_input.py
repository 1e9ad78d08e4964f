"""A request's arrays in the rank's own memory."""

from __future__ import annotations

import bisect


class Input:
    """Buffers laid end to end, as the one array that a request reads or writes. A slice lies within one."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._buffers: list[memoryview] = []

    def add(self, buffer: memoryview) -> int:
        """Returns where it starts."""
        start = self._starts[-1] + len(self._buffers[-1]) if self._starts else 0
        if len(buffer):
            self._starts.append(start)
            self._buffers.append(buffer.cast("B"))
        return start

    def __getitem__(self, span: slice) -> memoryview:
        if span.start == span.stop:
            return memoryview(b"")
        number = bisect.bisect_right(self._starts, span.start) - 1
        return self._buffers[number][span.start - self._starts[number] : span.stop - self._starts[number]]

    def __setitem__(self, span: slice, data: memoryview) -> None:
        self[span][:] = data
