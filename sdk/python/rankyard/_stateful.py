"""What a checkpoint needs to know of the objects that hold state."""

from __future__ import annotations

import dataclasses
import random
import sys
from collections.abc import Callable
from typing import Any


@dataclasses.dataclass
class Accessors:
    state_dict: Callable[[], Any]
    load_state_dict: Callable[[Any], object]


def is_instance(value: Any, module: str, *names: str) -> bool:
    """Imports nothing: an object of a class can only exist once its module is loaded."""
    loaded = sys.modules.get(module)
    return loaded is not None and any(isinstance(value, getattr(loaded, name, ())) for name in names)


def is_module(value: Any) -> bool:
    return is_instance(value, "torch.nn", "Module")


def is_optimizer(value: Any) -> bool:
    return is_instance(value, "torch.optim", "Optimizer")


def accessors(value: Any) -> Any:
    """Returns something with state_dict and load_state_dict for an object that has state, and otherwise None."""
    if hasattr(value, "state_dict") and hasattr(value, "load_state_dict"):
        return value
    if isinstance(value, random.Random):
        return Accessors(value.getstate, value.setstate)
    if is_instance(value, "torch", "Generator") or is_instance(value, "numpy.random", "RandomState"):
        return Accessors(value.get_state, value.set_state)
    if is_instance(value, "numpy.random", "Generator"):
        return Accessors(lambda: value.bit_generator.state, lambda state: setattr(value.bit_generator, "state", state))
    return None


def _wrapper_attribute(module: Any) -> str | None:
    if is_instance(module, "torch.nn.parallel", "DistributedDataParallel", "DataParallel"):
        return "module"
    return "_orig_mod" if is_instance(module, "torch._dynamo.eval_frame", "OptimizedModule") else None


def canonical_keys(module: Any, keys: list[str]) -> list[tuple[str, bool]]:
    """Returns each of a state_dict's keys without the names that wrappers add, and whether it is a buffer's.

    It goes by the modules' types, so that a submodule which a user has called "module" keeps its name.
    """
    found = []
    for key in keys:
        *path, last = key.split(".")
        owner, kept = module, []
        for name in path:
            if name != _wrapper_attribute(_unchecked(owner)):
                kept.append(name)
            owner = getattr(_unchecked(owner), "_modules", {}).get(name)
        found.append((".".join([*kept, last]), last in getattr(_unchecked(owner), "_buffers", ())))
    return found


def _unchecked(module: Any) -> Any:
    """Looks through activation checkpointing, whose name is in no key."""
    return getattr(module, "_modules", {}).get("_checkpoint_wrapped_module", module)


def local_optimizer(optimizer: Any) -> Any:
    """Returns the part of a ZeroRedundancyOptimizer that is this rank's, or any other optimizer itself."""
    return (
        optimizer.optim if is_instance(optimizer, "torch.distributed.optim", "ZeroRedundancyOptimizer") else optimizer
    )


def copy_settings(source: Any, target: Any) -> None:
    if source is not target:
        for given, taken in zip(source.param_groups, target.param_groups, strict=True):
            taken.update({key: value for key, value in given.items() if key not in ("params", "param_names")})
