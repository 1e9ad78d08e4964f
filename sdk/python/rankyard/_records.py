"""Strings of bytes, packed into one buffer."""

from __future__ import annotations

import array
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

from ._arrays import View, is_tensor
from ._errors import Error

_CHUNK = 4096
_COPIED_BYTES = 4 << 20


def as_bytes(buffer: Any) -> memoryview:
    numpy = sys.modules.get("numpy")
    if is_tensor(buffer) or (numpy is not None and isinstance(buffer, numpy.ndarray)):
        return View(buffer).bytes
    view = memoryview(buffer)
    return view.cast("B") if view.nbytes and view.c_contiguous else memoryview(view.tobytes())


def as_words(numbers: Any) -> memoryview:
    """Returns whole numbers in 64 bits each, with no copy if they are that already."""
    if hasattr(numbers, "dtype"):
        import numpy

        numbers = numpy.asarray(numbers.cpu() if is_tensor(numbers) else numbers)
        if numbers.ndim != 1 or numbers.dtype.kind not in "iu":
            raise TypeError(f"they are {numbers.dtype} of shape {numbers.shape}, not a row of whole numbers")
        return as_bytes(numbers.astype("<i8", copy=False)).cast("q") if len(numbers) else memoryview(array.array("q"))
    if isinstance(numbers, memoryview) and numbers.format == "q" and numbers.c_contiguous:
        return numbers
    return memoryview(array.array("q", numbers))


class Records(Sequence[bytes]):
    """A sequence of bytes, each made only when it is asked for. Record i is data[offsets[i]:offsets[i + 1]].

    data and offsets are memoryviews, which numpy.asarray takes without a copy.
    """

    __slots__ = ("data", "offsets")

    def __init__(self, data: Any, offsets: Any) -> None:
        try:
            self.data: memoryview = as_bytes(data)
            self.offsets: memoryview = as_words(offsets)
        except (TypeError, OverflowError) as error:
            raise Error(f"packed records are a buffer and its offsets: {error}") from None
        if not len(self.offsets):
            raise Error("there must be one more offset than records, so at least one")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<rankyard.Records: {len(self)}, of {self.offsets[-1] - self.offsets[0]} bytes>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.data.tobytes(), array.array("q", self.offsets.tobytes()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Records | list | tuple):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    __hash__ = None  # type: ignore[assignment]

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...
    def __getitem__(self, index: int | slice) -> bytes | list[bytes]:
        try:
            chosen = range(len(self))[index]
        except IndexError:
            raise IndexError(f"there is no record {index} among {len(self)}") from None
        if isinstance(chosen, int):
            return self.data[self.offsets[chosen] : self.offsets[chosen + 1]].tobytes()
        if not chosen or chosen.step != 1:
            return [self[number] for number in chosen]
        bounds = self.offsets[chosen.start : chosen.stop + 1].tolist()
        first, last = bounds[0], bounds[-1]
        if last - first > _COPIED_BYTES:
            return [self.data[start:end].tobytes() for start, end in itertools.pairwise(bounds)]
        joined = self.data[first:last].tobytes()  # bytes are cut in half the time that a memoryview is
        return [joined[start - first : end - first] for start, end in itertools.pairwise(bounds)]

    def __iter__(self) -> Iterator[bytes]:
        average = (self.offsets[-1] - self.offsets[0]) // max(len(self), 1)
        chunk = max(min(_CHUNK, _COPIED_BYTES // 2 // (average + 1)), 1)
        return itertools.chain.from_iterable(self[start : start + chunk] for start in range(0, len(self), chunk))


def pack(records: Iterable[Any], noun: str = "record") -> Records:
    if isinstance(records, Records):
        return records
    if isinstance(records, bytes | bytearray | str) or not isinstance(records, Iterable):
        raise Error(f"{noun}s are an iterable of bytes, or rankyard.Records, not {type(records).__name__}")
    given = records if isinstance(records, list) else list(records)
    if not set(map(type, given)) <= {bytes, bytearray}:
        given = [_record(record, noun, number) for number, record in enumerate(given)]
    return Records(b"".join(given), itertools.accumulate(map(len, given), initial=0))


def _record(record: Any, noun: str, number: int) -> memoryview:
    try:
        return as_bytes(record)
    except TypeError:
        advice = "; encode() it" if isinstance(record, str) else ""
        raise Error(f"{noun} {number} is a {type(record).__name__}, not bytes{advice}: {record!r:.80}") from None
