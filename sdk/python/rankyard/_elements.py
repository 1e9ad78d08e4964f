"""The types of a served tensor's elements, and what may be put into one."""

from __future__ import annotations

import dataclasses
import sys
from importlib import import_module
from typing import Any

from ._arrays import is_tensor
from ._errors import Error

# The bits of the significand and of the exponent. An integer's are those of its magnitude.
_FLOATS = {"float16": (11, 5), "bfloat16": (8, 8), "float32": (24, 8), "float64": (53, 11)}
_COMPLEXES = {"complex64": _FLOATS["float32"], "complex128": _FLOATS["float64"]}
_UNSIGNED = {f"uint{bits}": bits for bits in (8, 16, 32, 64)} | {"bool": 1}
_INTEGERS = {f"int{bits}": bits - 1 for bits in (8, 16, 32, 64)} | _UNSIGNED


def is_lossless(source: str, target: str) -> bool:
    """Is stricter than NumPy's safe casts, which take int64 for float64."""
    room = _COMPLEXES.get(target) or (None if source in _COMPLEXES else _FLOATS.get(target))
    if source in _INTEGERS and target in _INTEGERS:
        return _INTEGERS[source] <= _INTEGERS[target] and (source in _UNSIGNED or target not in _UNSIGNED)
    needed = (_INTEGERS[source], 0) if source in _INTEGERS else _FLOATS.get(source) or _COMPLEXES.get(source)
    return source == target or bool(room and needed and needed[0] <= room[0] and needed[1] <= room[1])


def name_of(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


@dataclasses.dataclass(frozen=True)
class Elements:
    """A type, and the library whose arrays a tensor gives."""

    dtype: Any
    name: str
    torch: bool

    @classmethod
    def of(cls, dtype: Any) -> Elements:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(dtype, torch.dtype):
            return cls(dtype, name_of(dtype), torch=True)
        try:
            resolved = import_module("numpy").dtype(dtype).newbyteorder("=")
        except TypeError:
            raise Error(f"a dtype is NumPy's or PyTorch's, not {dtype!r}") from None
        return cls(resolved, resolved.name, torch=False)

    @classmethod
    def named(cls, name: str, torch: bool) -> Elements:
        return cls.of(getattr(import_module("torch"), name) if torch else name)

    def empty(self, shape: tuple[int, ...]) -> Any:
        if self.torch:
            return sys.modules["torch"].empty(shape, dtype=self.dtype, device="cpu")
        return sys.modules["numpy"].empty(shape, self.dtype)

    def convert(self, values: Any, shape: tuple[int, ...], *, rounding: bool = False) -> Any:
        """Returns an array of this type and a shape. Python's own numbers are judged by value."""
        if not is_tensor(values) and not hasattr(values, "dtype"):
            values, rounding = _from_python(values, shape), rounding or not _holds_arrays(values)
        if values.dtype != self.dtype or not (is_tensor(values) or values.dtype.isnative):
            self._check(values, rounding)
            values = self._cast(values)
        if values.shape == shape:
            return values
        if values.shape:
            raise Error(f"the values have the shape {tuple(values.shape)}, and these rows {shape}")
        return values.expand(shape) if is_tensor(values) else sys.modules["numpy"].broadcast_to(values, shape)

    def _check(self, values: Any, rounding: bool) -> None:
        source = name_of(values.dtype)
        if is_lossless(source, self.name):
            return
        if not rounding:
            raise Error(f"{source} values would lose something as {self.name}; if that is meant, convert them first")
        is_real = source in _INTEGERS or source in _FLOATS
        if not is_real and not (source in _COMPLEXES and self.name in _COMPLEXES):
            raise Error(f"{source} values cannot be put into a tensor of {self.name}")
        given = values
        if is_tensor(values):
            given = (values.float() if source == "bfloat16" else values).numpy(force=True)
        if (unfit := given[self._unfit(given)]).size:
            raise Error(f"{unfit.flat[0]} is no value of {self.name}")

    def _unfit(self, given: Any) -> Any:
        """A fraction may be rounded to a float, but nothing may overflow, and a whole number must stay exact."""
        numpy, is_whole = sys.modules["numpy"], given.dtype.kind in "biu"
        with numpy.errstate(all="ignore"):
            if self.name in _INTEGERS:
                limit = 1 << (_INTEGERS[self.name] if is_whole else min(_INTEGERS[self.name], 53))
                return ~((given >= (0 if self.name in _UNSIGNED else -limit)) & (given <= limit - 1) & (given % 1 == 0))
            if is_whole:
                cast = self._cast(given)
                return (cast.double().numpy() if is_tensor(cast) else cast.real).astype(given.dtype) != given
            largest = float((sys.modules["torch"] if self.torch else numpy).finfo(self.dtype).max)
            return numpy.isfinite(given) & (numpy.maximum(abs(given.real), abs(given.imag)).astype("f8") > largest)

    def _cast(self, values: Any) -> Any:
        if not is_tensor(values):
            numpy = sys.modules["numpy"]
            if not self.torch or hasattr(numpy, self.name):
                return numpy.asarray(values, self.name)
            values = sys.modules["torch"].from_numpy(numpy.array(values, values.dtype.name))
        return values.detach().to(getattr(sys.modules["torch"], self.name))


def _holds_arrays(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return bool(getattr(values, "shape", ()))


def _from_python(values: Any, shape: tuple[int, ...]) -> Any:
    numpy = import_module("numpy")
    try:
        array = numpy.asarray(values)
    except (TypeError, ValueError, RuntimeError):
        array = None
    if array is None or array.dtype.kind not in "biufc":
        raise Error(f"values are an array, a number or lists of numbers, not {values!r:.80}")
    return numpy.empty(shape, bool) if 0 in shape and not array.size else array
