"""Moves a state to and from the runner, for checkpoints and for an index's encoder."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, MutableMapping
from typing import Any

from . import _copying, _session, _staging, _tensor, _wire
from ._errors import Error
from ._flatten import Flat
from ._leaves import Tape, lay_out
from ._stateful import is_module
from ._unflatten import Builder, Loading

_BATCH_BYTES = 256 << 20  # of tensors that must pass through a copy in host memory


@contextlib.contextmanager
def _between_meetings(timeout: float | None) -> Iterator[None]:
    """Served tensors are copied when all ranks' writes of this step are in, and before any of the next."""
    _tensor.ask(timeout, meet="the start of a save")
    try:
        yield
    except Exception:
        with contextlib.suppress(Error):
            _tensor.ask(timeout, meet="the end of a save")
        raise
    _tensor.ask(timeout, meet="the end of a save")


class Mover:
    """One rank's end of a manager in the runner."""

    def __init__(self, state: MutableMapping[str, Any], glance: Flat, *, overlap: bool = False) -> None:
        self.state, self._overlap = state, overlap
        self._overlapping: _staging.Overlap | None = None
        self._has_served = any(leaf.served for leaf in glance.leaves)
        self._manager: dict[str, Any] = {"manager": 0}  # what each request says to find it
        self._buffers = _staging.Buffers(self._manager)

    def _ask(self, timeout: float | None, tape: Tape | None = None, **request: Any) -> Any:
        frame = _wire.json_frame(_wire.CHECKPOINT, timeout=_wire.json_seconds(timeout), **self._manager, **request)
        return _session.ask(frame, tape)

    def _flatten(self) -> Flat:
        return Flat(self.state)

    def _stage(self, begun: dict[str, Any], started: float, timeout: float | None) -> bool:
        """Reports whether the rank is to exit."""
        with contextlib.ExitStack() as meetings:
            try:
                try:
                    flat = self._flatten()
                    self._has_served = any(leaf.served for leaf in flat.leaves)
                finally:
                    if self._has_served:
                        meetings.enter_context(_between_meetings(timeout))
                distinct, size = lay_out(flat.leaves, share=True)
                memory = self._buffers.get(begun["slot"], size)
                overlaps = self._overlap and memory is not None and not begun["blocks"] and not self._has_served
                later = {
                    leaf: None for leaf in distinct if overlaps and leaf in flat.steady and _staging.can_overlap(leaf)
                }
                if memory is not None:
                    _copying.copy_out((leaf for leaf in distinct if leaf not in later), memory)
            except Exception as error:
                self._ask(timeout, stage={"problem": str(error) or type(error).__name__})
                raise

            def hand_over(problem: str = "", waited: float = 0) -> bool:
                tensors, tape = [leaf.describe() for leaf in flat.leaves], Tape(distinct) if memory is None else None
                stage = {"entries": flat.entries, "tensors": tensors, "problem": problem, "streamed": memory is None}
                stop = bool(self._ask(timeout, tape, stage=stage | {"blocked": blocked + waited}))
                if not stop:
                    self._buffers.prepare(size)
                return stop

            if later and memory is not None:
                self._overlapping = _staging.Overlap(list(later), memory, hand_over)
            blocked = time.perf_counter() - started
            return not later and hand_over()

    def _load(
        self, restore: dict[str, Any], names: list[str], timeout: float | None
    ) -> tuple[dict[str, Builder], dict[str, Any]] | None:
        """Returns what puts each entry together, and the offer that they are from."""
        offer = self._ask(timeout, restore=restore)
        while offer is not None:
            builders = self._read(offer, names, timeout)
            if (older := self._ask(timeout, finish={})) is None:
                return builders, offer
            offer = older
        return None

    def _read(self, offer: dict[str, Any], names: list[str], timeout: float | None) -> dict[str, Builder]:
        """Fills the state's arrays, unless some rank finds that the checkpoint does not fit."""
        loading, builders = Loading(offer), {}
        try:
            for name in sorted(names, key=lambda name: not is_module(self.state.get(name))):  # they keep their memory
                if name in self.state or name in offer["entries"]:
                    builders[name] = loading.entry(name, self.state.get(name))
        except Exception as error:
            self._ask(timeout, want={"problem": str(error) if isinstance(error, Error) else repr(error)})
            raise
        leaves, _ = lay_out(loading.leaves, share=False)
        if direct := self._ask(timeout, want={"tensors": [leaf.describe() for leaf in leaves]}):
            placed = [(leaves[found["tensor"]], found["at"]) for found in direct]
            memory = self._buffers.get(direct[0]["slot"], max(at + leaf.bytes for leaf, at in placed), touched=False)
            assert memory is not None  # it holds them
            _copying.copy_in(placed, memory)
        tape, first = Tape(leaves), 0
        for number, leaf in enumerate(leaves, 1):
            if number == len(leaves) or leaf.at + leaf.bytes - leaves[first].at > _BATCH_BYTES:
                self._ask(timeout, tape, fetch={"from": first, "to": number})
                tape.write_back()
                first = number
        return builders
