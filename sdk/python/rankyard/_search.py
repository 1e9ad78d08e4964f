"""Searches the version of an index that the runners serve."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import weakref
from importlib import import_module
from pathlib import Path
from typing import Any

from . import _session, _wire
from ._arguments import PathLike, whole_number
from ._arrays import View, is_tensor
from ._errors import Error
from ._input import Input
from ._selection import as_ids

_MAX_K = 1 << 18


def place(path: PathLike | None) -> dict[str, Any]:
    if path is not None and not (isinstance(path, str | os.PathLike) and os.fspath(path)):
        raise Error(f"an index's path is a folder, not {path!r:.80}")
    return {"path": os.fspath(path or ""), "workdir": str(Path.cwd()), "variables": dict(os.environ)}


def as_vectors(what: str, given: Any, dim: int) -> Any:
    """Returns float32 of the kind that was given, with dim as the last length."""
    if is_tensor(given):
        vectors = None if given.is_complex() else given.detach().float()
    else:
        try:
            vectors = import_module("numpy").asarray(given)
        except (ValueError, RuntimeError):
            raise Error(f"{what} are an array of numbers, not {given!r:.80}") from None
        vectors = vectors.astype("float32", copy=False) if vectors.dtype.kind in "biuf" else None
    if vectors is None:
        raise Error(f"{what} are real numbers, not {given!r:.80}")
    if vectors.shape == (0,):
        return vectors.reshape(0, dim)
    if vectors.shape[-1:] != (dim,):
        raise Error(f"{what} have the shape {tuple(vectors.shape)}, and the index's vectors are {dim} wide")
    return vectors


def _empty_like(given: Any, shape: tuple[int, ...], dtype: str) -> Any:
    if is_tensor(given):
        return sys.modules["torch"].empty(shape, dtype=getattr(sys.modules["torch"], dtype), device="cpu")
    return import_module("numpy").empty(shape, dtype)


def _beside(given: Any, result: Any) -> Any:
    return result.to(given.device) if is_tensor(given) else result


class Searchable:
    """A version of an index, which any one rank can search."""

    def __init__(self, handle: int, dim: int) -> None:
        self._handle, self.dim = handle, dim

    def _ask(self, timeout: float | None = None, arrays: Input | None = None, **request: Any) -> Any:
        limit = _wire.json_seconds(math.inf if timeout is None else timeout)
        return _session.ask(_wire.json_frame(_wire.INDEX, handle=self._handle, timeout=limit, **request), arrays)

    def _current(self) -> dict[str, Any]:
        return self._ask(describe={}) or {}

    @property
    def version(self) -> int:
        """The number of the version in use, or 0 before the first."""
        return int(self._current().get("number", 0))

    @property
    def built_at_step(self) -> int:
        """The step whose weights that version is from."""
        return int(self._current().get("built_at_step", 0))

    def __len__(self) -> int:
        return int(self._current().get("vectors", 0))

    def __bool__(self) -> bool:
        return True

    def search(self, queries: Any, k: int) -> tuple[Any, Any]:
        """Returns the scores and ids of each query's k nearest, the best first, padded with the id -1."""
        vectors, arrays = as_vectors("the queries", queries, self.dim), Input()
        if not 1 <= whole_number("k", k) <= _MAX_K:
            raise Error(f"k is from 1 to {_MAX_K}, not {k}")
        shape = (*vectors.shape[:-1], int(k))
        scores, ids = _empty_like(vectors, shape, "float32"), _empty_like(vectors, shape, "int64")
        _, scores_at, ids_at = (arrays.add(View(array).bytes) for array in (vectors, scores, ids))
        search = {"queries": math.prod(shape[:-1]), "k": shape[-1], "scores_at": scores_at, "ids_at": ids_at}
        self._ask(None, arrays, search=search)
        return _beside(vectors, scores), _beside(vectors, ids)

    def vectors(self, ids: Any) -> Any:
        """Returns the ids' vectors as float32."""
        wanted = as_ids(ids)
        found = _empty_like(wanted, (*wanted.shape, self.dim), "float32")
        self._exchange("fetch", 0, wanted, found)
        return _beside(wanted, found)

    def _exchange(self, verb: str, serial: int, ids: Any, vectors: Any) -> Any:
        arrays = Input()
        places = {"ids_at": arrays.add(View(ids).bytes), "vectors_at": arrays.add(View(vectors).bytes)}
        return self._ask(None, arrays, **{verb: {"serial": serial, "count": math.prod(ids.shape)} | places})

    def to_faiss(self, factory: str = "Flat") -> Any:
        """Returns a FAISS index of this version, made by faiss.index_factory, trained and filled."""
        try:
            faiss = import_module("faiss")
        except ImportError:
            raise Error("to_faiss needs FAISS: pip install faiss-cpu") from None
        metric, ids, vectors = self._everything()
        if metric == "cosine":
            faiss.normalize_L2(vectors)
        made = faiss.index_factory(self.dim, factory, faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT)
        if not made.is_trained:
            made.train(vectors)
        if faiss.try_extract_index_ivf(made) is None and not isinstance(made, faiss.IndexIDMap):
            made = faiss.IndexIDMap2(made)  # the others only number their vectors
        made.add_with_ids(vectors, ids)
        return made

    def _everything(self) -> tuple[str, Any, Any]:
        """Is ordered by id, so that it does not depend on how the vectors arrived."""
        numpy = import_module("numpy")
        while version := self._current():
            ids, vectors = numpy.empty(version["vectors"], "int64"), numpy.empty((version["vectors"], self.dim), "f4")
            if self._exchange("dump", version["serial"], ids, vectors):
                order = ids.argsort()
                return version["metric"], ids[order], vectors[order]
        raise Error("the index has no version until its trainers' first refresh()")


def _release(handle: int, process: int) -> None:
    if os.getpid() == process:
        with contextlib.suppress(Error):  # without a runner, it is free already
            _session.ask(_wire.json_frame(_wire.INDEX, handle=handle, close={}))


class StoredIndex(Searchable):
    """A stored version, which is in the runners' memory for as long as any rank has it open."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(_session.ask(_wire.json_frame(_wire.INDEX, open_stored=place(path or ""))), 0)
        self._hold = weakref.finalize(self, _release, self._handle, os.getpid())
        self.dim = self._current()["dim"]

    def _ask(self, timeout: float | None = None, arrays: Input | None = None, **request: Any) -> Any:
        if not self._hold.alive:
            raise Error("the index has been closed")
        return super()._ask(timeout, arrays, **request)

    def close(self) -> None:
        """Lets go of it, as dropping it does."""
        self._hold()
