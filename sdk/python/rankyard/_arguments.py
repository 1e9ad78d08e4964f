"""Checks of users' arguments."""

from __future__ import annotations

import operator
import os
from typing import Any

from ._errors import Error

PathLike = str | os.PathLike[str]


def whole_number(name: str, value: Any, least: int = 0) -> int:
    try:
        if least <= operator.index(value) < 1 << 62:
            return operator.index(value)
    except TypeError:
        pass
    raise Error(f"{name} is a whole number, at least {least}, not {value!r}")
