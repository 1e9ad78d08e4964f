"""The arrays of a checkpoint's state, and moving their bytes."""

from __future__ import annotations

import ast
import bisect
import dataclasses
import math
import operator
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._arrays import View, is_tensor
from ._errors import Error
from ._tensor import DistTensor


@dataclasses.dataclass(frozen=True, eq=False)
class Sharded:
    """This rank's part of a larger array: shape is the whole's, and offset is where the part starts in it.

    A single number as the offset means along axis 0.
    """

    array: Any
    shape: Sequence[int]
    offset: Sequence[int] | int


class _ServedRows(NamedTuple):
    """Stands in for a rank's share of a DistTensor, which its runner moves."""

    shape: tuple[int, ...]
    dtype: Any


def is_sharded(value: Any) -> bool:
    return isinstance(value, Sharded | DistTensor) or is_dtensor(value)


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    if isinstance(value, Sharded | DistTensor):
        return True
    return is_tensor(value) or (numpy is not None and isinstance(value, numpy.ndarray))


def is_dtensor(value: Any) -> bool:
    module = sys.modules.get("torch.distributed.tensor") or sys.modules.get("torch.distributed._tensor")
    return module is not None and isinstance(value, getattr(module, "DTensor", ()))


def numpy_type(name: str) -> Any:
    import numpy

    return numpy.lib.format.descr_to_dtype(ast.literal_eval(name)) if name.startswith("[") else numpy.dtype(name)


def _local_shard(tensor: Any) -> Sharded:
    if any(placement.is_partial() for placement in tensor.placements):
        raise ValueError("it is a DTensor whose reduction is still pending")
    (chunk,) = tensor.__create_chunk_list__()
    local = tensor.detach().to_local()
    return Sharded(local.view(chunk.sizes) if not local.numel() else local, tensor.shape, chunk.offsets)


class Leaf:
    """One rank's array under its name in a checkpoint."""

    __slots__ = ("adapts", "array", "at", "bytes", "item_bytes", "name", "offset", "served", "type", "whole")

    def __init__(self, name: str, value: Any, adapts: bool = False) -> None:
        self.name, self.adapts, self.at, self.served = name, adapts, 0, 0
        self.whole: list[int] = []
        self.offset: list[int] = []
        try:
            if isinstance(value, DistTensor):
                self._take_served(value)
            else:
                self._take(_local_shard(value) if is_dtensor(value) else value)
        except (TypeError, ValueError) as error:
            raise Error(f"{name!r} cannot be in a checkpoint: {error}") from None
        self.item_bytes: int = self.array.dtype.itemsize
        self.bytes: int = math.prod(self.array.shape) * self.item_bytes

    def _take_served(self, tensor: DistTensor) -> None:
        self.array: Any = _ServedRows((len(tensor._own), *tensor.shape[1:]), tensor.dtype)
        self.served, self.type = tensor._open_id(), tensor._elements.name
        self.whole, self.offset = list(tensor.shape), [tensor._own.start] + [0] * (len(tensor.shape) - 1)

    def _take(self, value: Any) -> None:
        if isinstance(value, Sharded):
            self.whole = [operator.index(length) for length in value.shape]
            start = value.offset if hasattr(value.offset, "__len__") else [value.offset] + [0] * (len(self.whole) - 1)
            self.offset, value = [operator.index(index) for index in start], value.array  # type: ignore[union-attr]
        if is_tensor(value):
            if value.layout is not sys.modules["torch"].strided or value.is_quantized or value.is_nested:
                raise ValueError("it is not a dense tensor")
            if value.is_meta or (value.numel() and not value.data_ptr()):
                raise ValueError("it holds no values")
            self.array, self.type = value.detach(), str(value.dtype).removeprefix("torch.")
        elif not is_array(value) or value.dtype.hasobject or hasattr(value, "mask"):
            raise ValueError("it must be a tensor, or a NumPy array with no objects and no mask")
        else:
            fields = value.dtype.names and sys.modules["numpy"].lib.format.dtype_to_descr(value.dtype)
            self.array, self.type = value, str(fields or value.dtype)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name, "type": self.type, "item_bytes": self.item_bytes, "shape": self.array.shape,
            "whole": self.whole, "offset": self.offset, "adapts": self.adapts, "at": self.at, "served": self.served,
        }  # fmt: skip

    def identity(self) -> Any:
        """Is equal for two names of one array, as with tied weights."""
        array = self.array
        if self.served:
            return self.served
        if is_tensor(array):
            return array.data_ptr(), array.device, array.dtype, array.shape, array.stride(), array.is_conj()
        return array.__array_interface__["data"][0], array.dtype, array.shape, array.strides


def lay_out(leaves: Sequence[Leaf], *, share: bool) -> tuple[list[Leaf], int]:
    """Gives each leaf its offset, and returns those that need copying and the bytes that they take."""
    first: dict[Any, Leaf] = {}
    size = 0
    for number, leaf in enumerate(leaves):
        original = first.setdefault(leaf.identity() if share else number, leaf)
        if original is leaf:
            leaf.at, size = size, size + -(-leaf.bytes // 64) * 64
        leaf.at = original.at
    return list(first.values()), size


class Tape:
    """Leaves that have been laid out, as the one array that a request reads or writes. A slice lies within one."""

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        self._leaves = [leaf for leaf in leaves if leaf.bytes]
        self._starts = [leaf.at for leaf in self._leaves]
        self._open: dict[int, Any] = {}

    def _find(self, span: slice) -> tuple[int, Leaf, slice]:
        number = bisect.bisect_right(self._starts, span.start) - 1
        leaf = self._leaves[number]
        return number, leaf, slice(span.start - leaf.at, span.stop - leaf.at)

    def __getitem__(self, span: slice) -> memoryview:
        if span.start == span.stop:
            return memoryview(b"")
        number, leaf, within = self._find(span)
        if not is_tensor(leaf.array):
            return (self._open.get(number) or self._open.setdefault(number, View(leaf.array))).bytes[within]  # type: ignore[no-any-return]
        if number not in self._open:  # a GPU's tensor comes to the host a slice at a time
            flat = leaf.array.resolve_conj().resolve_neg().contiguous().view(-1)
            self._open[number] = flat.as_strided(flat.shape, (1,)).view(sys.modules["torch"].uint8)
        return View(self._open[number][within]).bytes

    def __setitem__(self, span: slice, data: memoryview) -> None:
        number, leaf, within = self._find(span)
        (self._open.get(number) or self._open.setdefault(number, View(leaf.array, written=True))).bytes[within] = data

    def write_back(self) -> None:
        for view in self._open.values():
            view.write_back()
        self._open.clear()
