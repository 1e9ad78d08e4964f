"""Takes a state apart into arrays, and JSON that says how to put it together again."""

from __future__ import annotations

import collections
import json
from collections.abc import Iterable, Mapping
from typing import Any

from . import _stateful, _values
from ._arrays import is_tensor
from ._embedding import DistEmbedding
from ._errors import Error
from ._leaves import Leaf, is_array
from ._sparse import SparseOptimizer

_MAPPING_TAGS = {kind: tag for tag, kind in _values.MAPPINGS.items()}
_COLLECTION_TAGS = {kind: tag for tag, kind in _values.COLLECTIONS.items()}


class Flat:
    """A state as it is now. Its leaves are the state's own arrays, not copies.

    A glance is for the size alone. It does not call on objects of unknown kinds, which may not be ready.
    """

    def __init__(self, state: Mapping[str, Any], *, glance: bool = False) -> None:
        self.entries: dict[str, dict[str, Any]] = {}
        self.leaves: list[Leaf] = []
        self.steady: set[Leaf] = set()  # those that only an optimizer's step should change
        self.modules: dict[str, Any] = {}
        self._names = {"__metadata__"}  # which safetensors reserves
        self._glance = glance
        for name, value in state.items():
            if not isinstance(name, str) or not name.isprintable():
                raise Error(f"the names in a state are printable strings, not {name!r}")
            self.add(name, value)

    def add(self, name: str, value: Any, *, adapts: bool = False) -> None:
        self._adapts, self._steady = adapts, not adapts
        if name in self.entries:
            raise Error(f"the name {name!r} is Rankyard's own")
        try:
            self.entries[name] = {"json": self._encode(value, name), "adapts": adapts}
        except RecursionError:
            raise Error(f"{name!r} cannot be in a checkpoint: it contains itself") from None

    def _encode(self, value: Any, path: str) -> Any:
        if (atom := _values.encode_atom(value)) is not _values.NOT_ATOMIC:
            return atom
        if is_array(value):
            return self._leaf(value, path)
        if _stateful.accessors(value) is not None:
            return self._object(value, path)
        kind = type(value)
        if kind is list:
            return self._items(value, path)
        if kind in _MAPPING_TAGS:
            return {_MAPPING_TAGS[kind]: self._pairs(value, path)}
        if kind is tuple:
            return {"tuple": self._items(value, path)}
        if kind in _COLLECTION_TAGS:  # sorted, or equal sets would seem to differ between ranks
            return {_COLLECTION_TAGS[kind]: sorted(self._items(value, path), key=json.dumps)}
        if kind is collections.deque:
            return {"deque": [value.maxlen, self._items(value, path)]}
        if kind is collections.defaultdict and value.default_factory in _values.FACTORIES.values():
            return {"defaultdict": [value.default_factory.__name__, self._pairs(value, path)]}
        raise Error(
            f"{path!r} cannot be in a checkpoint: it is a {kind.__qualname__}, and nothing is pickled; "
            "use arrays, plain values (such as from vars()), or an object with state_dict() and load_state_dict()"
        )

    def _items(self, values: Iterable[Any], path: str) -> list[Any]:
        return [self._encode(value, f"{path}/{index}") for index, value in enumerate(values)]

    def _pairs(self, mapping: Mapping[Any, Any], path: str) -> list[Any]:
        return [[self._encode(key, path), self._encode(value, f"{path}/{key}")] for key, value in mapping.items()]

    def _leaf(self, value: Any, path: str, is_buffer: bool = False) -> Any:
        name = path if path.isprintable() else ascii(path)
        while name in self._names:  # such as for the keys 0 and "0"
            name += "~"
        self._names.add(name)
        self.leaves.append(leaf := Leaf(name, value, self._adapts or is_buffer))
        if self._steady and not is_buffer and is_tensor(leaf.array):
            self.steady.add(leaf)
        return {"tensor" if _stateful.is_instance(leaf.array.dtype, "torch", "dtype") else "array": name}

    def _object(self, value: Any, path: str) -> Any:
        if _stateful.is_module(value):
            return self._module(value, path)
        if _stateful.is_optimizer(value):
            _stateful.copy_settings(value, local := _stateful.local_optimizer(value))
            return self._encode(local.state_dict(), path)
        if self._glance and not isinstance(value, DistEmbedding | SparseOptimizer):
            return None
        return self._unsteady(_stateful.accessors(value).state_dict(), path)

    def _module(self, module: Any, path: str) -> Any:
        self.modules[path], state, pairs = module, module.state_dict(), []
        for (key, is_buffer), item in zip(_stateful.canonical_keys(module, list(state)), state.values(), strict=True):
            name = f"{path}/{key}"
            pairs.append([key, self._leaf(item, name, is_buffer) if is_array(item) else self._unsteady(item, name)])
        return {"module": pairs}

    def _unsteady(self, value: Any, path: str) -> Any:
        before, self._steady = self._steady, False
        node = self._encode(value, path)
        self._steady = before
        return node
