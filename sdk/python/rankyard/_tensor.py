"""A table that the runners hold, split by rows over the job's nodes."""

from __future__ import annotations

import contextlib
import math
import os
import struct
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from . import _filling, _partition, _session, _wire
from ._arguments import PathLike, whole_number
from ._arrays import View
from ._elements import Elements
from ._errors import Error
from ._input import Input
from ._selection import Selection, select

InitFunc = Callable[[tuple[int, ...], Any], Any]

_READ, _WRITE, _ADD = range(3)
_ROWS = struct.Struct("<IBBBqqq")


def ask(timeout: float | None, given: Input | None = None, **request: Any) -> Any:
    return _session.ask(_wire.json_frame(_wire.TENSOR, timeout=_wire.json_seconds(timeout), **request), given)


@contextlib.contextmanager
def telling_the_others(timeout: float | None, **request: Any) -> Iterator[None]:
    """Takes part in a collective call with what went wrong here, so that no rank waits in vain."""
    try:
        yield
    except Exception as error:
        with contextlib.suppress(Error):
            ask(timeout, problem=str(error) if isinstance(error, Error) else repr(error), **request)
        raise


def _release(number: int, process: int) -> None:
    if os.getpid() == process:  # a forked child only borrows it
        with contextlib.suppress(Error):  # without a runner, it is free already
            ask(None, tensor=number, release={})


class DistTensor:
    """Rows that any rank reads and writes by index. All ranks of a role create it, or attach to its name, together."""

    def __init__(
        self,
        shape: int | Sequence[int],
        dtype: Any,
        name: str | None = None,
        *,
        init_func: InitFunc | None = None,
        persistent: bool = False,
        partition: Sequence[int] | _partition.DGLPartition | PathLike | None = None,
        timeout: float | None = None,
    ) -> None:
        with telling_the_others(timeout, open={}):
            elements, lengths = Elements.of(dtype), shape if hasattr(shape, "__iter__") else [shape]
            if name is not None and not (isinstance(name, str) and name):
                raise Error(f"a tensor's name is a string or None, not {name!r}")
            if init_func is not None and not callable(init_func):
                raise Error(f"init_func is a function of a shape and a dtype, not {init_func!r:.80}")
            request = {
                "name": name or "", "shape": [whole_number("a length", length) for length in lengths],
                "type": elements.name, "torch": elements.torch, "persistent": bool(persistent),
                "fills": init_func is not None, "partition": _partition.describe(partition),
            }  # fmt: skip
        described = ask(timeout, open=request)
        self._take(described, elements)
        if init_func is not None and described.get("unfilled"):
            self._fill(init_func, timeout)

    @classmethod
    def attach(cls, name: str, *, timeout: float | None = None) -> DistTensor:
        """Waits until someone has created and filled the tensor of this name. One rank alone may call it."""
        return cls._of(ask(timeout, attach=str(name)))

    @classmethod
    def _of(cls, described: dict[str, Any], *, held: bool = True) -> DistTensor:
        tensor = cls.__new__(cls)
        tensor._take(described, Elements.named(described["type"], described["torch"]), held=held)
        return tensor

    def _take(self, described: dict[str, Any], elements: Elements, *, held: bool = True) -> None:
        self._id: int = described["id"]
        self._elements, self._own, self.dtype = elements, range(*described["own"]), elements.dtype
        self.name: str = described["name"]
        self.shape: tuple[int, ...] = tuple(described["shape"])
        self.partition: tuple[int, ...] = tuple(described["bounds"])
        self.local_rows = range(*described["local"])
        self._hold = weakref.finalize(self, _release, self._id, os.getpid() if held else 0)
        self._hold.atexit = False  # type: ignore[misc]  # the runner sees a rank end

    def _beside(self, purpose: str, shape: Sequence[int], dtype: str, timeout: float | None) -> DistTensor:
        """Creates an unnamed tensor whose rows lie where this one's do."""
        request = {"shape": shape, "type": dtype, "torch": True, "partition": {"like": self._id}}
        return self._of(ask(timeout, open=request | {"purpose": f"{self.name}.{purpose}"}))

    def _fill(self, init_func: InitFunc, timeout: float | None) -> None:
        with telling_the_others(timeout, tensor=self._id, filled={}), _filling.separate_streams() as seed_for:
            for rows in _filling.pieces(self._own, self.shape[1:], self.dtype.itemsize):
                seed_for(rows.start)
                shape = (len(rows), *self.shape[1:])
                made = init_func(shape, self.dtype)
                try:
                    values = self._elements.convert(made, shape, rounding=True)
                except Error as error:
                    raise Error(f"what init_func returned: {error}") from None
                self._move(_WRITE, Selection((len(rows),), rows.start), values)
        ask(timeout, tensor=self._id, filled={})

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"DistTensor({self.shape}, {self._elements.name}, {self.name!r})"

    __iter__ = None  # or Python would ask for one row after another

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise Error("a DistTensor is read by index, as in t[a:b], or all of it by t[:]")

    def __reduce__(self) -> tuple[Any, ...]:
        return _borrow, (self._open_id(), self._elements.torch)

    def __copy__(self) -> DistTensor:
        return self

    def __deepcopy__(self, memo: object) -> DistTensor:
        return self

    def __getitem__(self, index: Any) -> Any:
        rows = select(index, self.shape[0])
        result = self._elements.empty(rows.shape + self.shape[1:])
        self._move(_READ, rows, result)
        return result if result.shape or self._elements.torch else result[()]

    def __setitem__(self, index: Any, values: Any) -> None:
        self._put(_WRITE, index, values)

    def add(self, ids: Any, values: Any) -> None:
        """Adds on the owning nodes, so that concurrent adds and repeated ids all count."""
        self._put(_ADD, ids, values)

    def _put(self, action: int, index: Any, values: Any) -> None:
        rows = select(index, self.shape[0])
        self._move(action, rows, self._elements.convert(values, rows.shape + self.shape[1:]))

    def _move(self, action: int, rows: Selection, array: Any) -> None:
        listed, count = rows.ids is not None, math.prod(rows.shape)
        frame = _ROWS.pack(
            _ROWS.size - _wire.HEADER.size, _wire.ROWS, action, listed, self._open_id(), rows.first, count
        )
        ids, data = rows.ids or _wire.NOTHING, View(array).bytes
        if action == _READ:
            _session.move_rows(frame, ids, data, len(data))
        else:
            given = Input()
            given.add(ids)
            given.add(data)
            _session.move_rows(frame, given, _wire.NOTHING, len(data))

    def _open_id(self) -> int:
        if not self._hold.alive:
            raise Error(f"the tensor {self.name} has been closed")
        return self._id

    def load(self, path: PathLike, key: str | None = None, *, timeout: float | None = None) -> None:
        """Fills it from a .npy file, or from a tensor in a safetensors file. All ranks of the role call it."""
        self._use_file("load", path, key, timeout)

    def save(self, path: PathLike, key: str | None = None, *, timeout: float | None = None) -> None:
        """Writes it to a .npy or .safetensors file, which appears when it is whole. All ranks of the role call it."""
        self._use_file("save", path, key, timeout)

    def _use_file(self, verb: str, path: PathLike, key: str | None, timeout: float | None) -> None:
        with telling_the_others(timeout, **{verb: {}}):
            if not isinstance(path, str | os.PathLike):
                raise Error(f"{verb} takes a path, not {path!r:.80}")
            number, spelled = self._open_id(), os.path.expanduser(path)  # noqa: PTH111 - Path would spoil s3://
            file = {"path": spelled, "key": str(key or ""), "workdir": str(Path.cwd()), "variables": dict(os.environ)}
        ask(timeout, None, tensor=number, **{verb: file})

    def close(self) -> None:
        """Lets go of it, as dropping the handle does. Unless it is persistent, it is freed when all ranks have."""
        self._hold()

    def delete(self) -> None:
        """Frees it now, for all ranks, and closes this handle. One rank's call is enough."""
        ask(None, tensor=self._id, delete={})
        self._hold.detach()


def _borrow(number: int, torch: bool) -> DistTensor:
    """An unpickled handle, as in a DataLoader's worker, does not keep the tensor alive."""
    return DistTensor._of(ask(None, tensor=number, describe={}) | {"torch": torch}, held=False)
