"""Metrics, checkpoints and resuming for Lightning's Trainer.

trainer = Trainer(logger=rankyard.lightning.Logger(), callbacks=[rankyard.lightning.Callback()])
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._lightning import Callback, Logger

__all__ = ["Callback", "Logger"]


def __getattr__(name: str) -> Any:
    """Waits until a class is used, since by then the script has shown under which name it imports Lightning."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("._lightning", __package__), name)
