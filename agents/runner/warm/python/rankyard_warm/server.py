"""The interpreter's life: load once, then check and fork for each attempt."""

import atexit
import gc
import os

from . import forking, title
from .channel import Channel
from .loading import Loader, Spoiled
from .planning import plan
from .sources import Sources


def serve() -> None:
    """Returns only in a rank."""
    title.show(b"rankyard: warm interpreter\0", b"")
    channel = Channel()
    request = channel.receive()
    # Collecting would slow the imports, and in a rank it would copy every page that it looks at.
    gc.disable()
    # Registered first, so run last: what frozen objects refer to, such as an unclosed file, is never finalized.
    atexit.register(gc.unfreeze)
    sources = Sources(request["target"], request["isModule"])
    steps = plan(sources)
    loader = Loader(sources, request["varying"], request["refusals"] or [])
    try:
        loader.load(steps, lambda name: channel.send(loading=name))
    except Spoiled as spoiled:
        channel.send(refusal=spoiled.refusal)
        os._exit(0)
    _end_output()
    channel.send(usable=loader.loaded, omission=loader.omission)

    while True:
        request = channel.receive()
        if "ranks" not in request:
            same_plan = True
            if sources.changed():
                sources = Sources(sources.target, sources.is_module)
                same_plan = plan(sources) == steps
            channel.send(usable=same_plan and not loader.is_stale())
            continue
        gc.freeze()
        if forking.fork(channel, request):
            gc.enable()
            return


def _end_output() -> None:
    """Tells the runner that it has all that was printed."""
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), 1)
        os.dup2(nothing.fileno(), 2)
