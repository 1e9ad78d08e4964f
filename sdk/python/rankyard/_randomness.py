"""The random state of Python, NumPy and PyTorch."""

from __future__ import annotations

import array
import hashlib
import random
import sys
from importlib import import_module
from typing import Any

ENTRY = "__random__"


def _words(numbers: tuple[int, ...]) -> Any:
    """An array goes into a file of tensors; bytes would swell the manifest by as much for each rank."""
    packed = array.array("I", numbers)
    numpy = sys.modules.get("numpy")
    return numpy.frombuffer(packed, "uint32") if numpy else packed.tobytes()


def capture() -> dict[str, Any]:
    """Has only the libraries that are in use."""
    version, words, gauss = random.getstate()
    state: dict[str, Any] = {"python": (version, _words(words), gauss)}
    if numpy_random := sys.modules.get("numpy.random"):
        state["numpy"] = numpy_random.get_state(legacy=False)
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_rng_state()
        if torch.cuda.is_initialized():
            state["cuda"] = torch.cuda.get_rng_state()
    return state


def restore(state: dict[str, Any], offer: dict[str, Any], rank: int) -> None:
    """A rank that did not exist has another's state. Where ranks differed, it gets a stream of its own from that."""

    def seed(library: str, words: Any) -> int | None:
        tensors = [t for name, t in offer["tensors"].items() if f"{name}/".startswith(f"{ENTRY}/{library}/")]
        if rank < offer["ranks"] or (offer["ranks"] > 1 and tensors and all(t.get("common") for t in tensors)):
            return None
        return int.from_bytes(hashlib.sha256(f"{rank} {words}".encode()).digest()[:4], "little")

    version, packed, gauss = state["python"]
    words = tuple(array.array("I", bytes(packed)))
    random.setstate((version, words, gauss))
    if (fresh := seed("python", words)) is not None:
        random.seed(fresh)
    if "numpy" in state:
        numpy_random = import_module("numpy.random")
        numpy_random.set_state(state["numpy"])
        if (fresh := seed("numpy", state["numpy"])) is not None:
            numpy_random.seed(fresh)
    for library in ("torch", "cuda"):
        if library in state and (generator := _torch_generator(library)) is not None:
            generator.set_state(state[library])
            if (fresh := seed(library, state[library].tolist())) is not None:
                generator.manual_seed(fresh)


def _torch_generator(library: str) -> Any:
    torch = import_module("torch")
    if library == "torch":
        return torch.default_generator
    if not torch.cuda.is_available():
        return None
    device = torch.cuda.current_device()  # which starts CUDA, and so makes the generators
    return torch.cuda.default_generators[device]
