"""Every rank of a job of two nodes with two ranks each runs these, in step. e2e/sdk_test.go starts it."""

import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import rankyard as ry

group = ry.group()
rank, size = group.rank, group.size
TOTAL = size * (size + 1) // 2
LENGTHS = [0, 1, 16 << 10, (16 << 10) + 1, 1_300_003]  # inline up to the third


def test_identity():
    assert (ry.rank(), ry.world_size(), ry.role(), ry.attempt()) == (int(os.environ["RANK"]), 4, "default", 0)
    assert (ry.everyone().rank, ry.everyone().size) == (rank, size)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_every_collective_returns_the_kind_that_went_in(length, kind):
    def of(who):
        return np.arange(length * size, dtype=np.int32).reshape(size, length) % 1000 + who

    def check(got, want):
        assert type(got) is type(kind(want))
        np.testing.assert_array_equal(got, want, strict=True)

    mine, total = kind(of(rank)), sum(map(of, range(size)))
    check(group.all_gather(mine[1]), np.stack([of(who)[1] for who in range(size)]))
    check(group.reduce_scatter(mine), total[rank : rank + 1])
    check(group.all_to_all(mine), np.stack([of(who)[rank] for who in range(size)]))
    check(mine, of(rank))
    check(group.broadcast(kind(of(rank)), 2), of(2))
    sending = group.send(mine, (rank + 1) % size, async_op=True)
    check(group.recv(kind(of(-1)), (rank - 1) % size), of((rank - 1) % size))
    sending.wait()
    assert group.all_reduce(mine) is mine
    check(mine, total)


@pytest.mark.parametrize("rows", [1, 20_000])
def test_uneven_parts(rows):
    splits = [rows * ((rank + to) % 3) for to in range(size)]
    got = group.all_to_all(np.repeat([[rank, to] for to in range(size)], splits, axis=0), splits)
    np.testing.assert_array_equal(got, np.repeat([[who, rank] for who in range(size)], splits, axis=0))


def test_types_and_reductions():
    floats = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
    for dtype in [*floats, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]:
        wanted = {"sum": 10, "product": 24, "min": 1, "max": 4, "avg": 2.5 if dtype in floats else 2}
        for op, want in wanted.items():
            assert group.all_reduce(torch.full((33,), rank + 1, dtype=dtype), op).tolist() == [want] * 33
    assert group.all_reduce(np.array([rank == 1, True]), "min").tolist() == [False, True]
    assert group.all_reduce(np.array(rank + 1, np.float16)) == TOTAL
    assert group.broadcast(np.array([rank], "datetime64[s]"), 3)[0] == np.datetime64(3, "s")


@pytest.mark.parametrize("side", [4, 400])
def test_arrays_that_are_not_contiguous(side):
    base = np.arange(2.0 * side * side).reshape(side, 2 * side)
    for array in (base.copy(), torch.tensor(base, requires_grad=True)):
        group.all_reduce(array[:, ::2].T)
        want = base.copy()
        want[:, ::2] *= size
        assert array.tolist() == want.tolist()
    assert group.all_gather(np.asfortranarray(base))[1].tolist() == base.tolist()


def shared_mappings():
    return Path(f"/proc/{os.getppid()}/maps").read_text().count("memfd:rankyard")


def test_shared_arrays_are_used_in_place_and_freed():
    shared = ry.empty((3, 200_000), np.float32)
    shared[:] = rank + 1
    group.all_reduce(shared[1])
    group.all_reduce(torch.from_numpy(shared)[2], "max")
    assert [set(row.tolist()) for row in shared] == [{rank + 1}, {TOTAL}, {size}]
    row = shared[1]
    del shared
    gc.collect()
    assert group.all_reduce(row)[0] == TOTAL * size
    before = shared_mappings()
    for _ in range(200):
        ry.empty(100_000)
    group.barrier()
    assert shared_mappings() < before + 20


@pytest.mark.parametrize("x", [np.ones(100_000), np.ones(100_000)[::2], torch.ones(8)[::2]])
def test_background_calls_keep_their_order(x):
    handles = [group.all_reduce(x, async_op=True) for _ in range(5)]
    assert group.all_reduce(x)[0] == size**6
    assert all(handle.done() for handle in handles)


def test_subgroups_from_threads():
    backwards = group.subgroup(reversed(range(size)))
    assert backwards.all_gather(np.array(rank)).tolist() == [3, 2, 1, 0]
    pair = backwards.subgroup([0, 2])
    assert (pair is None) == (rank in (0, 2))
    if pair:
        assert pair.all_gather(np.array(rank)).tolist() == [3, 1]
    groups = [group.subgroup(range(size)) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda i: [groups[i].all_reduce(np.full(50_000, i))[-1] for _ in range(5)], range(4))
    assert list(sums) == [[i * size] * 5 for i in range(4)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_stand_in():
    if rank != 1:
        assert group.all_reduce(np.ones(100_000))[0] == size
    elif child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
    else:
        os._exit(int(group.all_reduce(np.ones(100_000), async_op=True).wait()[0] != size))
    group.barrier()


def test_disagreement_is_explained_to_all():
    odd = rank == 3
    for call, difference in [
        (lambda: group.all_reduce(np.ones(7 if odd else 10**6)), "all_reduce (sum) of 7 float64 values"),
        (lambda: group.all_reduce(np.ones(7, "int64" if odd else "float64")), "all_reduce (sum) of 7 int64 values"),
        (lambda: group.barrier() if odd else group.all_gather(np.ones(2)), "barrier"),
        (lambda: group.reduce_scatter(np.ones(7 if odd else 8)), "reduce_scatter (sum) of 7 float64 values"),
        (lambda: group.subgroup([0] if odd else [1]), "subgroup([0])"),
    ]:
        with pytest.raises(ry.Mismatch) as raised:
            call()
        assert f"disagree: rank 3 (default/3 on local-1) called {difference}; rank 0 " in str(raised.value)


def test_bad_input_is_named():
    frozen = np.ones(3)
    frozen.flags.writeable = False
    for call, complaint in [
        (lambda: group.all_reduce([1, 2]), "not list"),
        (lambda: group.all_reduce(frozen), "read-only"),
        (lambda: group.all_reduce(np.ones(3), "median"), "not 'median'"),
        (lambda: group.all_reduce(np.ones(3, complex)), "only floats, integers and booleans"),
        (lambda: group.all_reduce(np.ones(3, ">f4")), "only floats, integers and booleans"),
        (lambda: group.all_gather(np.array([{}])), "Python objects"),
        (lambda: group.broadcast(np.ones(3), 9), "the group has 4 ranks"),
        (lambda: group.send(np.ones(3), -1), "has no rank -1"),
        (lambda: group.reduce_scatter(np.ones((6, 2))), "6 rows cannot be split evenly among 4"),
        (lambda: group.all_to_all(np.ones(3), [1, 1, 1, 1]), "add up to 3"),
        (lambda: group.subgroup([0, 0]), "must be distinct"),
        (lambda: group.barrier(timeout=-1), "a time-out is a number of seconds"),
        (lambda: ry.empty(1 << 50, "uint8"), "more than this node's memory"),
        (lambda: ry.log(1, loss=np.ones(2)), "must be a single number"),
        (lambda: ry.log(0.5, loss=1), "whole number"),
    ]:
        with pytest.raises(ry.Error, match=complaint):
            call()


def test_a_time_out_names_who_is_missing_and_the_group_goes_on():
    other = group.subgroup(range(size))
    if rank == 2:
        other.barrier()
    with pytest.raises(ry.Timeout, match=r"rank 2 \(default/2 on local-1\).* never arrived"):
        group.barrier(timeout=0.5)
    if rank != 2:
        other.barrier()
    assert group.all_reduce(np.ones(1)) == size


def test_ctrl_c_interrupts_a_wait_that_lets_other_threads_run():
    if rank == 0:
        threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            group.recv(np.ones(1), 1)
    assert group.all_reduce(np.ones(1)) == size


def test_a_flag_reaches_all_ranks_at_the_next_step():
    flag, seen = group.flag("save"), []
    for step in range(6):
        if step == 2 and rank in (1, 2):
            flag.set(rank)
        if step == 0 and rank == 3:
            group.recv(np.ones(1), 0)  # rank 0's poll has not waited for this rank's
        seen.append(flag.poll())
        if step == 0 and rank == 0:
            group.send(np.ones(1), 3)
    assert seen == [0, 0, 0, 2, 0, 0]
