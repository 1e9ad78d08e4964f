"""Does everything on the rankyard back end and on Gloo, and compares. It needs two ranks."""

import warnings
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.nn.parallel import DistributedDataParallel

import rankyard as ry
import rankyard.torch

warnings.simplefilter("ignore", FutureWarning)  # the deprecated collectives are tried too
dist.init_process_group("rankyard")
ours, gloo = dist.group.WORLD, dist.new_group(backend="gloo")
rank = dist.get_rank()
other = 1 - rank
Op = dist.ReduceOp


def values(*shape, dtype=torch.float32):
    return torch.randint(1, 9, shape).to(dtype)


def same(name, function, *arguments):
    results = []
    for group in (ours, gloo):
        torch.manual_seed(rank)
        results.append(function(group, *arguments))
    torch.testing.assert_close(*results, msg=lambda problem: f"{name}: {problem}")


def raises(kind, text, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} with {text!r}")


def collectives(group, async_op):
    results, works = {}, []

    def call(function, output, *arguments, **options):
        works.append(function(output, *arguments, group=group, async_op=async_op, **options))
        results[f"{len(works)} {function.__name__}"] = output

    for op in (Op.SUM, Op.PRODUCT, Op.MIN, Op.MAX, Op.AVG):
        call(dist.all_reduce, values(5), op)
        call(dist.reduce_scatter_tensor, values(2, 3), values(4, 3), op)
    for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.int32, torch.uint8, torch.complex64):
        call(dist.all_reduce, values(3, dtype=dtype))
    for op in (Op.SUM, Op.MIN, Op.MAX):
        call(dist.all_reduce, values(16) > 4, op)
    for tensor in (values(), values(0), values(300_000), values(3, 4).T, values(2).requires_grad_()):
        call(dist.all_reduce, tensor)
    call(dist.all_reduce_coalesced, [values(2), values(3, 2)])
    call(dist.broadcast, values(4), 1)
    call(dist.all_gather, [values(2, 3), values(2, 3)], values(2, 3))
    call(dist.all_gather_into_tensor, values(4, 3), values(2, 3))
    call(dist.all_gather_coalesced, [[values(2), values(3)] for _ in range(2)], [values(2), values(3)])
    call(dist.reduce_scatter, values(3), [values(3), values(3)])
    call(dist.scatter, values(3), [values(3), values(3)] if rank else None, 1)
    call(dist.all_to_all, [values(2), values(2)], [values(2), values(2)])
    call(dist.all_to_all_single, values(4, 2), values(4, 2))
    sent, received = [[1, 3], [0, 2]][rank], [[1, 0], [3, 2]][rank]
    call(dist.all_to_all_single, values(sum(received), 2), values(sum(sent), 2), received, sent)
    reduced, gathered = values(3), [values(3), values(3)] if rank else None
    works.append(dist.reduce(reduced, 1, group=group, async_op=async_op))
    works.append(dist.gather(values(3), gathered, 1, group=group, async_op=async_op))
    works.append(dist.barrier(group, async_op))
    for work in works if async_op else ():
        work.wait()
    return results, (reduced, gathered) if rank else ()


def transfers(group):
    first, second, large = values(3), values(4), values(100_000)
    if rank:
        for work in [dist.isend(first, 0, group, tag=1), dist.isend(second, 0, group, tag=2)]:
            work.wait()
    else:
        later = dist.irecv(first, 1, group, tag=1)
        dist.recv(second, 1, group, tag=2)
        later.wait()
    swap = [dist.P2POp(dist.isend, values(100_000), other, group), dist.P2POp(dist.irecv, large, other, group)]
    for work in dist.batch_isend_irecv(swap):
        work.wait()
    return first, second, large


def futures(group):
    def again(future):
        return dist.all_reduce(future.value()[0], group=group, async_op=True).get_future().wait()

    with torch.inference_mode():
        gathered = values(4)
        dist.all_gather_into_tensor(gathered, values(2), group, async_op=True).wait()
    return gathered, dist.all_reduce(values(3), group=group, async_op=True).get_future().then(again).wait()


def dtensors(group):
    mesh = DeviceMesh.from_group(group, "cpu")
    moves = [(Partial(), Replicate()), (Partial(), Shard(0)), (Shard(1), Replicate()), (Shard(0), Shard(1))]
    results = [DTensor.from_local(values(4, 4), mesh, [a]).redistribute(mesh, [b]).to_local() for a, b in moves]
    results += functional.all_reduce_coalesced([values(2), values(3)], "sum", group)
    results += functional.all_gather_into_tensor_coalesced([values(2), values(3)], group)
    results += functional.reduce_scatter_tensor_coalesced([values(2), values(4)], "sum", [0, 0], group)
    results.append(functional.all_to_all_single(values(4), None, None, group))
    return [result + 0 for result in results]


def ddp(model, group):
    return DistributedDataParallel(model, process_group=group, bucket_cap_mb=0.001)


def ddp_with_options(model, group):
    model.unused = torch.nn.Parameter(torch.ones(3))
    model = DistributedDataParallel(model, process_group=group, find_unused_parameters=True)
    model.register_comm_hook(group, default_hooks.fp16_compress_hook)
    return model


def fsdp(model, group):
    mesh = DeviceMesh.from_group(group, "cpu")
    fully_shard(model[0], mesh=mesh)
    return fully_shard(model, mesh=mesh)


def losses(group, wrap):
    inputs, targets = torch.randn(16, 8), torch.randn(16, 3)
    torch.manual_seed(7)
    layers = torch.nn.Linear(8, 33), torch.nn.BatchNorm1d(33), torch.nn.Tanh(), torch.nn.Linear(33, 3)
    model = wrap(torch.nn.Sequential(*layers), group)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    history = []
    for _ in range(5):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        history.append(loss.detach())
    assert history[-1] < history[0]
    return history


def check_objects():
    gathered, broadcast, scattered = [None, None], [{"from": rank}], [None]
    dist.all_gather_object(gathered, "x" * rank)
    dist.broadcast_object_list(broadcast, 1)
    dist.scatter_object_list(scattered, ["a", "bb"], 0)
    assert (gathered, broadcast, scattered) == (["", "x"], [{"from": 1}], [["a", "bb"][rank]])
    dist.gather_object([rank], None if rank else gathered, 0)
    (dist.send_object_list if rank else dist.recv_object_list)(scattered, other)
    assert scattered == ["bb"] and (rank or gathered == [[0], [1]])


def check_uneven_lists():  # which Gloo refuses
    parts, part = [torch.zeros(1), torch.zeros(2)], torch.full([rank + 1], rank + 1.0)
    dist.all_gather(parts, part)
    dist.reduce_scatter(part, parts)
    assert part.tolist() == [[2], [4, 4]][rank]


def check_groups():
    alone, x = dist.new_group([1]), torch.ones(1)
    if rank:
        dist.all_reduce(x, group=alone)
    else:
        assert alone == dist.GroupMember.NON_GROUP_MEMBER
    # Groups of the same ranks are independent of each other, and of the SDK's.
    groups = [ours, dist.new_group()]
    tensors = [torch.ones(1), torch.ones(2)]
    works = [dist.all_reduce(tensors[i], group=groups[i], async_op=True) for i in (rank, other)]
    ry.group().all_reduce(x)
    assert all(work.wait() and work.is_completed() for work in works)
    assert torch.cat([x, *tensors]).tolist() == [2] * 4


def check_errors():
    raises(ry.Error, "not BXOR", dist.all_reduce, values(1, dtype=torch.int32), Op.BXOR)
    raises(ry.Error, "give recv a src", dist.recv, values(1))
    raises(ry.Error, "room for 3 values", dist.all_gather_into_tensor, values(3), values(2))
    raises(ry.Mismatch, "", dist.all_reduce, values(1 + rank), group=dist.new_group())
    impatient = dist.new_group(timeout=timedelta(milliseconds=50))
    if rank:
        work = dist.barrier(impatient, async_op=True)
        raises(ry.Timeout, "", work.wait)
        raises(RuntimeError, "Timeout", work.get_future().wait)
    dist.barrier()


same("blocking", collectives, False)
same("async", collectives, True)
for function in (transfers, futures, dtensors):
    same(function.__name__, function)
for wrap in (ddp, ddp_with_options, fsdp):
    same(wrap.__name__, losses, wrap)
check_objects()
check_uneven_lists()
check_groups()
check_errors()
dist.destroy_process_group()
dist.init_process_group("rankyard")
dist.barrier()
print(f"rank {rank} agrees with Gloo on {dist.get_backend()}")
