"""Checkpoints whose state is the files that a training framework has written.

Each file is an array of bytes, sharded so that one rank has all of it and the others nothing. So it is held
and stored once, and any rank of any later world can read it.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import mmap
import os
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

from . import _randomness, _session, _weights
from ._arguments import PathLike
from ._checkpoints import Checkpoints
from ._errors import Error
from ._group import group
from ._leaves import Sharded
from ._unflatten import Builder

# `rankyard checkpoints export` knows the first two by these names, and the runner the third.
_FILES, _WEIGHTS, _BEST = "__files__", "__weights__", "__best__"
_NO_BYTES = numpy.empty(0, "uint8")


@dataclasses.dataclass(frozen=True)
class Restored:
    """A framework's checkpoint, back on this node's disk."""

    path: Path
    best_step: int
    restore_randomness: Callable[[], None]


class FileCheckpoints(Checkpoints):
    """All ranks of a role make each call together."""

    def __init__(self, path: PathLike | None, suffix: str, keep: int, memory_bytes: int | None) -> None:
        self._default_suffix = suffix
        super().__init__({}, path and os.fspath(path).rstrip("/") + suffix, keep=keep, memory_bytes=memory_bytes)

    def is_wanted(self, step: int) -> bool:
        """Says that a step is done, and reports whether someone has asked for a save, which must then follow."""
        if self.due(step):
            return True
        self._save(step, None)  # which saves nothing, but reports progress and raises an earlier save's failure
        return False

    def save_files(self, step: int, source: Path, essential: str, best_step: int) -> bool:
        """Saves a file or folder that lies spread over the nodes, and reports whether the ranks are to exit."""
        group().barrier()  # all have finished writing
        files = _survey(source)
        if not any(Path(name).is_relative_to(Path(source.name, essential)) for name in files):
            raise Error(f"the checkpoint of step {step} cannot be saved: no node has {source / essential}")
        rank, mapped = _session.rank(), {}
        for name, (owner, size) in files.items():
            mapped[name] = Sharded(_map(source.parent / name, size) if owner == rank else _NO_BYTES, [size], 0)
        own = [name for name, (owner, _) in files.items() if owner == rank]
        weights = [row for name in own for row in _weights.locate(source.parent, name)]
        self.state = {_FILES: mapped, _WEIGHTS: weights, _BEST: best_step}
        try:
            self._save(step, None, force=True)
        except SystemExit:
            return True
        finally:
            self.state = {}
        return False

    def restore_files(self, scratch: Path, path: str = "") -> Restored | None:
        """Puts a checkpoint, by default the newest that is whole, below a folder of Rankyard's own, on every node."""
        self._folder, self._writes = scratch / f"attempt-{_session.attempt()}", False
        loaded = self._load({"path": path, "workdir": str(Path.cwd())}, [_FILES, _randomness.ENTRY], None)
        if loaded is None:
            return None
        for content in self.state.pop(_FILES, {}).values():
            if content.size:
                content.base.flush()  # for other nodes that share the disk
        group().barrier()
        builders, offer = loaded
        top = Path(next(iter(_sizes(offer)))).parts[0]
        randomness = functools.partial(_randomness.restore, builders[_randomness.ENTRY](), offer, _session.rank())
        return Restored(self._folder / top, offer["entries"][_BEST]["json"], randomness)

    def recall_files(self, step: int, scratch: Path, target: Path, essential: str) -> None:
        """Completes a step's file or folder from storage, if any node lacks its essential part."""
        if all(_gather((target / essential).exists())):
            return
        self.wait()
        try:
            latest = self.latest()
            restored = latest and self.restore_files(scratch, f"{latest.path.rpartition('/')[0]}/{step}")
        except Error as error:  # the training is worth more than its best checkpoint
            warnings.warn(f"{target} could not be put back: {error}", stacklevel=1)
            restored = None
        if restored and self._writes:
            _move_missing(restored.path, target)
        group().barrier()
        remove(scratch)
        group().barrier()

    def _read(self, offer: dict[str, Any], names: list[str], timeout: float | None) -> dict[str, Builder]:
        sizes = _sizes(offer)
        self._writes = self._writes or _is_first_to_make(self._folder)
        if not self._writes:
            return super()._read(offer, [_randomness.ENTRY], timeout)
        for leftover in [*self._folder.iterdir(), *self._folder.parent.iterdir()]:
            if leftover != self._folder:  # of a damaged checkpoint, or of an attempt that was killed
                remove(leftover)
        self.state = {_FILES: {name: _create(self._folder / name, size) for name, size in sizes.items()}}
        return super()._read(offer, names, timeout)


def remove(path: Path) -> None:
    """Other ranks may be removing it too."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _files_at(source: Path) -> list[Path]:
    return [path for path in (source, *source.glob("**/*")) if path.is_file()]


def _move_missing(source: Path, target: Path) -> None:
    for file in _files_at(source):
        if not (place := target / file.relative_to(source)).exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, place)


def _survey(source: Path) -> dict[str, tuple[int, int]]:
    """Returns each file's owner and size. Where nodes differ, the last to have written wins, as on a shared disk."""
    paths = _files_at(source)
    seen = {str(path.relative_to(source.parent)): (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}
    copies = [
        (name, written, -rank, size)
        for rank, listing in enumerate(_gather(seen))
        for name, (written, size) in listing.items()
    ]
    return {name: (-negated_rank, size) for name, _, negated_rank, size in sorted(copies)}


def _gather(value: Any) -> list[Any]:
    text = json.dumps(value).encode()
    longest = group().all_reduce(numpy.array([len(text)]), "max")[0]
    return [json.loads(row.tobytes()) for row in group().all_gather(numpy.frombuffer(text.ljust(longest), "uint8"))]


def _sizes(offer: dict[str, Any]) -> dict[str, int]:
    if _FILES not in offer["entries"]:
        raise Error(f"{offer['name']} was not saved by a framework's callback; give the callback a folder of its own")
    pairs = offer["entries"][_FILES]["json"]["dict"]
    sizes = {name: offer["tensors"][node["array"]]["shape"][0] for name, node in pairs}
    for name in sizes:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise Error(f"{offer['name']} has a file {name!r}, which would lie outside its folder")
    return sizes


def _is_first_to_make(folder: Path) -> bool:
    """Elects one rank for each disk, however many ranks and nodes share that."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True


def _map(path: Path, size: int) -> Any:
    if not size:
        return _NO_BYTES
    with path.open("rb") as file:
        return numpy.ndarray(size, "uint8", mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ))


def _create(path: Path, size: int) -> Any:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x+b") as file:
        if not size:
            return _NO_BYTES
        try:
            os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would be a SIGBUS
        except OSError as error:
            raise Error(f"the checkpoint's {size:,} bytes cannot be put back into {path}: {error.strerror}") from None
        return numpy.ndarray(size, "uint8", mmap.mmap(file.fileno(), size))
