"""Finds what a library has started that a fork would break, or that ranks would have to share."""

import contextlib
import ctypes
import os
import stat
import time

_CUDA_NOT_INITIALIZED, _CUDA_STUB_LIBRARY = 3, 34
_DISPENSABLE_THREADS = {"jemalloc_bg_thd"}  # Arrow's allocator does without after a fork


def descriptors() -> dict[int, str]:
    """What is open, but for devices, which have no position or contents to share."""
    found = {}
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # the listing's own
            if not stat.S_ISCHR(os.fstat(number).st_mode):
                found[number] = os.readlink(f"/proc/self/fd/{number}")
    return found


def find(descriptors_before: dict[int, str]) -> str:
    """Completes "it …", or is empty if a fork is safe."""
    if _cuda_initialized():
        return "initializes CUDA"
    if _has_children():
        return "starts a process"
    if _threads() and _threads_outlast_fork():
        return "starts a thread"
    for _, name in sorted(descriptors().items() - descriptors_before.items()):
        return "keeps a socket open" if name.startswith("socket:") else f"keeps {name.partition(':[')[0]} open"
    return ""


def _cuda_initialized() -> bool:
    """Asks the driver, since torch.cuda.is_available() spoils forks without PyTorch's saying so."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) not in (_CUDA_NOT_INITIALIZED, _CUDA_STUB_LIBRARY)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _threads() -> set[str]:
    names = set()
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm") as name:
            names.add(name.read().strip())
    return names - _DISPENSABLE_THREADS


def _threads_outlast_fork() -> bool:
    """A pool that is ready for forks, as OpenBLAS's is, ends before one and starts again when needed."""
    os.waitpid(os.fork() or os._exit(0), 0)
    deadline = time.monotonic() + 0.2  # a joined thread stays listed for a moment
    while _threads() and time.monotonic() < deadline:
        time.sleep(0.002)
    return bool(_threads())
