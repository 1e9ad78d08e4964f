"""Prints what a process can find out about how it was started."""

import sys

ours = [name for name in sys.modules if "rankyard" in name or name in ("ast", "ctypes", "json", "sitecustomize")]

import gc
import inspect
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pandas

print(pandas.__name__, ours, sys.path, sys.meta_path[-1], sys.argv, sys.orig_argv, sys.flags, sys.warnoptions, sep="\n")
print(__name__, __file__, __package__, __cached__, __spec__ and __spec__.name, type(__loader__), list(globals()))
print([(frame.filename, frame.function) for frame in inspect.stack()])
print(sorted(os.environ.items()), sorted(subprocess.check_output(["env", "-0"]).split(b"\0")))
print(Path("/proc/self/cmdline").read_bytes(), Path("/proc/self/environ").read_bytes())
print(Path.cwd(), sorted(Path("/proc/self/fd").iterdir()), os.getppid(), os.getsid(0) == os.getpid())
print([signal.getsignal(number) for number in signal.valid_signals()], signal.pthread_sigmask(signal.SIG_BLOCK, []))
for stream in sys.stdin, sys.stdout, sys.stderr:
    print(stream, type(stream.buffer), stream.line_buffering, stream.write_through, stream.seekable())
    print(os.get_blocking(stream.fileno()), os.get_inheritable(stream.fileno()))
print(repr(sys.stdin.read()), gc.isenabled(), sys.exc_info(), time.tzname)
print(threading.active_count(), threading.main_thread().native_id == os.getpid())
