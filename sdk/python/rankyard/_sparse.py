"""Optimizers for embeddings. The runners do the arithmetic, and keep the state beside the rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any, ClassVar

from ._arrays import View
from ._embedding import DistEmbedding, copy_rows
from ._errors import Error
from ._input import Input
from ._tensor import DistTensor, ask, telling_the_others

Embeddings = DistEmbedding | Iterable[DistEmbedding]


def _number(name: str, value: Any, *, above_zero: bool = False, below: float = math.inf) -> float:
    if not (hasattr(value, "__float__") and 0 <= value < below) or (above_zero and not value):
        limit = "" if below == math.inf else f" and below {below}"
        raise Error(f"{name} is a number {'above' if above_zero else 'from'} 0{limit}, not {value!r}")
    return float(value)


class SparseOptimizer:
    _RULE: ClassVar[str]
    _MOMENTS: ClassVar[tuple[str, ...]] = ()
    _COUNTERS: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, embeddings: Embeddings, lr: float, reduction: str, timeout: float | None, **settings: float
    ) -> None:
        self.embeddings = list(embeddings) if isinstance(embeddings, Iterable) else [embeddings]
        if not self.embeddings or not all(isinstance(embedding, DistEmbedding) for embedding in self.embeddings):
            raise Error(f"a sparse optimizer takes a list of DistEmbeddings, not {self.embeddings!r:.80}")
        self.embeddings = list({embedding.weight._id: embedding for embedding in self.embeddings}.values())
        if reduction not in ("mean", "sum"):
            raise Error(f"reduction is mean or sum, not {reduction!r}")
        self.lr, self._settings = _number("lr", lr), settings | {"sum": reduction == "sum"}
        self.state = [self._new_state(embedding.weight, timeout) for embedding in self.embeddings]

    def _new_state(self, weight: DistTensor, timeout: float | None) -> dict[str, DistTensor]:
        moments = {key: weight._beside(key, weight.shape, "float32", timeout) for key in self._MOMENTS}
        return moments | {key: weight._beside(key, weight.shape[:1], "int64", timeout) for key in self._COUNTERS}

    def step(self, *, timeout: float | None = None) -> None:
        """Applies the gradients since the last step, and returns when all nodes have. All ranks of the role call it."""
        given = Input()
        with telling_the_others(timeout, step={}):
            update = {"rule": self._RULE, "rate": _number("lr", self.lr)} | self._settings
            parts = [
                _offer(embedding, state, given) for embedding, state in zip(self.embeddings, self.state, strict=True)
            ]
        kept = [dict(embedding._gradients) for embedding in self.embeddings]
        self.zero_grad()  # first, since a step that is interrupted may have been applied
        try:
            ask(timeout, given, step={"update": update, "embeddings": parts})
        except Error:
            for embedding, gradients in zip(self.embeddings, kept, strict=True):
                embedding._gradients.update(gradients)
            raise

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the gradients that no step has applied."""
        for embedding in self.embeddings:
            embedding._gradients.clear()

    def state_dict(self) -> dict[str, Any]:
        return {"rule": self._RULE, "lr": float(self.lr), "state": [dict(state) for state in self.state]}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        if (saved["rule"], len(saved["state"])) != (self._RULE, len(self.state)):
            theirs = f"{saved['rule']} for {len(saved['state'])}"
            raise Error(f"this optimizer is {self._RULE} for {len(self.state)} embeddings, and the saved one {theirs}")
        for given, own in zip(saved["state"], self.state, strict=True):
            for key, tensor in own.items():
                copy_rows(given[key], tensor)
        self.lr = saved["lr"]


def _offer(embedding: DistEmbedding, state: dict[str, DistTensor], given: Input) -> dict[str, Any]:
    """Adds an embedding's gradients to a request's input, and says where they are."""
    part: dict[str, Any] = {"weight": embedding.weight._open_id(), "state": [each._id for each in state.values()]}
    if found := embedding._gradients:
        ids, values = _joined([lookup.ids for lookup in found]), _joined(list(found.values()))
        part |= {"count": len(ids), "ids_at": given.add(View(ids).bytes), "values_at": given.add(View(values).bytes)}
    return part


def _joined(tensors: list[Any]) -> Any:
    return tensors[0].reshape(-1) if len(tensors) == 1 else import_module("torch").cat([t.reshape(-1) for t in tensors])


class SparseSGD(SparseOptimizer):
    """w -= lr·g, where g is the mean or the sum of a row's gradients on all ranks."""

    _RULE = "sgd"

    def __init__(
        self, embeddings: Embeddings, lr: float, *, reduction: str = "mean", timeout: float | None = None
    ) -> None:
        super().__init__(embeddings, lr, reduction, timeout)


class SparseAdagrad(SparseOptimizer):
    """G += g², w -= lr·g / (√G + eps). All ranks of the role make it together."""

    _RULE, _MOMENTS = "adagrad", ("sum",)

    def __init__(
        self,
        embeddings: Embeddings,
        lr: float,
        eps: float = 1e-10,
        *,
        reduction: str = "mean",
        timeout: float | None = None,
    ) -> None:
        super().__init__(embeddings, lr, reduction, timeout, eps=_number("eps", eps, above_zero=True))


class SparseAdam(SparseOptimizer):
    """Adam, whose bias correction counts the steps of each row. All ranks of the role make it together."""

    _RULE, _MOMENTS, _COUNTERS = "adam", ("exp_avg", "exp_avg_sq"), ("step",)

    def __init__(
        self,
        embeddings: Embeddings,
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        *,
        reduction: str = "mean",
        timeout: float | None = None,
    ) -> None:
        first, second = (_number("a beta", beta, below=1) for beta in betas)
        eps = _number("eps", eps, above_zero=True)
        super().__init__(embeddings, lr, reduction, timeout, beta1=first, beta2=second, eps=eps)
