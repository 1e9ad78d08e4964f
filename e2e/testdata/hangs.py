"""Trains, with rank 1 going wrong in the way that the argument names."""

import ctypes
import itertools
import os
import signal
import sys
import time
from pathlib import Path

import torch

import rankyard as ry


def stuck_in_native_code():
    ctypes.PyDLL(None).sleep(3600)


def slow():
    time.sleep(0.2)


def stall():
    while not Path("go").exists():
        time.sleep(0.02)


def stop():
    os.kill(os.getpid(), signal.SIGSTOP)


def die():
    if os.fork() == 0:  # it keeps the sockets open, as a dead peer's are under NCCL
        signal.pause()
    os._exit(3)


signal.signal(signal.SIGTERM, lambda *_: None)  # as frameworks do, to stop at the next step
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
for step in itertools.count(1):
    if ry.rank() == 1 and step > 10:
        globals()[sys.argv[1]]()
    model(torch.ones(4)).sum().backward()
    ry.log(step, loss=1)
    time.sleep(0.02)
