"""Turns an index into the rows that a runner is asked for."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

from ._arrays import View, is_tensor
from ._elements import name_of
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
    ids = _as_array(index)
    if str(ids.dtype).endswith("bool"):
        if ids.shape != (rows,):
            raise Error(f"a mask needs the shape ({rows},), not {tuple(ids.shape)}")
        ids = ids.nonzero()[:, 0] if is_tensor(ids) else ids.nonzero()[0]
    return Selection(tuple(ids.shape), ids=View(as_ids(ids)).bytes)


def _as_array(given: Any) -> Any:
    try:
        return given if is_tensor(given) else import_module("numpy").asarray(given)
    except ValueError:
        raise Error(f"ids are whole numbers, not {given!r:.80}") from None


def as_ids(given: Any) -> Any:
    """Returns int64 of the kind that was given."""
    ids = _as_array(given)
    if 0 not in ids.shape and not name_of(ids.dtype).startswith(("int", "uint")):
        raise Error(f"ids are whole numbers of at most 64 bits, not {given!r:.80}")
    if not is_tensor(ids) and ids.dtype.name == "uint64" and ids.size and int(ids.max()) >> 63:
        raise Error(f"the id {ids.max()} is out of range")
    return ids.long() if is_tensor(ids) else ids.astype("int64", copy=False)
