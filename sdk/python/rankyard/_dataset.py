"""A dataset that is shuffled anew for each epoch, and resumes at the exact record."""

from __future__ import annotations

import base64
import collections
import contextlib
import hashlib
import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from . import _rounds, _rows, _session, _wire
from ._arguments import PathLike, whole_number
from ._epochs import Epoch, steps
from ._errors import Error, PeerLost, Timeout

T = TypeVar("T")

_STATE_VERSION = 1
_BATCHING_ARGUMENTS = {"batch_size", "batch_sampler", "collate_fn", "drop_last", "sampler", "shuffle"}
_NAMED_FILES = 1000  # up to so many, a state has each one's fingerprint, and can name the one that changed
_numbers = {"global": itertools.count(1), "local": itertools.count(1)}


class _Line:
    """A dataset's rounds at the runner. It is apart from the dataset so that it can outlive that, and clean up."""

    def __init__(self, scope: str) -> None:
        self.name, self.alone = f"{scope} dataset {next(_numbers[scope])}", scope == "local"
        self.rounds, self.process = itertools.count(1), os.getpid()
        self.current: Epoch | None = None
        self.following: Epoch | None = None

    def give_up(self) -> None:
        for epoch in (self.current, self.following):
            if epoch is not None:
                epoch.give_up()
        self.current = self.following = None

    def close(self) -> None:
        if os.getpid() == self.process:
            self.give_up()
            with contextlib.suppress(Error):  # without a runner, it is forgotten already
                _session.ask(_rounds.frame(self.name, 0, alone=self.alone, forget={}))


class _Decoder:
    """Is a map-style dataset whose indexes are the batches themselves, which is how they reach a worker."""

    def __init__(self, decode: Callable[[Any], Any]) -> None:
        self._decode = decode

    def __getitem__(self, batch: Any) -> Any:
        return self._decode(batch)


def _unchanged(value: T) -> T:
    return value


def _patterns(paths: Any) -> list[str]:
    try:
        patterns = [os.fsdecode(path) for path in ([paths] if isinstance(paths, str | bytes | os.PathLike) else paths)]
    except TypeError:
        raise Error(f"paths is a path or a list of them, not {paths!r:.200}") from None
    if not patterns:
        raise Error("a dataset needs at least one path")
    return patterns


class Dataset:
    """Records from files on any of the role's nodes, or in S3. All ranks make it and iterate over it together.

    Iterating gives the rest of the current epoch, in lists of bytes, or from Parquet, of dicts.
    """

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        batch_size: int,
        *,
        seed: int = 0,
        format: str | None = None,
        record_bytes: int | None = None,
        columns: Iterable[str] | None = None,
        shuffle: bool = True,
        with_ids: bool = False,
        drop_last: bool = False,
        scope: str = "global",
        prefetch: bool = True,
        package_bytes: int | None = None,
        in_flight: int | None = None,
        background_bytes_per_s: float | None = None,
        memory_bytes: int | None = None,
        spill_dir: PathLike | None = None,
        timeout: float | None = None,
    ) -> None:
        self.batch_size = whole_number("batch_size", batch_size, least=1)
        self._seed, self._shuffle = _rounds.seed_bits(seed), bool(shuffle)
        self._with_ids, self._drop_last, self._prefetch = bool(with_ids), drop_last, prefetch
        self._epoch = self._position = self._generation = 0
        self._has_handed_all = False
        if scope not in _numbers:
            raise Error(f"scope is global or local, not {scope!r}")
        self._line = _Line(scope)
        self._rank, self._ranks = (0, 1) if self._line.alone else (_session.rank(), _session.world_size())
        self._settings = {
            "alone": self._line.alone,
            "timeout": _wire.json_seconds(timeout),
            "tuning": _rounds.tuning(
                spill_dir,
                package_bytes=package_bytes,
                in_flight=in_flight,
                background_bytes_per_s=background_bytes_per_s,
                memory_bytes=memory_bytes,
            ),
        }
        patterns = _patterns(paths)
        names = [columns] if isinstance(columns, str) else None if columns is None else [str(name) for name in columns]
        if names == []:
            raise Error("columns is empty; leave it out to get them all")
        survey = {
            "patterns": patterns,
            "format": str(format or ""),
            "record_bytes": 0 if record_bytes is None else whole_number("record_bytes", record_bytes, least=1),
            "columns": names,
            "workdir": str(Path.cwd()),
            "variables": dict(os.environ),
        }
        label = f"batch_size={self.batch_size}, drop_last={bool(drop_last)}, prefetch={bool(prefetch)}"
        request = _rounds.frame(
            self._line.name, next(self._line.rounds), survey=survey | {"label": label}, **self._settings
        )
        try:
            self._surveyed = _session.ask(request)
        except (Timeout, PeerLost) as error:
            raise type(error)(f"{error}. All ranks make a dataset together, unless it has scope='local'") from None
        self._close = weakref.finalize(self, self._line.close)
        self.records: int = self._surveyed["records"]
        self.files: list[str] = [file["name"] for file in self._surveyed["files"]]
        if not self.records:
            raise Error(f"there is no record in {', '.join(patterns):.200}")

    @property
    def header(self) -> bytes | None:
        """The first row of CSV or TSV files."""
        encoded = self._surveyed["header"]
        return base64.b64decode(encoded) if encoded else None

    @property
    def epoch(self) -> int:
        """Counts from 0, and goes up when an iteration ends after the last batch."""
        return self._epoch

    @property
    def position(self) -> int:
        """How many of this epoch's records all ranks together have been handed."""
        return self._position

    def __len__(self) -> int:
        """Returns the number of batches in a whole epoch, which is the same on all ranks."""
        full = self.batch_size * self._ranks
        return self.records // full if self._drop_last else -(-self.records // full)

    def __iter__(self) -> Iterator[list[Any]]:
        self._end_epoch_if_due()
        return self._hand_out(self._batches())

    def __getitem__(self, index: Any) -> NoReturn:
        raise Error("a dataset has no indexes: iterate over it, or for a DataLoader's workers, over decoded()")

    def decoded(self, decode: Callable[[list[Any]], T], **loader_arguments: Any) -> Iterator[T]:
        """Iterates with each batch decoded by a PyTorch DataLoader's workers. What they read ahead is not yet seen."""
        import torch

        if taken := loader_arguments.keys() & _BATCHING_ARGUMENTS:
            raise Error(f"decoded() takes no {min(taken)}: the dataset makes the batches, and decode gets each whole")
        self._end_epoch_if_due()
        positions: collections.deque[int] = collections.deque()

        def read_ahead() -> Iterator[list[Any]]:
            for position, batch in self._batches():
                positions.append(position)
                yield batch

        # Its own generator, so that starting in mid-epoch draws nothing from the global one.
        seed = hashlib.sha256(f"{self._seed} {self._epoch} {self._position} {_session.rank()}".encode()).digest()
        loader_arguments.setdefault("generator", torch.Generator().manual_seed(int.from_bytes(seed[:7], "little")))
        if not loader_arguments.get("in_order", True):
            raise Error("a dataset's position cannot follow batches that come out of order")
        loader: Any = torch.utils.data.DataLoader(
            _Decoder(decode),  # type: ignore[arg-type]
            sampler=read_ahead(),
            batch_size=None,
            collate_fn=_unchanged,
            **loader_arguments,
        )
        return self._hand_out((positions.popleft(), batch) for batch in _lazily(loader))

    def _hand_out(self, batches: Iterator[tuple[int, T]]) -> Iterator[T]:
        self._generation = generation = self._generation + 1
        least = self.batch_size * self._ranks if self._drop_last else 1
        for self._position, batch in batches:
            self._has_handed_all = self.records - self._position < least
            try:
                yield batch
            except GeneratorExit:  # as under zip, which takes the last batch and never asks for more
                if self._generation == generation:
                    self._end_epoch_if_due()
                raise
            if self._generation != generation:
                raise Error("this iteration cannot go on: since it began, the dataset was loaded or iterated anew")
        self._has_handed_all = True
        self._end_epoch_if_due()

    def _end_epoch_if_due(self) -> None:
        """A state that was saved at the last batch is not due, so that what follows its loop still runs."""
        if self._has_handed_all:
            self._epoch, self._position, self._line.current, self._has_handed_all = self._epoch + 1, 0, None, False
            self._generation += 1

    def _batches(self) -> Iterator[tuple[int, list[Any]]]:
        """Yields the rest of the epoch's batches, each with the position after it."""
        if os.getpid() != self._line.process:
            raise Error("only the rank's own process can iterate over a dataset; for DataLoader workers, see decoded()")
        if not self._close.alive:
            raise Error("the dataset has been closed")
        ranks, rank, position = self._ranks, self._rank, self._position
        if self._drop_last and not len(self):
            raise Error(f"drop_last leaves nothing of {self.records} records, for {ranks} batches of {self.batch_size}")
        for taken in steps(self.records - position, self.batch_size, ranks, self._drop_last):
            start, (records, ids) = self._share()
            first = (position - start) // ranks
            span = slice(first, first + len(range(rank, taken, ranks)))
            batch: list[Any] = records[span]
            if self._surveyed["rows"]:
                batch = _rows.decode(batch, self._surveyed["tagged"])
            if self._with_ids and batch:
                batch = list(zip(ids.cast("q")[span].tolist(), batch, strict=True))
            position += taken
            yield position, batch

    def _share(self) -> tuple[int, _rounds.Share]:
        """Returns this rank's records of the current epoch, and the position that they start at."""
        line = self._line
        if line.current is None:
            upcoming, line.following = line.following, None
            if upcoming is not None and (upcoming.number, upcoming.start) != (self._epoch, self._position):
                upcoming.give_up()
                upcoming = None
            line.current = upcoming or self._prepare(self._epoch, self._position)
        try:
            share = line.current.wait()
        except Exception:
            line.current = None  # the next iteration tries again
            raise
        if self._prefetch and line.following is None:
            line.following = self._prepare(self._epoch + 1, 0)
        return line.current.start, share

    def _prepare(self, epoch: int, position: int) -> Epoch:
        order = {"seed": self._seed, "in_order": not self._shuffle, "with_ids": self._with_ids}
        return Epoch(self._line.name, next(self._line.rounds), epoch, position, self._settings | {"epoch": order})

    def _fingerprints(self) -> list[str]:
        each = [f"{file['fingerprint']:016x}" for file in self._surveyed["files"]]
        return each if len(each) <= _NAMED_FILES else [hashlib.sha256("".join(each).encode()).hexdigest()]

    def state_dict(self) -> dict[str, Any]:
        """Is the same on all ranks, and holds for any number of ranks and any batch size."""
        order = {"seed": self._seed, "shuffle": self._shuffle, "files": self._fingerprints()}
        return {"version": _STATE_VERSION, "epoch": self._epoch, "position": self._position} | order

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes to a state's position. All ranks call it."""
        own = self.state_dict()
        if not isinstance(state, Mapping) or state.keys() != own.keys() or state["version"] != _STATE_VERSION:
            raise Error(f"this is not the state of a dataset, as this release of Rankyard has them: {state!r:.200}")
        for setting in ("seed", "shuffle"):
            if state[setting] != own[setting]:
                raise Error(f"the state is of a dataset with {setting}={state[setting]}, not {own[setting]}")
        if list(state["files"]) != own["files"]:
            raise Error(f"the dataset's files have changed since its state was saved: {self._change(state['files'])}")
        epoch, position = whole_number("an epoch", state["epoch"]), whole_number("a position", state["position"])
        if position > self.records:
            raise Error(f"position {position} is not within the dataset's {self.records} records")
        self._line.give_up()
        self._epoch, self._position, self._generation = epoch, position, self._generation + 1
        self._has_handed_all = False

    def _change(self, before: list[str]) -> str:
        now = self._fingerprints()
        if len(now) != len(self.files):
            return f"one of the {len(self.files)} is different, new or gone"
        new = [name for name, fingerprint in zip(self.files, now, strict=True) if fingerprint not in before]
        if new:
            return f"{new[0]} is different or new" + (f", and so are {len(new) - 1} more" if len(new) > 1 else "")
        return "they are in another order" if len(before) == len(now) else f"there were {len(before)}, not {len(now)}"

    def close(self) -> None:
        """Frees its memory, and stops preparing the next epoch. Dropping it does so too."""
        self._close()


def _lazily(items: Iterable[T]) -> Iterator[T]:
    """Starts a loader's workers at the first batch, and ends them with the iteration."""
    yield from items
