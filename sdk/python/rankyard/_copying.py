"""Copies between a state's arrays and the runner's memory, as fast as memory goes."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

from ._arrays import is_tensor
from ._leaves import Leaf

_PIECE_BYTES = 16 << 20
_MAX_THREADS = 16


def address_of(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _plain_address(array: Any) -> int | None:
    """Returns where an array's bytes are, if they lie in host memory just as a checkpoint has them."""
    if not is_tensor(array):
        return array.__array_interface__["data"][0] if array.flags.c_contiguous else None
    plain = array.is_cpu and array.is_contiguous() and not array.is_conj() and not array.is_neg()
    return array.data_ptr() if plain else None


def _threads() -> int:
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() else len(os.sched_getaffinity(0))


def _move(pieces: list[tuple[int, int, int]]) -> None:
    """Threads take pieces as they come, where PyTorch's would all wait for the slowest at each tensor."""
    remaining = iter(pieces)

    def work() -> None:
        for piece in remaining:
            ctypes.memmove(*piece)

    count = min(_threads(), _MAX_THREADS, sum(size for _, _, size in pieces) // _PIECE_BYTES)
    helpers = [threading.Thread(target=work, name="rankyard copy") for _ in range(count - 1)]
    for helper in helpers:
        helper.start()
    try:
        work()
    finally:
        for helper in helpers:
            helper.join()


def _within(memory: mmap.mmap, at: int, like: Any) -> Any:
    if is_tensor(like):
        return sys.modules["torch"].frombuffer(memory, dtype=like.dtype, count=like.numel(), offset=at).view(like.shape)
    return sys.modules["numpy"].ndarray(like.shape, like.dtype, memory, at)


def _copy(memory: mmap.mmap, placed: Iterable[tuple[Leaf, int]], *, saving: bool) -> None:
    start, pieces = address_of(memory), []
    for leaf, at in placed:
        if not leaf.bytes or leaf.served:
            continue
        # Right after a step, PyTorch's own threads are still spinning, and would crowd out ours.
        if not (saving and is_tensor(leaf.array)) and (address := _plain_address(leaf.array)) is not None:
            to, source = (start + at, address) if saving else (address, start + at)
            starts = range(0, leaf.bytes, _PIECE_BYTES)
            pieces += [(to + done, source + done, min(_PIECE_BYTES, leaf.bytes - done)) for done in starts]
            continue
        staged = _within(memory, at, leaf.array)
        target, given = (staged, leaf.array) if saving else (leaf.array, staged)
        if is_tensor(target):
            target.copy_(given)
        else:
            target[...] = given
    _move(pieces)


def copy_out(leaves: Iterable[Leaf], memory: mmap.mmap) -> None:
    """Copies leaves that have been laid out."""
    _copy(memory, ((leaf, leaf.at) for leaf in leaves), saving=True)


def copy_in(placed: Iterable[tuple[Leaf, int]], memory: mmap.mmap) -> None:
    """Fills each leaf from an offset."""
    _copy(memory, placed, saving=False)
