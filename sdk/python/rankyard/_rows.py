"""Parquet's rows, which the runner gives as JSON."""

from __future__ import annotations

import base64
import datetime
import decimal
import json
from collections.abc import Callable
from typing import Any

_EPOCH = datetime.datetime(1970, 1, 1)


def _timestamp(content: list[Any]) -> datetime.datetime:
    moment = _EPOCH + datetime.timedelta(microseconds=content[0])
    return moment.replace(tzinfo=datetime.timezone.utc) if content[1] else moment


# What JSON lacks is an object with one of these keys.
_TAGS: dict[str, Callable[[Any], Any]] = {
    "\0bytes": base64.b64decode,
    "\0date": lambda days: _EPOCH.date() + datetime.timedelta(days),
    "\0time": lambda microseconds: (_EPOCH + datetime.timedelta(microseconds=microseconds)).time(),
    "\0timestamp": _timestamp,
    "\0decimal": decimal.Decimal,
    "\0map": lambda pairs: [tuple(pair) for pair in pairs],
}


def _untag(found: dict[str, Any]) -> Any:
    if len(found) == 1:
        ((key, content),) = found.items()
        if key in _TAGS:
            return _TAGS[key](content)
    return found


def decode(records: list[bytes], tagged: bool) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = json.loads(b"[%b]" % b",".join(records), object_hook=_untag if tagged else None)
    return rows
