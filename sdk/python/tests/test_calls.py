"""Every rank of a job of two nodes with two ranks each runs these, in step. e2e/sdk_test.go starts it."""

import operator
import os
import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rankyard as ry
from rankyard import rpc

rank, size = ry.rank(), ry.world_size()
NAMES = [f"w{number}" for number in range(size)]
NEXT = NAMES[(rank + 1) % size]
served = []
released = threading.Event()


@pytest.fixture
def worker():
    rpc.init_rpc(NAMES[rank], rank, size, "ignored:1")
    yield
    rpc.shutdown()


def relay(hops):
    return [rank, *(rpc.rpc_sync(NEXT, relay, (hops - 1,)) if hops else [])]


def note(value):
    served.append(value)


def note_when_released(value):
    released.wait()
    rpc.rpc_async(NEXT, note, (value,))


def release():
    released.set()


class Picky(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


class Wordy(Exception):
    def __init__(self, item):
        super().__init__(f"bad item {item}")


def fail(error):
    if error == "wordy":
        raise Wordy(3)
    raise {"picky": Picky(1, 2), "heavy": KeyError(threading.Lock()), "plain": OSError(2, "gone")}[error]


def test_joining_wrongly():
    with pytest.raises(ry.Error, match="init_rpc first"):
        rpc.rpc_sync("w0", abs, (1,))
    with pytest.raises(ry.Error, match=f"this is worker {rank} of 4"):
        rpc.init_rpc("x", world_size=3)
    with pytest.raises(ry.Error, match="no role 'index'"):
        rpc.init_rpc("x", roles=["index"])
    with pytest.raises(ry.Error, match="default/0 on local-0 and default/3 on local-1 are both named"):
        rpc.init_rpc(f"w{rank % 3}")


def test_workers(worker):
    assert [(w.name, w.rank, w.id, w.ip) for w in rpc.get_all_worker_infos()] == [
        (name, number, number, "127.0.0.1") for number, name in enumerate(NAMES)
    ]
    assert rpc.get_current_worker_info() == rpc.get_worker_info(NAMES[rank])
    assert [rpc.rpc_sync(info, ry.rank) for info in rpc.get_all_worker_infos()] == list(range(size))
    assert rpc.rpc_sync(NEXT, lambda x, *, by: x * by + rank, (2,), {"by": 10}) == 20 + rank


def test_nested_calls_from_many_threads_each_run_once(worker):
    served.clear()
    assert rpc.rpc_sync(NAMES[rank], relay, (40,)) == [(rank + hop) % size for hop in range(41)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: rpc.rpc_sync(NEXT, note, (number,)), range(400)))
    ry.group().barrier()
    assert sorted(served) == list(range(400))


def test_arrays(worker):
    large = np.arange(3_000_000.0)
    small = [large[:9:2], np.ones((0, 3)), np.asfortranarray(np.eye(3, 2))]
    tensors = [
        torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).T,
        torch.ones(0),
        torch.tensor(2.0, requires_grad=True),
    ]
    got = rpc.rpc_sync(NEXT, list, ([large, *small, *tensors],))
    for array, want in zip(got, [large, *small], strict=False):
        np.testing.assert_array_equal(array, want, strict=True)
    for tensor, want in zip(got[-3:], tensors, strict=True):
        assert (tensor.dtype, tensor.requires_grad, tensor.tolist()) == (want.dtype, want.requires_grad, want.tolist())
    assert got[0].flags.writeable and got[0].flags.aligned
    assert rpc.rpc_sync(NEXT, operator.neg, (torch.from_numpy(large),))[-1] == -large[-1]
    for length in (4, 1_000_000):  # nothing but the reply refers to these
        assert rpc.rpc_sync(NEXT, torch.ones, (length,)).equal(torch.ones(length))
    assert rpc.rpc_async(NEXT, np.sum, (large,)).wait() == large.sum()


def test_errors_come_back(worker):
    with pytest.raises(FileNotFoundError) as raised:
        rpc.rpc_sync(NEXT, fail, ("plain",))
    shown = "".join(traceback.format_exception(raised.value))
    assert raised.value.errno == 2 and f"on {NEXT}:" in shown and "in fail" in shown
    for call, kind, text in [
        ((NEXT, fail, ("picky",)), Picky, "1 and 2"),
        ((NEXT, fail, ("wordy",)), Wordy, "^bad item 3$"),
        ((NEXT, fail, ("heavy",)), KeyError, "lock"),
        ((NEXT, sys.exit, (3,)), ry.Error, "SystemExit: 3"),
        ((NEXT, threading.Lock), ry.Error, "its result cannot be pickled"),
        ((NEXT, abs, (threading.Lock(),)), ry.Error, "cannot be pickled"),
        (("nobody", abs, (1,)), ry.Error, "no worker is named 'nobody'; there are w0, w1"),
    ]:
        with pytest.raises(kind, match=text):
            rpc.rpc_sync(*call)


def test_a_worker_that_reads_nothing_holds_up_only_its_own_calls(worker):
    group = ry.group()
    pids = group.all_gather(np.array(os.getpid()))
    if rank == 0:
        os.kill(pids[2], signal.SIGSTOP)
        try:
            for call in (rpc.rpc_sync, rpc.rpc_async):
                with pytest.raises(ry.Timeout):
                    call("w2", len, (np.ones(4_000_000),), timeout=0.3)
            assert rpc.rpc_sync("w3", len, (np.ones(1_000_000),)) == 1_000_000
        finally:
            os.kill(pids[2], signal.SIGCONT)
        assert rpc.rpc_sync("w2", abs, (-1,)) == 1


def test_shutdown_waits_for_calls_that_nobody_waits_for():
    served.clear()
    rpc.init_rpc(NAMES[rank])
    with pytest.raises(ry.Timeout, match=f"{NEXT} got no answer within 0.1 s"):
        rpc.rpc_sync(NEXT, note_when_released, ("late",), timeout=0.1)
    rpc.rpc_async(NEXT, release)
    rpc.shutdown()
    assert served == ["late"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_call(worker):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
    else:
        os._exit(int(rpc.rpc_sync(NAMES[rank], os.getpid) != os.getppid()))
