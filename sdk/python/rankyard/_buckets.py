"""Keeps DistributedDataParallel's sums the same across a resume.

After its first backward pass, it regroups gradients into buckets by the order in which they came. Among three or
more ranks, a gradient's place in a bucket decides how its sum is rounded. So a resumed run would differ in its first
step, unless a pass of zeros in the same order has gone before.
"""

from __future__ import annotations

import sys
from typing import Any

from . import _stateful

ENTRY = "__gradient_order__"


def _regroups(ddp: Any) -> bool:
    return (
        _stateful.is_instance(ddp, "torch.nn.parallel", "DistributedDataParallel")
        and ddp.process_group.size() > 2
        and not (ddp.find_unused_parameters or ddp.static_graph or ddp._has_rebuilt_buckets)
    )


class GradientOrder:
    """Watches the first backward pass of one wrapped model."""

    def __init__(self, ddp: Any) -> None:
        self._ddp = ddp
        self._parameters = [parameter for parameter in ddp.parameters() if parameter.requires_grad]
        self._hooked_by_others = any(parameter._post_accumulate_grad_hooks for parameter in self._parameters)
        self._seen: dict[int, None] = {}
        self._hooks = [
            parameter.register_post_accumulate_grad_hook(lambda _, index=index: self._seen.setdefault(index))
            for index, parameter in enumerate(self._parameters)
        ]

    def order(self) -> list[int]:
        if self._seen:
            while self._hooks:
                self._hooks.pop().remove()
        return list(self._seen)

    def replay(self, order: list[int]) -> None:
        """All ranks call it. Hooks of others' might take the pass for a real one."""
        if self._seen or self._hooked_by_others or sorted(order) != list(range(len(self._parameters))):
            return
        torch = sys.modules["torch"]
        self._ddp.reducer.prepare_for_forward()
        self._ddp.reducer.prepare_for_backward([])
        for index in order:
            self._parameters[index].backward(torch.zeros_like(self._parameters[index]))
        self._ddp.zero_grad()


def watch(modules: dict[str, Any]) -> dict[str, GradientOrder]:
    """Returns a watcher for each DistributedDataParallel that needs one, also within torch.compile."""
    unwrapped = {path: getattr(module, "_orig_mod", module) for path, module in modules.items()}
    return {path: GradientOrder(module) for path, module in unwrapped.items() if _regroups(module)}
