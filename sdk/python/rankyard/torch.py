"""Importing this registers a PyTorch back end, for torch.distributed.init_process_group("rankyard")."""

# PyTorch's stubs have overloads that it never calls on a back end.
# mypy: disable-error-code="override, assignment"

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from . import _session
from . import _torch_collectives as collectives
from ._errors import Error
from ._group import Group, Op
from ._torch_work import Work

_NAME = "rankyard"
_OPS: dict[str, Op] = {"SUM": "sum", "PRODUCT": "product", "MIN": "min", "MAX": "max", "AVG": "avg"}

# PyTorch uses its groups' ids again after destroy_process_group.
_times_opened: Counter[tuple[object, ...]] = Counter()


def _op(opts: Any) -> Op:
    name = opts.reduceOp.op.name if opts else "SUM"
    if name not in _OPS:
        raise Error(f"the rankyard back end reduces with {', '.join(_OPS)}, not {name}")
    return _OPS[name]


def _root(opts: Any) -> int:
    return int(opts.rootRank) if opts else 0


class ProcessGroup(dist.ProcessGroup):
    """A Group, under the names by which PyTorch's Python and C++ call it."""

    supports_splitting = supports_coalescing = False

    def __init__(self, group: Group, timeout: float) -> None:
        super().__init__(group.rank, group.size)  # type: ignore[call-arg]
        self._group, self._timeout = group, timeout
        self._line = object()  # not the Group's own, on which the calls made from this one queue
        self._name = self._description = ""

    def allreduce(self, tensors: list[Tensor], opts: Any = None) -> Work:
        return self._start(opts, tensors, collectives.all_reduce, tensors, _op(opts))

    def broadcast(self, tensors: list[Tensor], opts: Any = None) -> Work:
        return self._start(opts, tensors, collectives.broadcast, *tensors, _root(opts))

    def reduce(self, tensors: list[Tensor], opts: Any = None) -> Work:
        return self._start(opts, tensors, collectives.reduce, *tensors, _root(opts), _op(opts))

    def barrier(self, opts: Any = None) -> Work:
        return self._start(opts, [], collectives.barrier)

    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._start(opts, outputs[0], collectives.all_gather, outputs, inputs)

    def allgather_coalesced(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Work:
        by_input = [list(parts) for parts in zip(*outputs, strict=True)]
        written = [part for parts in outputs for part in parts]
        return self._start(opts, written, collectives.all_gather, by_input, inputs)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [tensor], opts)

    def all_gather_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._start(opts, outputs, collectives.all_gather_joined, outputs, inputs)

    def reduce_scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None) -> Work:
        return self._start(opts, outputs, collectives.reduce_scatter, *outputs, *inputs, _op(opts))

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [tensor], opts)

    def reduce_scatter_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._start(opts, outputs, collectives.reduce_scatter_joined, outputs, inputs, _op(opts))

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Work:
        parts = outputs[0] if outputs else []
        return self._start(opts, parts or inputs, collectives.gather, parts, *inputs, _root(opts))

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None) -> Work:
        return self._start(opts, outputs, collectives.scatter, *outputs, inputs[0] if inputs else [])

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._start(opts, outputs, collectives.all_to_all, outputs, inputs)

    def all_to_all_single(
        self, output: Tensor, tensor: Tensor, output_rows: list[int], input_rows: list[int], opts: Any = None
    ) -> Work:
        return self._start(opts, [output], collectives.all_to_all_joined, output, tensor, input_rows)

    def send(self, tensors: list[Tensor], dst: int, tag: int) -> Work:
        return self._transfer(self._group.send, tensors, dst, tag)

    def recv(self, tensors: list[Tensor], src: int, tag: int) -> Work:
        return self._transfer(self._group.recv, tensors, src, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        raise Error("the rankyard back end cannot receive from any rank: give recv a src")

    allreduce_coalesced = allreduce
    # As older releases name them.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    # PyTorch keeps these in a group's C++ back ends, of which this one has none.
    def getBackendName(self) -> str:
        return _NAME

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def _get_backend(self, device: object) -> ProcessGroup:
        return self

    def _start(self, opts: Any, tensors: list[Tensor], collective: Callable[..., None], *arguments: object) -> Work:
        own_timeout = opts.timeout.total_seconds() if opts else -1  # negative unless it was set
        call = functools.partial(collective, self._group, own_timeout if own_timeout > 0 else self._timeout, *arguments)
        return Work(self._line, call, tensors, getattr(opts, "asyncOp", True))

    def _transfer(self, method: Callable[..., object], tensors: list[Tensor], peer: int, tag: int) -> Work:
        # Always in the background, since PyTorch's send and isend make the same call.
        call = functools.partial(method, *tensors, peer, tag=tag, timeout=self._timeout)
        return Work((method, peer, tag), call, tensors, True)


def _create(options: Any, _backend_options: object) -> ProcessGroup:
    if torch.__version__ < "2.7":  # older ones drop a Python Work while it is in use, and hang
        raise Error(f"the rankyard back end needs PyTorch 2.7 or later, not {torch.__version__}")
    role = _session.members_of(_session.role())
    ranks = options.global_ranks_in_group or range(options.group_size)  # the default group lists none
    if ranks[options.group_rank] != _session.rank() or max(ranks) >= len(role):
        raise Error(
            f"the rankyard back end needs PyTorch's ranks to be the role's: this is rank {_session.rank()} "
            f"of {len(role)}, but to PyTorch rank {ranks[options.group_rank]} of at least {max(ranks) + 1}"
        )
    key = (options.group_id, *ranks)
    _times_opened[key] += 1
    group = Group(f"torch/{options.group_id}/{_times_opened[key]}", (role[rank] for rank in ranks))
    return ProcessGroup(group, options.timeout.total_seconds())


dist.Backend.register_backend(_NAME, _create, extended_api=True, devices=["cpu", "cuda"])
