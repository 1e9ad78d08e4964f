"""Writes files with NumPy and safetensors, waits for a line, and checks what Go made of them.

For each case NAME, Go writes NAME.TYPE.npy for every type that it widens to, and NAME.json and NAME.st.
"""

import json
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

TYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
TYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
folder = Path(sys.argv[1])
random = np.random.default_rng(0)
cases = {}


def sample(name, shape):
    dtype = np.dtype(name)
    if name == "bool":
        return random.random(shape) < 0.5
    array = np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape).copy()
    if dtype.kind in "iu":
        array.flat[:3] = np.iinfo(dtype).min, np.iinfo(dtype).max, 0
    else:
        array.flat[:4] = np.nan, np.inf, -np.inf, 0
    return array


def case(name, array, version=None):
    cases[name] = array
    with (folder / f"{name}.in").open("wb") as file:
        np.lib.format.write_array(file, array, version)


for name in TYPES:
    case(name, sample(name, (5, 3)))
    case(f"{name}-swapped", np.asfortranarray(sample(name, (4, 2, 3, 5)).astype(np.dtype(name).newbyteorder(">"))))
    if name != "complex128":
        cases[f"{name}-safe"] = sample(name, (6,))
        save_file({"only": cases[f"{name}-safe"]}, folder / f"{name}-safe.in")
case("two", sample("int64", (4,)), (2, 0))
case("three", sample("int64", (4,)), (3, 0))
case("no-rows", np.zeros((0, 3)))
case("no-columns", np.zeros((3, 0)))
case("halves", np.arange(2**16, dtype="uint16").view("float16"))

for name, array in {
    "object": np.array([{}, 1]),
    "structured": np.zeros(2, [("a", "f4"), ("b", "i4", (2,))]),
    "strings": np.array(["a"]),
    "datetime": np.zeros(2, "M8[ns]"),
}.items():
    np.save(folder / f"{name}.npy", array)
np.savez(folder / "archive.npz", np.zeros(2))
np.arange(100, dtype="float32").tofile(folder / "raw")
print(flush=True)
sys.stdin.readline()

np.seterr(invalid="ignore")
for name, array in cases.items():
    outputs = list(folder.glob(f"{name}.*.npy"))
    assert outputs, name
    for path in outputs:
        got = np.load(path)
        assert got.dtype == path.suffixes[0][1:] and got.shape == array.shape, path
        assert np.array_equal(got, array.astype(got.dtype), equal_nan=True), path
    if array.dtype.name != "complex128":
        got = load_file(folder / f"{name}.st")["rows"]
        assert got.dtype.name == array.dtype.name and np.array_equal(got, array, equal_nan=True), name

    got = json.loads((folder / f"{name}.json").read_text(), parse_float=Decimal)
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], -1)
    if array.dtype.kind != "f" or not array.size:
        assert got == array.tolist(), name
        continue
    for spelled, value in zip(np.array(got, object).flat, array.flat, strict=True):
        shortest = Decimal(np.format_float_scientific(value))
        assert spelled == (shortest if shortest.is_finite() else str(shortest)), (name, spelled, shortest)
