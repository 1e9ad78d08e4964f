"""Watches and changes os.environ."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from .libraries import READ_RANK


@contextlib.contextmanager
def reads() -> Iterator[set[str]]:
    """Collects the names of the variables that libraries look up, set or not."""
    names: set[str] = set()
    kind: Any = type(os.environ)
    look_up = kind.__getitem__

    def watched(environ: object, name: str | bytes) -> object:
        value_matters = isinstance(name, str | bytes) and _reader() not in READ_RANK
        if value_matters:
            names.add(os.fsdecode(name))
        return look_up(environ, name)

    kind.__getitem__ = watched
    try:
        yield names
    finally:
        kind.__getitem__ = look_up


def _reader() -> str:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc", "_collections_abc"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    return {name: after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}


def apply(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
