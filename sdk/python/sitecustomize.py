"""Tells the runner of each TensorBoard event file that this process begins.

PyTorch's writer keeps no file open, so from outside they could only be searched for. Every Python
of a job runs this as it starts, also one too old for the SDK, so it imports nothing that is not loaded.
"""

import os
import site
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WRITERS = {
    "tensorboard.summary.writer.event_file_writer": "EventFileWriter",
    "tensorboardX.event_file_writer": "EventsWriter",
}


def announce(path: str) -> None:
    try:
        with open(os.environ["RANKYARD_EVENT_FILES"], "ab") as announced:
            announced.write(os.fsencode(os.path.realpath(path)) + b"\0")
    except (KeyError, OSError):
        pass  # charts are not worth a failed training


def watch(writer: "Any") -> None:
    import functools

    begin = writer.__init__

    @functools.wraps(begin)
    def begin_and_announce(self: "Any", *args: object, **keywords: object) -> None:
        begin(self, *args, **keywords)
        announce(getattr(self, "_file_name", ""))

    writer.__init__ = begin_and_announce


class WriterFinder:
    """Has the writers watched once they are imported."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in WRITERS:
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path, target)
        execute = getattr(spec and spec.loader, "exec_module", None)
        if execute is None:
            return None

        def execute_and_watch(module: "Any") -> None:
            execute(module)
            if module.__name__ == name and hasattr(module, WRITERS[name]):  # an archive has one loader for all
                watch(getattr(module, WRITERS[name]))

        spec.loader.exec_module = execute_and_watch
        return spec


def run_the_hidden_one() -> None:
    """The user or the system may have a sitecustomize too."""
    position = sys.path.index(os.path.dirname(__file__))
    here, this = sys.path.pop(position), sys.modules.pop(__name__)
    try:
        site.execsitecustomize()
    finally:
        sys.path.insert(position, here)
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, WriterFinder())
run_the_hidden_one()
