"""A served table of vectors that takes part in autograd."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from ._arguments import PathLike
from ._errors import Error
from ._partition import DGLPartition
from ._selection import select
from ._tensor import DistTensor, InitFunc


class _Gradients(dict["Lookup", Any]):
    """What no step has taken yet."""


# By tensor, so that all of a rank's handles of one name train together.
_gradients: weakref.WeakValueDictionary[int, _Gradients] = weakref.WeakValueDictionary()


class Lookup:
    """One call's ids, and once the backward pass has come by, their gradients."""

    def __init__(self, ids: Any, found: dict[Lookup, Any]) -> None:
        self.ids, self._found = ids, found

    def record(self, gradient: Any) -> None:
        own = gradient.detach().to("cpu", copy=True)  # autograd may use its memory again
        self._found[self] = own.add_(self._found[self]) if self in self._found else own


@functools.cache
def _lookup_function() -> Any:
    torch = import_module("torch")

    class Read(torch.autograd.Function):  # type: ignore[name-defined, misc]
        """The anchor makes the result need a gradient. Unlike a leaf, that can then be changed in place."""

        @staticmethod
        def forward(context: Any, anchor: Any, weight: DistTensor, lookup: Lookup) -> Any:
            context.lookup = lookup
            return weight[lookup.ids]

        @staticmethod
        def backward(context: Any, gradient: Any) -> tuple[None, None, None]:
            context.lookup.record(gradient)
            return None, None, None

    return functools.partial(Read.apply, torch.empty(0, device="cpu", requires_grad=True))


def copy_rows(source: Any, target: DistTensor) -> None:
    """A checkpoint is loaded in place, so there is then nothing left to do."""
    if source is target:
        return
    if tuple(source.shape) != target.shape:
        raise Error(f"the tensor {target.name} has the shape {target.shape}, not {tuple(source.shape)}")
    own = slice(target._own.start, target._own.stop)
    target[own] = source[own]


class DistEmbedding:
    """Vectors of float32, which a sparse optimizer updates on the nodes that hold them."""

    def __init__(
        self,
        rows: int,
        dim: int,
        name: str | None = None,
        init_func: InitFunc | None = None,
        *,
        persistent: bool = False,
        partition: Sequence[int] | DGLPartition | PathLike | None = None,
        timeout: float | None = None,
    ) -> None:
        dtype = import_module("torch").float32
        self.weight = DistTensor(
            (rows, dim), dtype, name, init_func=init_func, persistent=persistent, partition=partition, timeout=timeout
        )
        self.name, self._gradients = self.weight.name, _gradients.setdefault(self.weight._id, _Gradients())

    def __call__(self, ids: Any, device: Any = None) -> Any:
        """Returns a vector for each id, on a device or else where the ids are."""
        torch, rows = import_module("torch"), select(ids, len(self.weight))
        if rows.ids:
            own = torch.frombuffer(bytearray(rows.ids), dtype=torch.int64)  # the caller may change theirs
        else:
            own = torch.arange(rows.first, rows.first + torch.Size(rows.shape).numel(), device="cpu")
        vectors = _lookup_function()(self.weight, Lookup(own.view(rows.shape), self._gradients))
        return vectors.to(device or (ids.device if torch.is_tensor(ids) else "cpu"))

    def __repr__(self) -> str:
        return f"DistEmbedding({len(self.weight)}, {self.weight.shape[1]}, {self.name!r})"

    def __deepcopy__(self, memo: object) -> DistEmbedding:
        return self

    def state_dict(self) -> dict[str, DistTensor]:
        return {"weight": self.weight}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        copy_rows(state["weight"], self.weight)
        self._gradients.clear()

    def close(self) -> None:
        """Lets go of its weight."""
        self.weight.close()
