"""Shuffles records among a role's ranks."""

from __future__ import annotations

import collections
import itertools
import numbers
import os
from collections.abc import Iterable
from typing import Any, Literal, overload

from . import _background, _rounds, _session, _wire
from ._background import Handle
from ._errors import Error
from ._input import Input
from ._records import Records, as_words, pack

_counters: dict[str, itertools.count[int]] = collections.defaultdict(lambda: itertools.count(1))


def _spell(key: Any) -> Any:
    """The number 7, the string "7" and the bytes b"7" are one key."""
    if isinstance(key, numbers.Integral):
        return b"%d" % int(key)
    if isinstance(key, numbers.Number):
        raise Error(f"a key is bytes, a string or a whole number, not {key!r}")
    return key.encode() if isinstance(key, str) else key


def _describe_keys(keys: Any, count: int, given: Input) -> dict[str, Any]:
    if hasattr(keys, "dtype") and str(keys.dtype).removeprefix("torch.").startswith("int"):
        described, length = {"key_numbers_at": given.add(words := as_words(keys))}, len(words)
    else:
        packed = keys if isinstance(keys, Records) else pack(map(_spell, keys), "key")
        described, length = {"keys": _rounds.add_packed(given, packed)}, len(packed)  # type: ignore[dict-item]
    if length != count:
        raise Error(f"there are {length} keys for {count} records")
    return described


@overload
def shuffle(records: Iterable[Any], *, async_op: Literal[False] = ..., **options: Any) -> Records: ...
@overload
def shuffle(records: Iterable[Any], *, async_op: Literal[True], **options: Any) -> Handle[Records]: ...
def shuffle(  # type: ignore[misc]
    records: Iterable[Any],
    *,
    by: str = "random",
    keys: Iterable[Any] | None = None,
    seed: int = 0,
    scope: str = "global",
    async_op: bool = False,
    package_bytes: int | None = None,
    in_flight: int | None = None,
    background_bytes_per_s: float | None = None,
    memory_bytes: int | None = None,
    spill_dir: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
) -> Any:
    """Gives this rank's records, and returns its share of all the role's, in a random order.

    By "random" the shares are equal; "hash" brings equal keys together; "numeric" sends key k to rank k modulo the
    world size. A key is what stands before a record's first space, unless keys has it. With async_op=True it returns
    a Handle, and is throttled until some rank waits for that.
    """
    line = "local shuffle" if scope == "local" else "shuffle"
    number, given = next(_counters[line]), Input()
    request: dict[str, Any] = {"records": {"scope": str(scope)}, "timeout": _wire.json_seconds(None)}
    try:
        request["timeout"] = _wire.json_seconds(timeout)
        request["tuning"] = _rounds.tuning(
            spill_dir,
            package_bytes=package_bytes,
            in_flight=in_flight,
            background_bytes_per_s=background_bytes_per_s,
            memory_bytes=memory_bytes,
        )
        packed = pack(records)
        described = {"by": str(by), "seed": _rounds.seed_bits(seed), "count": len(packed)}
        request["records"] |= described | {"data": _rounds.add_packed(given, packed)}
        if keys is not None and by == "random":
            raise Error('keys are for by="hash" and by="numeric"')
        if keys is not None:
            request["records"] |= _describe_keys(keys, len(packed), given)
    except Exception as error:  # the other ranks must hear of it
        request["problem"] = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    frame = _rounds.frame(line, number, background=bool(async_op), **request)

    def call() -> Records:
        return _rounds.request_share(_session.connect(), frame, given)[0]

    if not async_op and not _background.is_busy(line):
        return call()
    handle = _background.submit(line, call, when_awaited=lambda: _rounds.hurry(line, number))
    return handle if async_op else handle.wait()
