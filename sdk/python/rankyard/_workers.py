"""A framework's processes, of which a launcher may have started several for each rank."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed as dist

from . import _session

T = TypeVar("T")


class Workers:
    """Under a launcher a node is one rank, and its first worker speaks for it."""

    def __init__(self, count: int) -> None:
        self._group = dist.new_group(backend="gloo") if count > _session.world_size() else None

    def delegate(self, work: Callable[[], T]) -> T:
        """Does work once for each rank, when all its workers have come. Its result must be the same on all ranks."""
        if self._group is None:
            return work()
        dist.barrier(self._group)
        result: list[Any] = [work() if os.environ["LOCAL_RANK"] == "0" else None]
        dist.broadcast_object_list(result, 0, self._group)
        dist.barrier(self._group)  # the result may have come before this node's work was done
        shared: T = result[0]
        return shared
