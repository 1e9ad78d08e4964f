"""Rankyard's SDK for a job's ranks: checkpoints, data, tensors, indexes, collectives, remote calls and metrics.

Importing it does nothing. The first call finds the rank's runner or, outside a job,
starts a private one with a single rank.
"""

from . import rpc
from ._arrays import empty
from ._background import Handle
from ._checkpoints import Checkpoint, Checkpoints
from ._dataset import Dataset
from ._embedding import DistEmbedding
from ._errors import Corrupt, Error, Mismatch, PeerLost, Timeout
from ._group import Flag, Group, everyone, group
from ._index import Build, Index
from ._leaves import Sharded
from ._metrics import log
from ._partition import DGLPartition
from ._records import Records
from ._session import attempt, rank, role, world_size
from ._shuffle import shuffle
from ._sparse import SparseAdagrad, SparseAdam, SparseSGD
from ._tensor import DistTensor

__all__ = [
    "Build",
    "Checkpoint",
    "Checkpoints",
    "Corrupt",
    "DGLPartition",
    "Dataset",
    "DistEmbedding",
    "DistTensor",
    "Error",
    "Flag",
    "Group",
    "Handle",
    "Index",
    "Mismatch",
    "PeerLost",
    "Records",
    "Sharded",
    "SparseAdagrad",
    "SparseAdam",
    "SparseSGD",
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
