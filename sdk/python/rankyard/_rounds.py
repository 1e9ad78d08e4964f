"""Asks the runner for rounds of a shuffle."""

from __future__ import annotations

import contextlib
import json
import operator
import os
from pathlib import Path
from typing import Any

from . import _session, _wire
from ._errors import Error
from ._input import Input
from ._records import Records

Share = tuple[Records, memoryview]  # with the records' numbers, if they were asked for


def tuning(spill_dir: str | os.PathLike[str] | None, **settings: float | None) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    for name, value in settings.items():
        if value is not None and not (hasattr(value, "__float__") and 1 <= value < 1 << 62):
            raise Error(f"{name} is a number, at least 1, not {value!r}")
        checked[name] = int(value or 0)
    return checked | {"spill_dir": "" if spill_dir is None else str(Path(spill_dir).expanduser().absolute())}


def seed_bits(seed: int) -> int:
    try:
        return operator.index(seed) % (1 << 64)
    except TypeError:
        raise Error(f"a seed is a whole number, not {seed!r}") from None


def add_packed(given: Input, records: Records) -> dict[str, int]:
    return {"at": given.add(records.data), "bytes": len(records.data), "offsets_at": given.add(records.offsets)}


def frame(line: str, number: int, **request: Any) -> bytes:
    return _wire.json_frame(_wire.SHUFFLE, line=line, round=number, **request)


def hurry(line: str, number: int) -> None:
    with contextlib.suppress(Error):  # the round itself will tell
        _session.ask(frame(line, number, hurry={}))


def request_share(connection: _wire.Connection, request: bytes, given: Input | None = None) -> Share:
    """Closes the connection, which before the end is how a round is given up."""
    with contextlib.closing(connection):
        connection.lingers = False
        kind, body = connection.request(request, given)
        if kind == _wire.FAILURE:
            raise _wire.failure(body)
        share = json.loads(body.tobytes())
        _, descriptor = connection.request_memory(_wire.json_frame(_wire.SHUFFLE, take={}))
    whole = memoryview(_wire.map_memory(descriptor, share["bytes"]))
    ids_at, data_at = 8 * (share["records"] + 1), share["data_at"]
    return Records(whole[data_at:], whole[:ids_at].cast("q")), whole[ids_at:data_at]
