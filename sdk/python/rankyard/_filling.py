"""Calls an init_func for each piece of a new tensor."""

from __future__ import annotations

import contextlib
import hashlib
import math
import random
import sys
from collections.abc import Callable, Iterator
from importlib import import_module

_PIECE_BYTES = 16 << 20


def pieces(rows: range, row_shape: tuple[int, ...], item_bytes: int) -> Iterator[range]:
    step = max(_PIECE_BYTES // max(math.prod(row_shape) * item_bytes, 1), 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))


@contextlib.contextmanager
def separate_streams() -> Iterator[Callable[[int], None]]:
    """Gives a function that seeds the global generators for a row, and puts them back afterwards.

    Ranks that have one seed would otherwise all make the same rows. Each generator moves on by one draw.
    """
    generators = [(random.random(), random.seed, random.getstate(), random.setstate)]
    with contextlib.suppress(ImportError):
        numpy = import_module("numpy.random")
        generators.append((numpy.random(), numpy.seed, numpy.get_state(), numpy.set_state))
    if torch := sys.modules.get("torch"):
        own, draw = torch.default_generator, torch.rand((), dtype=torch.float64, device="cpu").item()
        generators.append((draw, own.manual_seed, own.get_state(), own.set_state))

    def seed_for(row: int) -> None:
        for draw, seed, _, _ in generators:
            seed(int.from_bytes(hashlib.sha256(f"{draw} {row}".encode()).digest()[:4], "little"))

    try:
        yield seed_for
    finally:
        for _, _, state, restore in generators:
            restore(state)
