"""What the frameworks' callbacks have in common."""

from __future__ import annotations

import collections
import functools
import inspect
import numbers
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from . import _files, _session
from ._arguments import PathLike
from ._errors import Error
from ._group import group
from ._metrics import log
from ._workers import Workers

DEFAULT_KEEP = 2  # where the framework has no limit, its own folder has all the older ones

_trainings: collections.Counter[PathLike | None] = collections.Counter()  # that this script has begun, by path


def job() -> str | None:
    """Returns the id of the job that this process belongs to."""
    return os.environ.get("RANKYARD_JOB")


def log_numbers(step: int, values: Mapping[str, Any]) -> None:
    """Leaves out whatever else a framework logs."""
    log(step, **{name: value for name, value in values.items() if name != "step" and isinstance(value, numbers.Real)})


@functools.cache
def intercept(kind: type, name: str, handler: Callable[[Callable[[], Any], dict[str, Any]], Any]) -> None:
    """Sends calls of a method to a handler, which gets a way to make the call, and its arguments to change first.

    No framework lets a callback choose the checkpoint to resume from: that is settled before any hook runs.
    """
    method = getattr(kind, name)
    signature = inspect.signature(method)

    @functools.wraps(method)
    def intercepted(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return handler(lambda: method(*bound.args, **bound.kwargs), bound.arguments)

    setattr(kind, name, intercepted)


class Training:
    """One run of a framework's loop, with its checkpoints. All its processes make each call together."""

    def __init__(
        self, processes: int, outputs: PathLike, path: PathLike | None, keep: int, memory_bytes: int | None
    ) -> None:
        _session.share_rank()
        if processes < (ranks := _session.world_size()):
            raise Error(
                f"the trainer is set up for a world of {processes}, so the {ranks} ranks would each train alone"
            )
        # A script's second training must not resume from its first.
        _trainings[path] += 1
        suffix = f"-{_trainings[path]}" if _trainings[path] > 1 else ""
        self._workers = Workers(processes)
        self._open = functools.cache(lambda: _files.FileCheckpoints(path, suffix, keep, memory_bytes))
        self._saved_step = 0
        self.best_step = 0  # whose checkpoint outlasts keep
        self._restored: _files.Restored | None = None
        self.scratch = Path(outputs, f".rankyard-{job()}-{_session.role()}{suffix}")
        self._scratch_is_used = False

    def resume(self) -> str | None:
        """Returns the path of the checkpoint to go on from, if there is one. It is there until tidy()."""

        def restore() -> tuple[str, int] | None:
            self._restored = restored = self._open().restore_files(self.scratch)
            return (str(restored.path.relative_to(self.scratch)), restored.best_step) if restored else None

        if not (found := self._workers.delegate(restore)):
            return None
        self._scratch_is_used, self.best_step = True, found[1]
        return str(self.scratch / found[0])

    def has_resumed(self) -> bool:
        return self._restored is not None

    def recall_best(self, path: Path, essential: str = "") -> None:
        """Puts the best checkpoint at a path, on the nodes that lack its essential part."""
        if self.best_step:
            aside = self.scratch.with_name(f"{self.scratch.name}-best")
            self._workers.delegate(lambda: self._open().recall_files(self.best_step, aside, path, essential))

    def restore_randomness(self) -> None:
        """Is for a framework whose checkpoints lack the random state."""
        if self._restored:
            self._restored.restore_randomness()

    def is_save_wanted(self, step: int) -> bool:
        """Says that a step is done, and reports whether someone has asked for a checkpoint."""
        if wanted := self._workers.delegate(lambda: self._open().is_wanted(step)):
            self._saved_step = 0  # only a save from now on answers the request
        return wanted

    def lacks(self, step: int) -> bool:
        """A framework may write one step several times, under different names."""
        return step != self._saved_step

    def save(self, step: int, source: Path, essential: str = "") -> None:
        """Takes over what the framework has written, and raises SystemExit if that was asked for in order to stop."""
        stop = self._workers.delegate(lambda: self._open().save_files(step, source, essential, self.best_step))
        self._saved_step = step
        if source.is_relative_to(self.scratch):
            self._scratch_is_used = True
            self.tidy()
        if stop:
            self.tidy()
            raise SystemExit(0)

    def tidy(self) -> None:
        """Removes the scratch folder, once no process reads from it any more."""

        def remove() -> None:
            group().barrier()
            _files.remove(self.scratch)
            group().barrier()

        if self._scratch_is_used:
            self._scratch_is_used = False
            self._workers.delegate(remove)
