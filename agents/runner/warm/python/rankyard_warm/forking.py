"""Turns copies of the interpreter into ranks."""

import os
import sys
from binascii import a2b_base64
from typing import TypedDict

from . import environment, libraries, title
from .channel import Channel


class Launch(TypedDict):
    """NUL-terminated strings, in base64."""

    args: str
    env: str


class Request(TypedDict):
    base: Launch  # the interpreter's own
    ranks: list[Launch]
    dir: str
    printed: list[str]  # to stdout and stderr while loading, in base64


def fork(channel: Channel, request: Request) -> bool:
    """Returns True in each rank, once it may run, and False in the interpreter."""
    count = len(request["ranks"])
    gate, *outputs = received = [channel.receive_descriptor() for _ in range(1 + 2 * count)]
    roll, roll_call = os.pipe()
    middle = os.fork()
    if middle:
        for descriptor in [*received, roll_call]:
            os.close(descriptor)
        with open(roll, "rb") as lines:
            present = sorted(tuple(map(int, line.split())) for line in lines)
        os.waitpid(middle, 0)  # its orphans are now the runner's children
        channel.send(pids=[pid for _, pid in present])
        return False

    index = next((index for index in range(count) if not os.fork()), None)
    if index is None:
        os._exit(0)
    channel.close()
    os.setsid()
    os.chdir(request["dir"])
    _assume(request["base"], request["ranks"][index])
    libraries.renew()
    os.dup2(outputs[2 * index], 1)
    os.dup2(outputs[2 * index + 1], 2)
    os.write(roll_call, b"%d %d\n" % (index, os.getpid()))
    for descriptor in [*outputs, roll, roll_call]:
        os.close(descriptor)

    if not os.read(gate, 1):  # the runner has given up, and starts cold
        os._exit(0)
    os.close(gate)
    for stream, printed in enumerate(request["printed"], 1):
        with open(stream, "wb", closefd=False) as output:
            output.write(a2b_base64(printed))
    return True


def _assume(base: Launch, launch: Launch) -> None:
    # Only the difference, to keep what Python and the libraries have set.
    environment.apply(environment.changes(_variables(base), _variables(launch)))
    args, leading = _strings(launch["args"]), len(sys.orig_argv) - len(sys.argv) + 1
    sys.argv[1:], sys.orig_argv[:] = args[leading:], args
    title.show(a2b_base64(launch["args"]), a2b_base64(launch["env"]))


def _strings(packed: str) -> list[str]:
    return os.fsdecode(a2b_base64(packed)).split("\0")[:-1]


def _variables(launch: Launch) -> dict[str, str]:
    return {name: value for name, _, value in (pair.partition("=") for pair in _strings(launch["env"]))}
