"""Turns an index into the rows that a runner is asked for."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

from ._arrays import View, is_tensor
from ._errors import Error


class Selection(NamedTuple):
    """A range from first on, or 64-bit ids. Its shape is that of the index. The runner checks the range of ids."""

    shape: tuple[int, ...]
    first: int = 0
    ids: memoryview | None = None


def select(index: Any, rows: int) -> Selection:
    if isinstance(index, slice):
        try:
            index = range(rows)[index]
        except (TypeError, ValueError) as error:
            raise Error(f"{index} is no slice of rows: {error}") from None
        if index.step == 1:
            return Selection((len(index),), index.start)
    if isinstance(index, range):
        index = import_module("numpy").arange(index.start, index.stop, index.step)
    elif index is Ellipsis:
        return Selection((rows,))
    elif isinstance(index, tuple):
        raise Error("a tensor is indexed by rows alone; take columns from the result, as in t[ids][:, 0]")
    elif type(index) is int and abs(index) < 1 << 62:
        return Selection((), index, None if 0 <= index < rows else View.of_counts([index]).bytes)
    ids = _tensor_ids(index, rows) if is_tensor(index) else _array_ids(index, rows)
    return Selection(tuple(ids.shape), ids=View(ids).bytes)


def _check_mask(mask: Any, rows: int) -> None:
    if mask.shape != (rows,):
        raise Error(f"a mask needs the shape ({rows},), not {tuple(mask.shape)}")


def _tensor_ids(index: Any, rows: int) -> Any:
    if str(index.dtype) == "torch.bool":
        _check_mask(index, rows)
        return index.nonzero()[:, 0]
    if index.numel() and (index.is_floating_point() or index.is_complex()):
        raise Error(f"ids are whole numbers, not {index.dtype}")
    return index.long()


def _array_ids(index: Any, rows: int) -> Any:
    try:
        ids = import_module("numpy").asarray(index)
    except ValueError:
        raise Error(f"ids are whole numbers, not {index!r:.80}") from None
    if ids.dtype.kind == "b":
        _check_mask(ids, rows)
        ids = ids.nonzero()[0]
    if ids.size and ids.dtype.kind not in "iu":
        raise Error(f"ids are whole numbers of at most 64 bits, not {index!r:.80}")
    return ids.astype("int64", copy=False)
