"""PyTorch's collectives, which write into their caller's tensors, made of a Group's. All of them block."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ._errors import Error
from ._group import Group, Op


def all_reduce(group: Group, timeout: float, tensors: list[Tensor], op: Op) -> None:
    for tensor in tensors:
        group.all_reduce(tensor, op, timeout=timeout)


def broadcast(group: Group, timeout: float, tensor: Tensor, root: int) -> None:
    group.broadcast(tensor, root, timeout=timeout)


def reduce(group: Group, timeout: float, tensor: Tensor, root: int, op: Op) -> None:
    group.all_reduce(tensor if group.rank == root else tensor.clone(), op, timeout=timeout)


def barrier(group: Group, timeout: float) -> None:
    group.barrier(timeout=timeout)


def all_gather_joined(group: Group, timeout: float, outputs: list[Tensor], inputs: list[Tensor]) -> None:
    for output, tensor in zip(outputs, inputs, strict=True):
        _fill([output], group.all_gather(_flat(tensor), timeout=timeout))


def all_gather(group: Group, timeout: float, output_lists: list[list[Tensor]], inputs: list[Tensor]) -> None:
    for outputs, tensor in zip(output_lists, inputs, strict=True):
        if _are_even(group, outputs):
            _fill(outputs, group.all_gather(_flat(tensor), timeout=timeout))
        else:
            all_to_all(group, timeout, outputs, [tensor] * group.size)


def reduce_scatter_joined(group: Group, timeout: float, outputs: list[Tensor], inputs: list[Tensor], op: Op) -> None:
    for output, tensor in zip(outputs, inputs, strict=True):
        _fill([output], group.reduce_scatter(_flat(tensor), op, timeout=timeout))


def reduce_scatter(group: Group, timeout: float, output: Tensor, inputs: list[Tensor], op: Op) -> None:
    if _are_even(group, inputs):
        _fill([output], group.reduce_scatter(_join(inputs), op, timeout=timeout))
    else:
        _fill([output], group.all_reduce(_join(inputs), op, timeout=timeout).split(_sizes(inputs))[group.rank])


def gather(group: Group, timeout: float, outputs: list[Tensor], tensor: Tensor, root: int) -> None:
    splits = [tensor.numel() if rank == root else 0 for rank in range(group.size)]
    _fill(outputs, group.all_to_all(_flat(tensor), splits, timeout=timeout))


def scatter(group: Group, timeout: float, output: Tensor, inputs: list[Tensor]) -> None:
    """Only the root has inputs."""
    all_to_all(group, timeout, [output], inputs or [output.new_empty(0)] * group.size)


def all_to_all(group: Group, timeout: float, outputs: list[Tensor], inputs: list[Tensor]) -> None:
    _fill(outputs, group.all_to_all(_join(inputs), _sizes(inputs), timeout=timeout))


def all_to_all_joined(group: Group, timeout: float, output: Tensor, tensor: Tensor, rows: Sequence[int]) -> None:
    # Equal parts are spelled out too, since this rank cannot know whether the others' are equal.
    if not rows and len(tensor) % group.size:
        raise Error(f"{len(tensor)} rows cannot be split equally among {group.size} ranks")
    splits = [count * tensor.shape[1:].numel() for count in rows or [len(tensor) // group.size] * group.size]
    _fill([output], group.all_to_all(_flat(tensor), splits, timeout=timeout))


def _sizes(tensors: list[Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def _are_even(group: Group, parts: list[Tensor]) -> bool:
    if len(parts) != group.size:
        raise Error(f"the list must have a tensor for each of {group.size} ranks, not {len(parts)}")
    return len(set(_sizes(parts))) == 1


def _flat(tensor: Tensor) -> Tensor:
    """On the host, so that the result is too, and goes to a device only once."""
    return tensor.reshape(-1).cpu()


def _join(tensors: list[Tensor]) -> Tensor:
    return torch.cat([_flat(tensor) for tensor in tensors])


def _fill(outputs: list[Tensor], result: Tensor) -> None:
    sizes = _sizes(outputs)
    if sum(sizes) != result.numel():
        raise Error(f"the output has room for {sum(sizes)} values, but the result has {result.numel()}")
    for output, part in zip(outputs, result.view(-1).split(sizes) if sizes else (), strict=True):
        if output.dtype != part.dtype:
            raise Error(f"the output is of {output.dtype}, but the input of {part.dtype}")
        output.data.copy_(part.view(output.shape))  # unseen by autograd, as other back ends' writes are
