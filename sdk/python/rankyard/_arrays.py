"""NumPy arrays and PyTorch tensors, seen as bytes."""

from __future__ import annotations

import array as stdlib_array
import contextlib
import ctypes
import math
import operator
import os
import sys
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _background, _session, _wire
from ._errors import Error

if TYPE_CHECKING:
    import numpy.typing as npt

# The arrays that empty() made: their addresses' ranges, and the runner's ids for them.
_regions: dict[range, int] = {}
_type_names: dict[Any, bytes] = {}


class View:
    """An array's bytes in host memory, in C order: its own if they are that already, or else a copy."""

    __slots__ = ("array", "as_of", "bytes", "item_bytes", "plain", "type")

    def __init__(self, array: Any, written: bool = False) -> None:
        self.array, self.as_of = array, _background.progress
        self.plain = _plain_tensor(array) if is_tensor(array) else _plain_array(array, written)
        dtype = array.dtype
        self.type = _type_names.get(dtype) or _type_names.setdefault(dtype, _name_of(dtype))
        self.item_bytes: int = max(dtype.itemsize, 1)
        self.bytes = _bytes_of(self.plain)

    @classmethod
    def of_counts(cls, counts: Sequence[int]) -> View:
        """Returns 64-bit integers, without needing NumPy."""
        view = cls.__new__(cls)
        view.array = view.plain = stdlib_array.array("q", counts)
        view.type, view.item_bytes, view.bytes = b"row count", 8, memoryview(view.array).cast("B")
        return view

    def place(self) -> tuple[int, int, int]:
        """Returns its size, and its region and offset if it is in shared memory."""
        size = len(self.bytes)
        if size > _wire.INLINE_BYTES and _regions:
            address = self.plain.data_ptr() if is_tensor(self.plain) else self.plain.__array_interface__["data"][0]
            for addresses, region in list(_regions.items()):
                if address in addresses:
                    return size, region, address - addresses.start
        return size, 0, 0

    def refresh(self) -> None:
        """Makes a copy again if a call in the background may have written to the array since."""
        if self.plain is self.array or self.as_of is _background.progress:
            pass
        elif is_tensor(self.array):
            self.plain.copy_(self.array.detach())
        else:
            self.plain[...] = self.array

    def write_back(self) -> Any:
        if self.plain is self.array:
            pass
        elif is_tensor(self.array):
            self.array.detach().copy_(self.plain)
        else:
            self.array[...] = self.plain
        return self.array

    def new(self, shape: Sequence[int]) -> View:
        """Returns an uninitialised array of the same kind and type, in host memory."""
        if is_tensor(self.plain):
            return View(self.plain.new_empty(shape))
        return View(sys.modules["numpy"].empty(shape, self.plain.dtype))

    def like(self, original: View) -> Any:
        """Returns the array, on the original's device."""
        return self.array.to(original.array.device) if is_tensor(self.array) else self.array


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _name_of(dtype: Any) -> bytes:
    return str(dtype).removeprefix("torch.").encode()


def _plain_array(array: Any, written: bool) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(array, numpy.ndarray):
        raise Error(f"a collective takes a NumPy array or a PyTorch tensor, not {type(array).__name__}")
    if array.dtype.hasobject:
        raise Error("an array of Python objects cannot be sent")
    flags = array.flags
    if written and not flags.writeable:
        raise Error("the array is read-only, and this call writes to it")
    return array if flags.c_contiguous else array.copy(order="C")


def _plain_tensor(tensor: Any) -> Any:
    if tensor.layout is not sys.modules["torch"].strided or tensor.is_meta or tensor.is_quantized:
        raise Error("only a dense tensor that holds its values can be sent")
    if tensor.is_cpu and tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
        plain = tensor
    else:
        plain = tensor.detach().resolve_conj().resolve_neg().contiguous().cpu()
    if plain.numel() and not plain.data_ptr():
        raise Error(f"a {type(tensor).__name__} has no memory of its own; send its local tensor")
    return plain


def _bytes_of(plain: Any) -> memoryview:
    if not plain.nbytes:
        return _wire.NOTHING
    if is_tensor(plain):
        memory: Any = (ctypes.c_char * plain.nbytes).from_address(plain.data_ptr())
        memory.owner = plain  # the bytes may outlive everything else that refers to the tensor
        return memoryview(memory).cast("B")
    try:
        return memoryview(plain).cast("B")
    except (TypeError, ValueError):  # a type that the buffer protocol has no code for
        return memoryview(plain.reshape(-1).view("uint8"))


def empty(shape: int | Sequence[int], dtype: npt.DTypeLike = "float64") -> npt.NDArray[Any]:
    """Returns a NumPy array in memory that is shared with the runner, so that collectives on it copy nothing.

    So do those on a contiguous slice of it, and on torch.from_numpy of either.
    """
    import numpy

    dimensions = tuple(map(operator.index, shape)) if isinstance(shape, Sequence) else (operator.index(shape),)
    resolved = numpy.dtype(dtype)
    if resolved.hasobject or any(length < 0 for length in dimensions):
        raise Error(f"there can be no shared array of shape {dimensions} and type {resolved}")
    size = max(math.prod(dimensions) * resolved.itemsize, 1)
    body, descriptor = _session.request_memory(_wire.frame(_wire.ALLOCATE, _wire.WORD.pack(size)))
    memory = _wire.map_memory(descriptor, size)
    array: npt.NDArray[Any] = numpy.ndarray(dimensions, resolved, buffer=memory)
    start = array.__array_interface__["data"][0]
    addresses = range(start, start + size)
    _regions[addresses] = _wire.WORD.unpack(body)[0]
    weakref.finalize(array, _free, addresses, os.getpid())  # every view keeps this array alive
    return array


def _free(addresses: range, owner: int) -> None:
    region = _regions.pop(addresses)
    if os.getpid() == owner:
        with contextlib.suppress(Error):  # without a runner, it is free already
            connection = _session.borrow()
            connection.send(_wire.frame(_wire.FREE, _wire.WORD.pack(region)))
            _session.give_back(connection)
