"""Every rank of a job runs these."""

import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import rankyard as ry

group = ry.group()
rank = group.rank


def written(folder, name, write):
    path = Path(folder, name)
    if rank == 0:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            write(file)
    group.barrier()
    return path


@pytest.mark.parametrize(("dtype", "order"), [("<f4", "C"), (">f4", "C"), ("<f4", "F"), (">i2", "F")])
def test_a_tensor_is_filled_from_npy_and_written_back(folder, dtype, order):
    array = np.array(np.random.default_rng(0).integers(999, size=(3001, 7, 101)), dtype, order=order)
    tensor = ry.DistTensor(array.shape, "float32")
    tensor.load(written(folder, "in.npy", lambda file: np.save(file, array)))
    tensor.save(f"{folder}/new/out.NPY")
    assert np.array_equal(tensor[:], array)
    np.testing.assert_array_equal(np.load(f"{folder}/new/out.NPY"), array.astype("<f4"), strict=True)


def test_a_tensor_is_filled_from_safetensors_and_written_back(folder):
    table = torch.arange(30.0).view(10, 3).bfloat16()
    path = written(folder, "in.safetensors", lambda file: file.write(safetensors.torch.save({"a": table, "b": -table})))
    tensor = ry.DistTensor((10, 3), torch.bfloat16, "table")
    tensor.load(path, "b")
    tensor.save(path)
    saved = safetensors.torch.load_file(path)
    assert list(saved) == ["table"] and torch.equal(saved["table"], -table)


def test_a_file_that_does_not_fit_is_refused_by_name(folder):
    tensor = ry.DistTensor((4, 2), "float32", init_func=np.ones)
    for name, write, message in [
        ("raw.npy", lambda file: file.write(bytes(32)), "raw.npy: .*header"),
        ("objects.npy", lambda file: np.save(file, np.full((4, 2), None)), "objects.npy: .*object"),
        ("wide.npy", lambda file: np.save(file, np.zeros((4, 2))), "wide.npy: it holds float64, .* without loss"),
        ("long.npy", lambda file: np.save(file, np.zeros((5, 2), "f4")), r"long.npy: it holds float32 \(5, 2\)"),
        ("cut.npy", lambda file: (np.save(file, np.zeros((4, 2), "f4")), file.truncate(150)), "cut.npy: .*cut short"),
    ]:
        with pytest.raises(ry.Error, match=message):
            tensor.load(written(folder, name, write))
    with pytest.raises(ry.Error, match=r"none of the role's nodes has the file .*absent\.npy"):
        tensor.load(f"{folder}/absent.npy")
    with pytest.raises(ry.Error, match=r"must end in \.npy or \.safetensors"):
        tensor.save(f"{folder}/table.bin")
    assert (tensor[:] == 1).all()


def test_what_is_read_twice_or_in_parts_holds_other_writers_back(folder):
    tensor, done = ry.DistTensor((20, 100_003), "int32"), threading.Event()

    def keep_writing():
        while not done.is_set():
            tensor.add(..., 1)

    writer = threading.Thread(target=keep_writing if rank == 3 else None)
    writer.start()
    try:
        tensor.save(f"{folder}/table.npy")
        ry.Checkpoints({"table": tensor}, folder, memory_bytes=0).save(1)
    finally:
        done.set()
        writer.join()
    state = {"table": None}
    ry.Checkpoints(state, folder).resume()
    for saved in (state["table"], np.load(f"{folder}/table.npy")):
        assert np.array_equal(saved.min(1), saved.max(1))
