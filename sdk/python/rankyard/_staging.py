"""Copies a state into the runner's memory."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import mmap
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import _copying, _session, _wire
from ._errors import Error
from ._leaves import Leaf

_SLOTS = 2
_MADV_POPULATE_READ = 22  # from Linux 5.14; shared pages become writable too, and many at a time
_TOUCH_BYTES = 16 << 20  # at a time, since the process can map nothing else meanwhile
_SAMPLE_BYTES = 64
_SMALL_BYTES = 64 << 10


def _touch(memory: mmap.mmap) -> None:
    """Enters every page into this process's tables, which costs several times as much as filling it."""
    start, libc = _copying.address_of(memory), ctypes.CDLL(None)
    for offset in range(0, len(memory), _TOUCH_BYTES):
        size = min(_TOUCH_BYTES, len(memory) - offset)
        if libc.madvise(ctypes.c_void_p(start + offset), ctypes.c_size_t(size), _MADV_POPULATE_READ):
            memory[offset : offset + size : mmap.PAGESIZE]  # only a read, since it may hold a save


class Buffers:
    """This rank's buffers in its runner, one for each slot. They stay mapped."""

    def __init__(self, manager: dict[str, Any]) -> None:
        self._manager = manager
        self._memory: list[mmap.mmap | None] = [None] * _SLOTS
        self._touched = [False] * _SLOTS
        self._locks = [threading.Lock() for _ in range(_SLOTS)]
        self._prepared = -1

    def get(self, slot: int, size: int, *, touched: bool = True) -> mmap.mmap | None:
        """Returns a buffer of at least a size, or None if the node has no room for that."""
        with self._locks[slot]:
            memory = self._memory[slot]
            if memory is None or len(memory) < size:
                if (memory := self._reserve(slot, max(size, 1))) is None:
                    return None
                self._memory[slot], self._touched[slot] = memory, False
            if touched and not self._touched[slot]:
                _touch(memory)
                self._touched[slot] = True
            return memory

    def _reserve(self, slot: int, size: int) -> mmap.mmap | None:
        reserve = {"slot": slot, "bytes": size}
        body, descriptor = _session.request_memory(_wire.json_frame(_wire.CHECKPOINT, reserve=reserve, **self._manager))
        (granted,) = _wire.WORD.unpack(body)
        if granted < size:
            os.close(descriptor)
            return None
        return _wire.map_memory(descriptor, granted)

    def prepare(self, size: int) -> None:
        """Has both ready for a state of about this size, without waiting."""
        if size <= self._prepared:
            return
        self._prepared = roomy = size + size // 256 + (64 << 10)

        def reserve_all() -> None:
            with contextlib.suppress(Error, OSError):  # a save will meet it again
                for slot in range(_SLOTS):
                    self.get(slot, roomy)

        threading.Thread(target=reserve_all, name="rankyard buffers", daemon=True).start()


def _fingerprint(leaf: Leaf) -> tuple[Any, ...]:
    """PyTorch counts changes in place, but not those through .data or from a fused kernel; a few bytes show those."""
    tensor = leaf.array
    if not (tensor.is_cpu and tensor.is_contiguous()):
        return (tensor._version,)
    offsets = (0, leaf.bytes // 2, leaf.bytes - _SAMPLE_BYTES)
    return tensor._version, *(ctypes.string_at(tensor.data_ptr() + offset, _SAMPLE_BYTES) for offset in offsets)


def can_overlap(leaf: Leaf) -> bool:
    return leaf.bytes > _SMALL_BYTES and not leaf.array.is_inference()


class Overlap:
    """A copy that runs beside the next forward and backward pass. Any optimizer's step waits for it.

    Only then is it handed over, with a problem if a tensor has changed, or "".
    """

    def __init__(self, leaves: list[Leaf], memory: mmap.mmap, hand_over: Callable[[str, float], object]) -> None:
        from torch.optim.optimizer import register_optimizer_step_pre_hook

        self._leaves, self._memory, self._hand_over = leaves, memory, hand_over
        self._before = [_fingerprint(leaf) for leaf in leaves]
        self._problem, self._finished, self._process = "", False, os.getpid()
        cuda = sys.modules["torch"].cuda
        streams = [cuda.Stream(device) for device in {leaf.array.device for leaf in leaves if leaf.array.is_cuda}]
        for stream in streams:
            stream.wait_stream(cuda.current_stream(stream.device))
        self._hook = register_optimizer_step_pre_hook(lambda *_: self._wait())
        self._thread = threading.Thread(target=self._copy, args=(streams,), name="rankyard copy")
        self._thread.start()
        atexit.register(self.finish)

    def _copy(self, streams: list[Any]) -> None:
        try:
            for stream in streams:
                sys.modules["torch"].cuda.set_stream(stream)
            _copying.copy_out(self._leaves, self._memory)
        except Exception as error:
            self._problem = f"copying its state: {error}"

    def _wait(self) -> None:
        if self._finished or os.getpid() != self._process:
            return
        started = time.perf_counter()
        self._thread.join()
        self._finished, problem = True, self._problem
        for leaf, before in zip(self._leaves, self._before, strict=True):
            if not problem and _fingerprint(leaf) != before:
                problem = f"{leaf.name!r} was changed before the optimizer's step, while overlap=True was copying it"
        self._leaves = []
        self._hand_over(problem, time.perf_counter() - started)

    def finish(self) -> None:
        self._wait()
        self._hook.remove()  # not in the hook itself: PyTorch is going through them then
        atexit.unregister(self.finish)
