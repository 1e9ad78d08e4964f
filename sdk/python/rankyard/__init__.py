"""Rankyard's SDK: checkpoints, collectives, remote calls and metrics for a job's ranks.

Importing it does nothing. The first call finds the rank's runner or, outside a job,
starts a private one with a single rank.
"""

from . import rpc
from ._arrays import empty
from ._background import Handle
from ._checkpoints import Checkpoint, Checkpoints
from ._errors import Corrupt, Error, Mismatch, PeerLost, Timeout
from ._group import Flag, Group, everyone, group
from ._leaves import Sharded
from ._metrics import log
from ._session import attempt, rank, role, world_size

__all__ = [
    "Checkpoint",
    "Checkpoints",
    "Corrupt",
    "Error",
    "Flag",
    "Group",
    "Handle",
    "Mismatch",
    "PeerLost",
    "Sharded",
    "Timeout",
    "attempt",
    "empty",
    "everyone",
    "group",
    "log",
    "rank",
    "role",
    "rpc",
    "world_size",
]
