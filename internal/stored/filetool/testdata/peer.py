"""Writes files with the safetensors package, waits for a line, and checks what Rankyard made of them."""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file, save_model

TYPES = ["bool", "float16", "bfloat16", "float32", "float64", "complex64"]
TYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
TYPES += [f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")]


def tied_model() -> torch.nn.Module:
    embedding, head = torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5)
    head.weight = embedding.weight
    return torch.nn.Sequential(embedding, torch.nn.BatchNorm1d(3), head).bfloat16()


def describe(tensors: dict[str, torch.Tensor], prefix: str = "") -> dict[str, object]:
    return {prefix + key: (t.dtype, t.shape, t.flatten().view(torch.uint8).tolist()) for key, t in tensors.items()}


folder = Path(sys.argv[1])
model = tied_model()
typed = {name: torch.randint(2, (2, 8), dtype=torch.uint8).view(getattr(torch, name)) for name in TYPES}
typed["empty"] = torch.zeros(0, 3)
save_model(model, str(folder / "tied"))
save_file(typed, folder / "typed")
torch.save(typed["bool"], folder / "zip")
torch.save(typed["bool"], folder / "pickle", _use_new_zipfile_serialization=False)
print(flush=True)
input()

fresh = tied_model()
fresh.load_state_dict(load_file(folder / "tied.out"))
assert describe(fresh.state_dict()) == describe(model.state_dict())
assert describe(load_file(folder / "typed.out")) == describe(typed)
(stored,) = (folder / "typed.checkpoint").glob("*.safetensors")
assert describe(load_file(stored)) == describe(typed, "model/")
opened = [load_file(file) for file in Path(sys.argv[2]).glob("*.safetensors")]
assert sum(map(len, opened)) == 7
