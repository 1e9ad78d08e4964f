"""Says where a new tensor's rows are to lie."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._arguments import PathLike, whole_number
from ._errors import Error


@dataclasses.dataclass(frozen=True)
class DGLPartition:
    """One type's rows in a graph that DGL has partitioned. config is the JSON file's path, or its content."""

    config: PathLike | Mapping[str, Any]
    node_type: str | None = None
    edge_type: str | Sequence[str] | None = None


def describe(partition: Any) -> dict[str, Any]:
    if partition is None:
        return {}
    if isinstance(partition, str | os.PathLike | Mapping):
        partition = DGLPartition(partition)
    if isinstance(partition, DGLPartition):
        edge = partition.edge_type or ""
        kinds = {
            "node_type": str(partition.node_type or ""),
            "edge_type": edge if isinstance(edge, str) else ":".join(edge),
        }
        return {"dgl": {"config": _text(partition.config)} | kinds}
    try:
        return {"bounds": [whole_number("a boundary", bound) for bound in partition]}
    except TypeError:
        raise Error(f"a partition is a list of row boundaries or a DGLPartition, not {partition!r:.80}") from None


def _text(config: PathLike | Mapping[str, Any]) -> str:
    try:
        return json.dumps(config) if isinstance(config, Mapping) else Path(config).expanduser().read_text("utf-8")
    except (OSError, TypeError, ValueError) as error:
        raise Error(f"the partition file cannot be read: {error}") from None
