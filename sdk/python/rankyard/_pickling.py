"""Remote calls' arguments and results as bytes, with arrays outside the pickle."""

from __future__ import annotations

import contextlib
import functools
import io
import pickle
import struct
import sys
import traceback
import types
from collections.abc import Sequence
from typing import Any

from ._arrays import View
from ._errors import Error

# A message's first byte. The Go SDK speaks the last three.
PICKLE, PICKLED_ERROR, NAMED_CALL, BYTES, TEXT_ERROR = range(5)

_PREFIX = struct.Struct("<BI")  # that byte, and the number of arrays; their lengths follow
_PLAIN = {code: _PREFIX.pack(code, 0) for code in (PICKLE, PICKLED_ERROR)}
_ALIGNMENT = 64

Parts = Sequence["bytes | memoryview"]


def _rebuild_tensor(data: Any, type_name: str, shape: tuple[int, ...], requires_grad: bool) -> Any:
    import torch

    dtype = getattr(torch, type_name)
    flat = torch.frombuffer(data, dtype=dtype) if len(data) else torch.empty(0, dtype=dtype)
    return flat.reshape(shape).requires_grad_(requires_grad)


def _reduce_tensor(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.layout is not torch.strided or tensor.is_meta or tensor.is_quantized:
        return tensor.__reduce_ex__(5)
    view = View(tensor)
    data = pickle.PickleBuffer(view.bytes) if view.plain is tensor else pickle.PickleBuffer(bytearray(view.bytes))
    return _rebuild_tensor, (data, view.type.decode(), tuple(tensor.shape), tensor.requires_grad)


def _is_named_in_main(value: Any) -> bool:
    if not isinstance(value, (types.FunctionType, type)) or value.__module__ != "__main__":
        return False
    found: Any = sys.modules["__main__"]
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


@functools.cache
def _pickler(base: Any, by_value: bool) -> Any:
    class Pickler(base):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if type(value) is getattr(sys.modules.get("torch"), "Tensor", None):
                return _reduce_tensor(value)
            if base is pickle.Pickler or (not by_value and _is_named_in_main(value)):
                return NotImplemented
            return super().reducer_override(value)

    return Pickler


def _dump_with(base: Any, by_value: bool, value: Any, arrays: list[pickle.PickleBuffer]) -> bytes:
    arrays.clear()
    if base is pickle.Pickler and "torch" not in sys.modules:
        return pickle.dumps(value, 5, buffer_callback=arrays.append)
    file = io.BytesIO()
    _pickler(base, by_value)(file, 5, buffer_callback=arrays.append).dump(value)
    return file.getvalue()


def dump(value: Any, code: int = PICKLE, by_value: bool = False) -> Parts:
    """Returns a message in parts, which may point into the value's arrays.

    Functions go by name, so that they use the callee's own globals. Those that have
    no name there, and with by_value those of __main__, go whole through cloudpickle.
    """
    arrays: list[pickle.PickleBuffer] = []
    cloud = _cloudpickle() if by_value else None
    try:
        pickled = _dump_with(cloud.Pickler if cloud else pickle.Pickler, by_value, value, arrays)
    except (pickle.PicklingError, AttributeError) as error:
        if not (cloud := _cloudpickle()):
            raise pickle.PicklingError(f"{error} (lambdas and local functions need cloudpickle)") from None
        pickled = _dump_with(cloud.Pickler, by_value, value, arrays)
    if not arrays:
        return (_PLAIN[code] + pickled,)
    views = [array.raw() for array in arrays]
    parts: list[bytes | memoryview] = [
        _PREFIX.pack(code, len(views)) + struct.pack(f"<{len(views)}Q", *map(len, views))
    ]
    size = len(parts[0])
    for view in views:
        parts += bytes(-size % _ALIGNMENT), view
        size += -size % _ALIGNMENT + len(view)
    return [*parts, pickled]


def load(message: bytearray) -> Any:
    """Undoes dump. Arrays keep the message as their memory."""
    _, count = _PREFIX.unpack_from(message)
    whole, arrays, at = memoryview(message), [], _PREFIX.size + 8 * count
    for length in struct.unpack_from(f"<{count}Q", message, _PREFIX.size) if count else ():
        at += -at % _ALIGNMENT
        arrays.append(whole[at : at + length])
        at += length
    return pickle.loads(whole[at:], buffers=arrays)


@functools.cache
def _cloudpickle() -> types.ModuleType | None:
    with contextlib.suppress(ImportError):
        import cloudpickle

        module: types.ModuleType = cloudpickle
        return module
    return None


class RemoteTraceback(Exception):
    """Stands as a remote exception's cause, to show where it was raised."""


def dump_error(error: BaseException, worker: str) -> Parts:
    remote = f"on {worker}:\n" + "".join(traceback.format_exception(error)).rstrip()
    # From the best to the least: an exception may hold anything, or want other arguments than it keeps.
    forms = []
    for form in ((error, error.args), (type(error), error.args), (type(error), (str(error),))):
        with contextlib.suppress(Exception):
            forms.append(b"".join(dump(form)))
    return dump((forms, f"{type(error).__qualname__}: {error}", remote), PICKLED_ERROR)


def load_error(message: bytearray) -> BaseException:
    forms, summary, remote = load(message)
    error: BaseException = Error(summary)  # if its type does not exist here
    for form in forms:
        with contextlib.suppress(Exception):
            loaded, args = load(bytearray(form))
            loaded = loaded if isinstance(loaded, BaseException) else loaded.__new__(loaded)
            loaded.args = args  # unpickling passes them through __init__ a second time
            error = loaded
            break
    if not isinstance(error, Exception):  # a callee's sys.exit() must not end its caller
        error = Error(summary)
    error.__cause__ = RemoteTraceback(remote)
    return error
