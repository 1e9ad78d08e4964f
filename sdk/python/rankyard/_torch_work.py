"""The handles and futures that the PyTorch back end gives out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from . import _background
from ._background import Handle


class Work(dist.Work):
    """Makes a call after all earlier ones of its line. Its result is the tensors that the call writes."""

    def __init__(self, line: Hashable, call: Callable[[], object], tensors: list[Tensor], in_background: bool) -> None:
        super().__init__()
        self._tensors = tensors
        self._future: Future[list[Tensor]] | None = None
        stream = torch.cuda.current_stream(tensors[0].device) if tensors and tensors[0].is_cuda else None
        self._handle: Handle[None] | None = _background.run(line, functools.partial(_run, call, stream), in_background)

    def is_completed(self) -> bool:
        return self._handle is None or self._handle.done()

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> BaseException | None:
        return self._handle._error if self._handle else None

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._handle:
            self._handle.wait(timeout.total_seconds() if timeout else None)  # to PyTorch, zero is no limit
        return True

    def result(self) -> list[Tensor]:
        self.wait()
        return self._tensors

    def get_future(self) -> Future[list[Tensor]]:
        if self._future is None:
            ended: Future[None] = Future()
            # DDP crashes on a future that was given set_exception, but not on one whose callback raised.
            self._future = ended.then(lambda _: self.result())
            # On a line of its own, since the future's callbacks may wait for further collectives.
            _background.run(object(), functools.partial(self._announce_end, ended), not self.is_completed())
            if torch._C._current_graph_task_id() != -1:
                # A future turns any error into a RuntimeError. This has backward() raise the real one first.
                torch.autograd.Variable._execution_engine.queue_callback(self.result)  # type: ignore[arg-type]
        return self._future

    def _announce_end(self, ended: Future[None]) -> None:
        if self._handle:
            self._handle._block(None)
        ended.set_result(None)


def _run(call: Callable[[], object], stream: torch.cuda.Stream | None) -> None:
    with torch.inference_mode():  # in which any tensor may be written, whichever mode made it
        if stream is None:
            call()
            return
        with torch.cuda.stream(stream):  # the caller's, so that its kernels have produced the input
            call()
        stream.synchronize()  # so that any stream may read the output
