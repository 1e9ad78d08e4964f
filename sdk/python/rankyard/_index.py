"""An index that one role keeps rebuilding from the weights of another."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Iterator, Mapping
from typing import Any

from . import _session, _wire
from ._arguments import PathLike, whole_number
from ._elements import Elements
from ._encoder import ENTRY, Carrier
from ._errors import Error
from ._flatten import Flat
from ._search import Searchable, StoredIndex, as_vectors, place
from ._selection import as_ids

_STATE_VERSION = 1
_POLL = struct.Struct("<IBqqd")


class Build:
    """One version in the making. The builder's encoder has the weights of its step."""

    def __init__(self, index: Index, offer: dict[str, Any]) -> None:
        self._index, self._serial, self._published, self._refused = index, offer["serial"], False, False
        self.number: int = offer["number"]
        self.step: int = offer["step"]
        self.wanted = True

    def add(self, ids: Any, vectors: Any) -> None:
        """Adds a vector for each id. No other builder may add the same ids."""
        numbers, rows = as_ids(ids), as_vectors("the vectors", vectors, self._index.dim)
        if tuple(numbers.shape) != tuple(rows.shape[:-1]):
            raise Error(f"the ids have the shape {tuple(numbers.shape)}, and the vectors {tuple(rows.shape)}")
        self._check_open()
        self.wanted = self.wanted and self._index._exchange("add", self._serial, numbers, rows)

    def publish(self, *, timeout: float | None = None) -> None:
        """Returns when all builders have called it, and the version is stored and ready for the trainers."""
        self._check_open()
        self._refused = True
        self.wanted, self._published = self._index._ask(timeout, publish=self._serial), True

    def _check_open(self) -> None:
        if self._published and self.wanted:
            raise Error(f"version {self.number} has been published, and cannot change")


class Index(Searchable):
    """Vectors that follow an encoder. One role calls refresh, and another loops over builds."""

    def __init__(
        self,
        name: str,
        dim: int,
        encoder: Any,
        *,
        max_stale_steps: int = 500,
        min_steps_between: int = 1,
        metric: str = "ip",
        dtype: Any = "float32",
        count: int | None = None,
        path: PathLike | None = None,
    ) -> None:
        self.name, self._state = name, {ENTRY: encoder}
        Flat(self._state, glance=True)  # what cannot be handed over is refused now
        spec = {
            "name": str(name), "dim": whole_number("dim", dim, least=1), "metric": str(metric),
            "type": Elements.of(dtype).name, "count": None if count is None else whole_number("count", count),
            "max_stale_steps": whole_number("max_stale_steps", max_stale_steps),
            "min_steps_between": whole_number("min_steps_between", min_steps_between),
        }  # fmt: skip
        super().__init__(_session.ask(_wire.json_frame(_wire.INDEX, open=spec | place(path))), int(dim))
        self._carrier: Carrier | None = None
        self._own: dict[str, Any] | None = None  # the version, for a trainer
        self._process = os.getpid()
        self.waits, self.waited_seconds = 0, 0.0

    @staticmethod
    def open(path: PathLike) -> StoredIndex:
        """Returns a stored version, or a folder's newest, to search. One rank alone may call it."""
        return StoredIndex(path)

    @property
    def encoder(self) -> Any:
        """Is needed only for a plain value, which cannot be changed in place."""
        return self._state[ENTRY]

    @encoder.setter
    def encoder(self, value: Any) -> None:
        self._state[ENTRY] = value

    def _current(self) -> dict[str, Any]:
        return super()._current() if self._own is None or os.getpid() != self._process else self._own

    def refresh(self, step: int, *, timeout: float | None = None) -> bool:
        """Switches to a version that has been published, and reports whether it did. All trainers call it."""
        limit = _wire.seconds(math.inf if timeout is None else timeout)
        poll = _POLL.pack(_POLL.size - _wire.HEADER.size, _wire.POLL, self._handle, whole_number("a step", step), limit)
        if not _session.request(poll):
            return False
        before, again, waited = self._own, True, 0.0
        while again:
            advanced = self._ask(timeout, advance={})
            self._own, again, waited = advanced["version"] or {}, advanced["again"], waited + advanced["waited"]
            self.waited_seconds += advanced["waited"]
            if advanced["hand"]:
                self._carrier = self._carrier or Carrier(self.name, self._state, gives=True)
                self._ask(handed={"served": self._carrier.give(advanced["hand"])})
        self.waits += waited > 0
        return self._own != before

    def builds(self, *, timeout: float | None = None) -> Iterator[Build]:
        """Yields a build whenever the trainers have handed their weights over, until they finish. All builders loop."""
        while (offer := self._ask(timeout, next={})) is not None:
            self._carrier = self._carrier or Carrier(self.name, self._state, gives=False)
            build = Build(self, offer)
            try:
                self._carrier.take(offer)
            except Error:
                if not self._is_wanted(build):
                    continue
                raise
            yield build
            if not (build._published or build._refused) and self._is_wanted(build):
                raise Error(f"version {build.number} of the index {self.name} was left without publish()")

    def _is_wanted(self, build: Build) -> bool:
        return build.wanted and bool(self._ask(add={"serial": build._serial}))

    def state_dict(self) -> dict[str, Any]:
        """Names the trainers' version, which is stored apart."""
        own = self._own or {}
        return {"index_state": _STATE_VERSION, "manifest": own.get("manifest", ""), "number": own.get("number", 0)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes back to a state's version, and drops any build under way. All trainers call it."""
        keys = self.state_dict().keys()
        if not isinstance(state, Mapping) or state.keys() != keys or state["index_state"] != _STATE_VERSION:
            raise Error(f"this is not the state of an index, as this release of Rankyard has them: {state!r:.200}")
        if state["manifest"] or self._own is not None:
            self._own = {}
            self._own = self._ask(restore={"manifest": state["manifest"], "number": state["number"]}) or {}

    def close(self) -> None:
        """Ends this role's part in the cycle, as a rank's exit does. The version in use can still be searched."""
        self._ask(close={})
