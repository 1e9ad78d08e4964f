"""The checkpoint manager. The runners decide when to save and what to load; this moves the state."""

from __future__ import annotations

import atexit
import dataclasses
import os
import time
import warnings
from collections.abc import Iterable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

from . import _buckets, _internlm, _randomness, _session, _slurm, _wire
from ._arguments import PathLike, whole_number
from ._errors import Error
from ._flatten import Flat
from ._leaves import lay_out
from ._mover import Mover
from ._unflatten import Builder


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A checkpoint in storage."""

    step: int
    path: str


def _path(name: str, value: PathLike | None) -> str:
    if value is not None and not (isinstance(value, str | os.PathLike) and os.fspath(value)):
        raise Error(f"{name} is a path or None, not {value!r}")
    return "" if value is None else os.fspath(value)


# The managers that follow the training, by their paths, and the step that each was last told of.
_in_step: dict[str, tuple[Checkpoints, int]] = {}


class Checkpoints(Mover):
    """Saves and restores a state: names mapped to arrays, objects with state_dict(), Sharded, or plain values.

    All ranks of a role make it, and call resume, load, step and save, together. A time-out is in seconds.
    """

    _default_suffix = ""  # follows the name of the job's own folder

    def __init__(
        self,
        state: MutableMapping[str, Any],
        path: PathLike | None = None,
        *,
        every: int = 0,
        snapshot_every: int = 0,
        memory_every: int = 0,
        keep: int | None = None,
        stop_file: PathLike | None = None,
        snapshot_path: PathLike | None = None,
        overlap: bool = False,
        blocking: bool = False,
        read_only: bool = False,
        memory_bytes: int | None = None,
        retry_for: float = 60,
        timeout: float | None = None,
    ) -> None:
        if not isinstance(state, MutableMapping):
            raise Error(f'a state is a dict, such as {{"model": model}}, not a {type(state).__name__}')
        glance = Flat(state, glance=True)  # what cannot be saved is refused now, not at the first save
        super().__init__(state, glance, overlap=overlap)
        self._read_only, self._path, self._last_step = read_only, _path("path", path), -1
        self._start = _internlm.Start()
        for name, value in state.items():
            if isinstance(value, dict) and value.keys() == {"state", "param_groups"}:
                advice = "is an optimizer's state_dict() as it is now; put the optimizer itself into the state"
                warnings.warn(f"{name!r} {advice}", stacklevel=2)
        intervals = {"every": every, "snapshot_every": snapshot_every, "memory_every": memory_every}
        settings = {name: whole_number(name, interval) for name, interval in intervals.items()}
        self._scheduled = any(settings.values()) and not read_only
        self._manager["manager"] = self._ask(timeout, open=settings | {
            "keep": 0 if keep is None else whole_number("keep", keep, least=1),
            "path": self._path, "suffix": self._default_suffix, "snapshots": _path("snapshot_path", snapshot_path),
            "stop_file": _path("stop_file", stop_file) and str(Path(stop_file or "").expanduser().absolute()),
            "blocking": bool(blocking), "read_only": bool(read_only), "retry_for": _wire.json_seconds(retry_for),
            "memory_bytes": None if memory_bytes is None else whole_number("memory_bytes", memory_bytes),
            "workdir": str(Path.cwd()), "variables": dict(os.environ),
        })  # fmt: skip
        self._watchers = {} if read_only else _buckets.watch(glance.modules)
        self._measured = False
        if not read_only:
            _slurm.outlast_sigterm()
        if not _session.attempt():  # a later one resumes first, and is in a hurry
            self._prepare(glance)
        if _session.is_solo():  # or the next command could come before the last save
            atexit.register(_session.ask, _wire.json_frame(_wire.CHECKPOINT, timeout=1e9, wait={}, **self._manager))

    @classmethod
    def from_config(cls, state: MutableMapping[str, Any], config: Mapping[str, Any]) -> Checkpoints:
        """Makes a manager from InternLM's ckpt settings. Its resume() then loads what they say."""
        arguments, start = _internlm.translate(config)
        manager = cls(state, **arguments)
        manager._start = start
        return manager

    def resume(self, *, timeout: float | None = None) -> int:
        """Loads the newest checkpoint that is whole, and returns its step, or 0 if there has never been one."""
        start = self._start
        step = self._restore("", None, timeout) if start.from_newest else None
        if step is None and start.path is not None:
            step = self._restore(start.path, start.entries(self.state), timeout)
            return 0 if start.is_model_only() else step or 0
        return step or 0

    def load(self, path: PathLike, only: Iterable[str] | None = None, *, timeout: float | None = None) -> int:
        """Loads the checkpoint at a path, and returns its step. With only, it loads these entries and nothing else."""
        names = None if only is None else [only] if isinstance(only, str) else list(only)
        for name in names or ():
            if name not in self.state and name != _randomness.ENTRY:
                raise Error(f"the state has no entry {name!r}, only {', '.join(map(repr, self.state))}")
        return self._restore(_path("path", path or ""), names, timeout) or 0

    def due(self, step: int, *, timeout: float | None = None) -> bool:
        """Reports whether step() is about to save this step, by the schedule or because someone has asked."""
        return bool(self._ask(timeout, due={"step": whole_number("a step", step)}))

    def step(self, step: int, *, timeout: float | None = None) -> bool:
        """Says that a step is done, saves it if that is due, and reports whether it did.

        After a save that was asked for in order to stop, it raises SystemExit.
        """
        if self._read_only:
            return False
        step = whole_number("a step", step)
        for path, (_, theirs) in list(_in_step.items()):
            if self._last_step >= 0 and theirs not in (self._last_step, step):
                del _in_step[path]  # it has fallen behind, or counts otherwise
        _in_step[self._path], self._last_step = (self, step), step
        try:
            return self._save(step, timeout)
        except SystemExit:
            for other, _ in _in_step.values():
                if other is not self:
                    other._save(step, timeout, force=True, aside=True)
                    other.wait(timeout=timeout)
            raise

    def save(self, step: int, *, timeout: float | None = None) -> None:
        """Saves a numbered checkpoint, whatever the schedule says."""
        if self._read_only:
            raise Error("this manager was made only to read")
        self._save(step, timeout, force=True, aside=bool(_in_step.keys() - {self._path}))

    def wait(self, *, timeout: float | None = None) -> None:
        """Returns when the saves so far are durable, or raises the failure of one."""
        self.finish_copy()
        self._ask(timeout, wait={})

    def finish_copy(self) -> None:
        """With overlap=True, returns when the state may be changed. An optimizer's step does this by itself."""
        copying, self._overlapping = self._overlapping, None
        if copying is not None:
            copying.finish()

    def latest(self, *, timeout: float | None = None) -> Checkpoint | None:
        """Returns the newest checkpoint in storage."""
        found = self._ask(timeout, latest={})
        return None if found is None else Checkpoint(found["step"], found["path"])

    def ping(self, *, timeout: float | None = None) -> None:
        """Proves that each of the role's nodes can write, read and delete in the folder."""
        self._ask(timeout, ping={})

    def _prepare(self, flat: Flat) -> None:
        if self._scheduled:
            self._buffers.prepare(lay_out(flat.leaves, share=True)[1])

    def _save(self, step: int, timeout: float | None, *, force: bool = False, aside: bool = False) -> bool:
        self.finish_copy()
        started = time.perf_counter()
        begun = self._ask(timeout, begin={"step": whole_number("a step", step), "force": force, "aside": aside})
        if begun["save"]:
            if self._stage(begun, started, timeout):
                raise SystemExit(0)
        elif not self._measured and step > 0:  # an optimizer has no state before its first step
            self._measured = True
            self._prepare(Flat(self.state, glance=True))
            for watcher in self._watchers.values():
                watcher.order()
        if failure := begun.get("failure"):
            raise _wire.CAUSES[failure["cause"]](failure["message"])
        return bool(begun["save"])

    def _flatten(self) -> Flat:
        flat = Flat(self.state)
        flat.add(_randomness.ENTRY, _randomness.capture(), adapts=True)
        if self._watchers:
            flat.add(_buckets.ENTRY, {path: watcher.order() for path, watcher in self._watchers.items()}, adapts=True)
        return flat

    def _restore(self, path: str, only: list[str] | None, timeout: float | None) -> int | None:
        self.finish_copy()
        names = [*self.state, _randomness.ENTRY] if only is None else only
        names = [*names, _buckets.ENTRY] if _randomness.ENTRY in names else names
        if (loaded := self._load({"path": path, "workdir": str(Path.cwd())}, names, timeout)) is None:
            return None
        self._apply(*loaded)
        return int(loaded[1]["step"])

    def _apply(self, builders: dict[str, Builder], offer: dict[str, Any]) -> None:
        random_state, orders = builders.pop(_randomness.ENTRY, None), builders.pop(_buckets.ENTRY, dict)()
        for path, watcher in self._watchers.items():
            if offer["ranks"] == _session.world_size():
                watcher.replay(orders.get(path, []))
        for name, build in builders.items():
            self.state[name] = build()
        if random_state is not None:  # last, since loading the others may draw from it
            _randomness.restore(random_state(), offer, _session.rank())
        self._prepare(Flat(self.state, glance=True))
