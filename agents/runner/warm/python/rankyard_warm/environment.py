"""Watches and changes os.environ."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from .libraries import RANK_READERS


@contextlib.contextmanager
def reads() -> Iterator[set[str]]:
    """Collects the names of the variables that libraries look up, set or not.

    Going through all of them does not count: tqdm and others do so to pick out their own.
    """
    names: set[str] = set()
    listed: dict[int, object] = {}  # the very strings that iteration gave out, by id
    kind: Any = type(os.environ)
    look_up, iterate = kind.__getitem__, kind.__iter__

    def watched_look_up(environ: object, name: object) -> object:
        if isinstance(name, str | bytes) and id(name) not in listed and _reader() not in RANK_READERS:
            names.add(os.fsdecode(name))
        return look_up(environ, name)

    def watched_iterate(environ: object) -> Iterator[object]:
        return (listed.setdefault(id(name), name) for name in iterate(environ))

    kind.__getitem__, kind.__iter__ = watched_look_up, watched_iterate
    try:
        yield names
    finally:
        kind.__getitem__, kind.__iter__ = look_up, iterate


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
