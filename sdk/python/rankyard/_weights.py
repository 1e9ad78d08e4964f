"""Finds the model's weights within a framework's files, so that they can be exported without being stored twice."""

from __future__ import annotations

import json
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_TRANSFORMERS = re.compile(r"[^/]+/(adapter_)?model(-\d+-of-\d+)?\.safetensors")

# A tensor's key, its type as safetensors or PyTorch calls it, its shape, and where in the file it starts.
_Found = tuple[str, str, list[int], int]


def locate(folder: Path, name: str) -> list[list[Any]]:
    """Returns a row for each of the model's tensors that a file holds: the file's name, and then as in _Found."""
    is_whole_checkpoint = len(Path(name).parts) == 1  # as Lightning's is, unless it is sharded
    if not is_whole_checkpoint and not _TRANSFORMERS.fullmatch(name):
        return []
    find = _in_lightning if is_whole_checkpoint else _in_safetensors
    try:
        return [[name, *found] for found in find(folder / name)]
    except Exception as error:  # the checkpoint is no less good to resume from
        warnings.warn(f"the weights in {name} can be exported only with --files: {error}", stacklevel=1)
        return []


def _in_safetensors(path: Path) -> Iterator[_Found]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    header.pop("__metadata__", None)
    for key, tensor in header.items():
        yield key, tensor["dtype"], tensor["shape"], start + tensor["data_offsets"][0]


def _in_lightning(path: Path) -> Iterator[_Found]:
    torch = sys.modules["torch"]
    # This reads no tensor's bytes, and notes on each storage where they are. The job itself has just pickled it.
    for key, tensor in torch.load(path, map_location="meta", weights_only=False)["state_dict"].items():
        if isinstance(tensor, torch.Tensor):
            if not tensor.is_contiguous():
                raise ValueError(f"{key!r} is not contiguous")
            at = tensor.untyped_storage()._checkpoint_offset + tensor.storage_offset() * tensor.element_size()
            yield key, str(tensor.dtype).removeprefix("torch."), list(tensor.shape), at
