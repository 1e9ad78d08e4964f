"""Carries an index's encoder from its trainers to its builders, as a checkpoint that stays in memory."""

from __future__ import annotations

import math
import time
from typing import Any

from ._errors import Error
from ._flatten import Flat
from ._leaves import lay_out
from ._mover import Mover

ENTRY = "encoder"


class Carrier(Mover):
    """All ranks of a role make it, and give or take, together."""

    def __init__(self, name: str, state: dict[str, Any], *, gives: bool) -> None:
        glance = Flat(state, glance=True)
        super().__init__(state, glance)
        self._served = [leaf.served for leaf in glance.leaves if leaf.served]
        self._manager["encoder"] = True
        self._manager["manager"] = self._ask(math.inf, open={"path": name, "read_only": not gives})
        if gives:
            self._buffers.prepare(lay_out(glance.leaves, share=True)[1])

    def give(self, serial: int) -> list[int]:
        """Returns the ids of its served tensors."""
        begun = self._ask(math.inf, begin={"step": serial, "force": True, "aside": True})
        self._stage(begun, time.perf_counter(), math.inf)
        return self._served

    def take(self, build: dict[str, Any]) -> None:
        if set(self._served) & set(build["served"] or ()):
            raise Error("a load would set the trainers' own DistTensor back; give the builders' another name")
        loaded = self._load({"from": build["from"], "step": build["serial"]}, [ENTRY], math.inf)
        assert loaded is not None  # it was handed over
        self.state[ENTRY] = loaded[0][ENTRY]()
