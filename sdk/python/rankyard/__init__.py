"""Rankyard's SDK: checkpoints, datasets, shuffles, collectives, remote calls and metrics for a job's ranks.

Importing it does nothing. The first call finds the rank's runner or, outside a job,
starts a private one with a single rank.
"""

from . import rpc
from ._arrays import empty
from ._background import Handle
from ._checkpoints import Checkpoint, Checkpoints
from ._dataset import Dataset
from ._errors import Corrupt, Error, Mismatch, PeerLost, Timeout
from ._group import Flag, Group, everyone, group
from ._leaves import Sharded
from ._metrics import log
from ._records import Records
from ._session import attempt, rank, role, world_size
from ._shuffle import shuffle

__all__ = [
    "Checkpoint",
    "Checkpoints",
    "Corrupt",
    "Dataset",
    "Error",
    "Flag",
    "Group",
    "Handle",
    "Mismatch",
    "PeerLost",
    "Records",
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
    "shuffle",
    "world_size",
]
