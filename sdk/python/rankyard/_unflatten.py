"""Puts a state together from a checkpoint: first a plan that changes nothing, and once the bytes are in, the values."""

from __future__ import annotations

import collections
import copy
import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

from . import _stateful, _values
from ._arrays import is_tensor
from ._errors import Error
from ._leaves import Leaf, is_array, is_sharded, numpy_type

Builder = Callable[[], Any]

_LIKE_THEIR_PARAMETER = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq", "momentum_buffer", "square_avg", "sum")


def _split(node: Any) -> tuple[str, Any]:
    if isinstance(node, dict):
        ((tag, content),) = node.items()
        return tag, content
    return "list" if isinstance(node, list) else "atom", node


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_arrays, value.values() if isinstance(value, dict) else value))
    return is_array(value) or _stateful.accessors(value) is not None


class Loading:
    """One rank's load of one checkpoint. Its leaves are the arrays to be filled."""

    def __init__(self, offer: dict[str, Any]) -> None:
        self.leaves: list[Leaf] = []
        self._offer = offer
        self._in_place = True  # or else what is there is only a pattern, for shards
        self._filled: dict[Any, str] = {}  # the saved tensor that each array gets, by its identity

    def entry(self, name: str, current: Any) -> Builder:
        offered = self._offer["entries"].get(name)
        if offered is None:
            known = ", ".join(repr(name) for name in self._offer["entries"] if not name.startswith("__"))
            raise Error(f"it has no entry {name!r}, only {known}; load(path, only=[...]) takes some entries")
        if "problem" in offered:
            raise Error(offered["problem"])
        return self._plan(offered["json"], current, name)

    def _plan(self, node: Any, current: Any, path: str) -> Builder:
        if self._in_place and _stateful.accessors(current) is not None:
            plan = self._module if _stateful.is_module(current) else self._object
            return (self._optimizer if _stateful.is_optimizer(current) else plan)(node, current, path)
        tag, content = _split(node)
        if tag in ("tensor", "array"):
            return self._array(tag, content, current)
        if self._in_place and is_array(current):
            raise Error(f"it has no tensor {path!r}")
        if tag in _values.MAPPINGS or tag == "module":
            return self._mapping(_values.MAPPINGS.get(tag, collections.OrderedDict)(), content, current, path)
        if tag == "defaultdict":
            return self._mapping(collections.defaultdict(_values.FACTORIES[content[0]]), content[1], current, path)
        if tag == "deque":
            return self._items(functools.partial(collections.deque, maxlen=content[0]), content[1], None, path)
        if tag in _values.COLLECTIONS or tag == "list":
            return self._items(_values.COLLECTIONS.get(tag, list), content, current, path)
        try:
            value = content if tag == "atom" else _values.decode_atom(tag, content)
        except ValueError as error:
            raise Error(f"{path!r}: {error}") from None
        return lambda: value

    def _items(self, make: Callable[[Any], Any], nodes: list[Any], current: Any, path: str) -> Builder:
        present = current if isinstance(current, list | tuple) else ()
        if self._in_place and _holds_arrays(present[len(nodes) :]):
            raise Error(f"its {path!r} has {len(nodes)} items, and so no tensor {f'{path}/{len(nodes)}'!r}")
        builders = [self._plan(n, present[i] if i < len(present) else None, f"{path}/{i}") for i, n in enumerate(nodes)]
        if not (self._in_place and make is list and type(current) is list):
            return lambda: make(build() for build in builders)

        def refill() -> Any:
            current[:] = [build() for build in builders]
            return current

        return refill

    def _keyed(self, pairs: list[Any], path: str) -> dict[Any, Any]:
        return {self._plan(key, None, path)(): node for key, node in pairs}

    def _mapping(self, empty: dict[Any, Any], pairs: list[Any], current: Any, path: str) -> Builder:
        present, nodes = current if isinstance(current, dict) else {}, self._keyed(pairs, path)
        for key, value in present.items():
            if self._in_place and key not in nodes and _holds_arrays(value):
                raise Error(f"it has no tensor {f'{path}/{key}'!r}")
        builders = {key: self._plan(node, present.get(key), f"{path}/{key}") for key, node in nodes.items()}
        target = current if self._in_place and type(current) is type(empty) else empty

        def refill() -> Any:
            values = {key: build() for key, build in builders.items()}
            target.clear()
            for key, value in values.items():
                target[key] = value
            return target

        return refill

    def _offered(self, name: str) -> dict[str, Any]:
        offered: dict[str, Any] = self._offer["tensors"].get(name) or {"problem": f"it has no tensor {name!r}"}
        if "problem" in offered:
            raise Error(offered["problem"])
        return offered

    def _array(self, tag: str, name: str, current: Any) -> Builder:
        offered = self._offered(name)
        if is_sharded(current) or (self._in_place and is_array(current)):
            if self._rival(name, current):  # as when the best weights so far start as the model's own
                current = copy.deepcopy(current)
            value = current
        elif tag == "tensor":
            value = import_module("torch").empty(
                offered["shape"], dtype=_values.torch_type(offered["type"]), device="cpu"
            )
        else:
            value = import_module("numpy").empty(offered["shape"], numpy_type(offered["type"]))
        self.leaves.append(leaf := Leaf(name, value))
        if not (leaf.served or is_tensor(leaf.array)) and not leaf.array.flags.writeable:
            raise Error(f"the array {name!r} is read-only")
        return lambda: value

    def _rival(self, name: str, array: Any) -> str | None:
        """Returns the name of a different saved tensor that the same memory is to get."""
        leaf = Leaf(name, array)
        other = self._filled.setdefault(leaf.identity(), name) if leaf.bytes else name
        return other if self._offered(other)["digest"] != self._offered(name)["digest"] else None

    def _object(self, node: Any, current: Any, path: str) -> Builder:
        """The object gets new arrays, of whatever shapes it had then, and judges them itself."""
        target, tensors = _stateful.accessors(current), self._offer["tensors"].items()
        has_shards = any(offered.get("sharded") and f"{name}/".startswith(f"{path}/") for name, offered in tensors)
        self._in_place = False
        build = self._plan(node, target.state_dict() if has_shards else None, path)
        self._in_place = True

        def load() -> Any:
            try:
                target.load_state_dict(build())
            except (KeyError, TypeError, ValueError, RuntimeError) as error:
                raise Error(f"{path!r} refuses its saved state: {type(error).__name__}: {error}") from error
            return current

        return load

    def _pairs_of(self, node: Any, path: str) -> dict[Any, Any]:
        tag, content = _split(node)
        if tag not in ("module", "dict", "ordered_dict"):
            raise Error(f"its {path!r} is not a state_dict")
        return self._keyed(content, path)

    def _module(self, node: Any, module: Any, path: str) -> Builder:
        state, nodes = module.state_dict(), self._pairs_of(node, path)
        own = {
            key: actual for (key, _), actual in zip(_stateful.canonical_keys(module, list(state)), state, strict=True)
        }
        for keys, problem in (own.keys() - nodes, "it has no tensor"), (nodes.keys() - own, "the module lacks its"):
            if keys:
                first, *others = sorted(map(str, keys))
                raise Error(f"{problem} {f'{path}/{first}'!r}" + (f", and {len(others)} more" if others else ""))
        builders = {}
        for key, actual in own.items():
            tag, name = _split(nodes[key])
            target = state[actual] if is_tensor(state[actual]) else None
            if target is not None and tag in ("tensor", "array"):  # another type is cast, as load_state_dict does
                saved = _values.torch_type(self._offered(name)["type"])
                target = target if target.dtype == saved else import_module("torch").empty_like(target, dtype=saved)
                if rival := self._rival(name, state[actual]):
                    raise Error(f"its {name!r} and {rival!r} differ, but here they are one tensor")
            builders[actual] = self._plan(nodes[key], target, f"{path}/{key}")

        def load() -> Any:
            loaded = copy.copy(state)  # with its _metadata
            loaded.update({actual: build() for actual, build in builders.items()})
            module.load_state_dict(loaded)  # for its hooks; a tensor is not copied onto itself
            return module

        return load

    def _optimizer(self, node: Any, optimizer: Any, path: str) -> Builder:
        local, top = _stateful.local_optimizer(optimizer), self._pairs_of(node, path)
        if top.keys() != {"state", "param_groups"}:
            return self._object(node, optimizer, path)
        sizes = [len(self._pairs_of(group, path)["params"]) for group in top["param_groups"]]
        if sizes != (own := [len(group["params"]) for group in local.param_groups]):
            raise Error(f"its {path!r} has groups of {sizes} parameters, and this optimizer {own}")
        parameters = [parameter for group in local.param_groups for parameter in group["params"]]
        patterns = {
            index: {
                key: self._moment(key, item, parameters[index], local.state.get(parameters[index], {}).get(key))
                for key, item in self._pairs_of(moments, path).items()
            }
            for index, moments in self._pairs_of(top["state"], path).items()
            if isinstance(index, int)
        }
        build = self._plan(node, {"state": patterns}, path)

        def load() -> Any:
            local.load_state_dict(saved := build())
            for index in patterns:  # that has cast them to their parameters' types, which would lose bits
                for key, value in saved["state"][index].items():
                    if is_tensor(value) and (taken := local.state[parameters[index]][key]).dtype != value.dtype:
                        local.state[parameters[index]][key] = value.to(taken.device)
            _stateful.copy_settings(local, optimizer)
            return optimizer

        return load

    def _moment(self, key: str, node: Any, parameter: Any, current: Any) -> Any:
        """Returns the tensor to fill with part of an optimizer's state, which a fresh one does not have yet."""
        tag, name = _split(node)
        if tag != "tensor":
            return None
        offered = self._offered(name)
        saved, shape = _values.torch_type(offered["type"]), tuple(offered["shape"])
        if is_tensor(current) and current.dtype == saved and current.shape == shape:
            return current
        if key != "step" and (shape == parameter.shape or key in _LIKE_THEIR_PARAMETER):
            return import_module("torch").empty_like(parameter, dtype=saved)
        return None
