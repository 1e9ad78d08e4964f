"""Gets into the scene that is named, and prints its stacks as Python sees them just before it stays there."""

import ctypes
import json
import os
import sys
import threading
import time
import traceback


def announce():
    """Must be called on the line that then blocks."""
    frames = sys._current_frames()
    frames[threading.get_ident()] = sys._getframe(1)
    stacks = [traceback.extract_stack(frames[thread.ident]) for thread in threading.enumerate()]
    threads = [[{"file": f.filename, "line": f.lineno, "function": f.name} for f in stack] for stack in stacks]
    print(json.dumps({"pid": os.getpid(), "threads": [{"frames": frames} for frames in threads]}), flush=True)
    return 3600


def sleeping():
    time.sleep(announce())


def running():
    sum(range(announce() << 50))


def holding_the_gil():
    ctypes.PyDLL(None).sleep(announce())


def threads():
    def stay(arrived):
        time.sleep(arrived.release() or 3600)

    for _ in range(3):
        arrived = threading.Lock()
        arrived.acquire()
        threading.Thread(target=stay, args=(arrived,)).start()
        arrived.acquire()
    sleeping()


def generators():
    def inner():
        yield sleeping()

    def outer():
        yield from inner()

    list(outer())


def recursion(depth=500):
    return recursion(depth - 1) if depth else sleeping()


def constructor():
    class Model:
        def __init__(self, last):
            if last:
                sleeping()

    for i in range(1000):  # until the call is specialized
        Model(i == 999)


def names():
    source = (
        "def größe():\n 训练()\n" + "\n" * 700 + "def 训练():\n for _ in 'a':\n" + "\n" * 300 + "  sleeping()\ngröße()"
    )
    exec(compile(source, "données/🚀.py", "exec"), {"sleeping": sleeping})


def launcher():
    exec(compile("sleeping()", "<rankyard>", "exec"))


def forked():
    def fork():
        if os.fork() == 0:
            sleeping()

    threading.Thread(target=fork).start()
    time.sleep(3600)


def churning():
    def descend(depth):
        return sum(descend(depth - 1) for _ in range(2)) if depth else eval("1")

    announce()
    while True:
        descend(8)


def replaced():
    announce()
    input()
    os.execv(sys.executable, [sys.executable, __file__, "sleeping"])


globals()[sys.argv[1]]()
