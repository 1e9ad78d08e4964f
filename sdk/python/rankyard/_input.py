"""What a request reads from the rank."""

from __future__ import annotations

import bisect


class Input:
    """Buffers laid end to end, as the one array that a request reads. A slice lies within one."""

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
        number = bisect.bisect_right(self._starts, span.start) - 1
        return self._buffers[number][span.start - self._starts[number] : span.stop - self._starts[number]]
