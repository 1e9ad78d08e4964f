"""Plain values as JSON, from which they come back exactly, with no pickle.

None, booleans, integers, finite floats, strings and lists are themselves. Anything else is an object with one key.
"""

from __future__ import annotations

import base64
import collections
import datetime
import decimal
import fractions
import math
import pathlib
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

MAPPINGS: dict[str, type[dict[Any, Any]]] = {
    "dict": dict,
    "ordered_dict": collections.OrderedDict,
    "counter": collections.Counter,
}
COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (int, float, list, dict, set, str)}  # of a defaultdict


def _text(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


# Each tag's type, and how a value becomes JSON and back.
_ATOMS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "int": (int, hex, lambda text: int(text, 16)),
    "complex": (complex, repr, complex),
    "bytes": (bytes, _text, base64.b64decode),
    "bytearray": (bytearray, _text, lambda text: bytearray(base64.b64decode(text))),
    "range": (range, lambda r: [r.start, r.stop, r.step], lambda bounds: range(*bounds)),
    "path": (type(pathlib.Path()), str, pathlib.Path),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "fraction": (fractions.Fraction, str, fractions.Fraction),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "timedelta": (datetime.timedelta, lambda t: [t.days, t.seconds, t.microseconds], lambda t: datetime.timedelta(*t)),
}
_TAGS = {kind: tag for tag, (kind, _, _) in _ATOMS.items()}
NOT_ATOMIC = object()


def encode_atom(value: Any) -> Any:
    """Returns the JSON of a value that holds no others, or NOT_ATOMIC."""
    kind = type(value)
    if value is None or kind in (bool, str):
        return value
    if (kind is float and math.isfinite(value)) or (kind is int and value.bit_length() <= 1024):
        return value
    if tag := _TAGS.get(kind):
        return {tag: _ATOMS[tag][1](value)}
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biufcmM":
        return {"numpy_scalar": [value.dtype.str, _text(value.tobytes())]}
    if torch and kind is torch.Size:
        return {"torch_size": list(value)}
    if torch and kind in (torch.dtype, torch.device):
        return {f"torch_{kind.__name__}": str(value).removeprefix("torch.")}
    return NOT_ATOMIC


def torch_type(name: str) -> Any:
    torch = import_module("torch")
    if not isinstance(found := getattr(torch, name, None), torch.dtype):
        raise ValueError(f"PyTorch has no type {name}")
    return found


def decode_atom(tag: str, content: Any) -> Any:
    match tag:
        case "numpy_scalar":
            return import_module("numpy").frombuffer(base64.b64decode(content[1]), content[0])[0]
        case "torch_size":
            return import_module("torch").Size(content)
        case "torch_device":
            return import_module("torch").device(content)
        case "torch_dtype":
            return torch_type(content)
        case _ if tag in _ATOMS:
            return _ATOMS[tag][2](content)
    raise ValueError(f"it is a {tag}, which this release of Rankyard does not know")
