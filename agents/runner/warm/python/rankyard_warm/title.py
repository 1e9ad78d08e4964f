"""Sets what ps, pgrep and /proc show of this process."""

import ctypes

_PR_SET_MM, _PR_SET_MM_MAP = 35, 14
_libc = ctypes.CDLL(None)
_libc.malloc.restype = _libc.sbrk.restype = ctypes.c_void_p


def show(command: bytes, variables: bytes) -> None:
    """Takes NUL-terminated strings. It needs no privilege, and does nothing where the kernel refuses."""
    text = command + variables
    start = _libc.malloc(ctypes.c_size_t(len(text)))  # never freed, since the kernel reads it from now on
    ctypes.memmove(start, text, len(text))
    middle, end = start + len(command), start + len(text)
    with open("/proc/self/stat", "rb") as file:
        fields = dict(enumerate(file.read().rpartition(b")")[2].split(), 3))  # numbered as in proc_pid_stat(5)
    code_and_data = [int(fields[number]) for number in (26, 27, 45, 46)]
    heap, stack, no_auxv, same_exe = int(fields[47]), int(fields[28]), 0, 0xFFFFFFFF << 32
    layout = (ctypes.c_uint64 * 13)(*code_and_data, heap, 0, stack, start, middle, middle, end, no_auxv, same_exe)
    arguments = _PR_SET_MM, ctypes.c_ulong(_PR_SET_MM_MAP), layout, ctypes.c_ulong(ctypes.sizeof(layout)), None
    prctl = _libc.prctl
    layout[5] = _libc.sbrk(None)  # the heap's end comes last, when nothing more will move it
    prctl(*arguments)
