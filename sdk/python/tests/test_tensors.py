"""Every rank of a job runs these: two on each of two nodes."""

import contextlib
import json
import pickle
import random
import signal
import threading

import numpy as np
import pytest
import torch

import rankyard as ry

group = ry.group()
rank, size = group.rank, group.size


def counting(shape, dtype, **arguments):
    """Returns a tensor and the array that it equals."""
    tensor, expected = ry.DistTensor(shape, dtype, **arguments), np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    if rank == 0:
        tensor[:] = expected
    group.barrier()
    return tensor, expected


def test_every_kind_of_index_reads_what_numpy_would():
    tensor, expected = counting((11, 2, 3), "int32")
    for index in [
        0, 10, np.int64(6), slice(None), slice(3, 9), slice(8, 99), slice(5, 2), slice(-3, None), slice(None, None, -2),
        ..., [], [10, 0, 10, 4], range(2, 9, 3), np.array([[1, 9], [9, 5]], ">u2"), np.arange(11)[::-1],
        np.arange(11) % 3 == 0,
    ]:  # fmt: skip
        np.testing.assert_array_equal(tensor[index], expected[index], strict=True)
    for index in (torch.tensor([7, 1], dtype=torch.int32), torch.tensor(3), torch.arange(11) > 8):
        np.testing.assert_array_equal(tensor[index], expected[index.numpy()], strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint64", "float16", "float64", "complex64", "complex128"])
def test_every_numpy_type_is_stored_and_added(dtype):
    tensor, expected = counting((7,), dtype)
    tensor.add([0, 6, 6], np.ones(3, dtype))
    group.barrier()
    np.add.at(expected, [0, 6, 6] * size, np.ones((), dtype))
    np.testing.assert_array_equal(tensor[:], expected, strict=True)
    assert type(tensor[1]) is expected.dtype.type


def test_a_pytorch_type_gives_tensors():
    tensor = ry.DistTensor((8, 2), torch.bfloat16)
    tensor[2 * rank] = [1.5, rank]
    tensor[[2 * rank + 1]] = np.array([[-3, 4]], "int8")
    tensor.add([0], torch.ones(2, 1, dtype=torch.bfloat16, requires_grad=True).T)
    group.barrier()
    assert (tensor[:4].tolist(), tensor[0].dtype) == ([[5.5, 4], [-3, 4], [1.5, 1], [-3, 4]], torch.bfloat16)


@pytest.mark.parametrize("seed", range(12))
def test_calls_in_turn_match_one_array(seed):
    draw = np.random.default_rng(seed)
    rows, width = [(1, 3), (3, 0), (50, 16), (40_000, 2), (3000, 704), (4, 2_200_000)][seed % 6]
    bounds = [0, int(draw.integers(rows + 1)), rows] if seed >= 6 else None
    tensor, expected = ry.DistTensor((rows, width), "int32", partition=bounds), np.zeros((rows, width), "int32")
    for turn in range(4):
        ids = draw.integers(rows, size=draw.integers(2 * rows + 1))
        values = draw.integers(1000, size=(len(ids), 1), dtype="int32") + np.arange(width, dtype="int32")
        if turn == rank:
            (tensor.add if (seed + turn) % 2 else tensor.__setitem__)(ids, values)
        for number, row in zip(ids, values, strict=True):
            expected[number] = row + expected[number] * ((seed + turn) % 2)
        group.barrier()
    assert np.array_equal(tensor[ids], expected[ids])
    assert np.array_equal(tensor[:], expected)


def test_no_row_is_half_written_and_no_add_is_lost():
    written, added, torn = ry.DistTensor((4, 50_000), "int64"), ry.DistTensor((4, 100), "int64"), []

    def work(number):
        for turn in range(15):
            written[[3, 0, 2, 1]] = 1000 * number + turn
            torn.extend(row for row in written[[1, 2, 0, 3]] if row.min() != row.max())
            added.add([0, 3, 3], 1)

    threads = [threading.Thread(target=work, args=(2 * rank + number,)) for number in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    group.barrier()
    assert (len(torn), np.unique(added[:], axis=1).tolist()) == (0, [[30 * size], [0], [0], [60 * size]])


def test_bad_input_changes_nothing():
    tensor, expected = counting((10, 2), "float32")
    many = np.append(np.zeros(100_000, "int64"), 10)
    for index, values, message in [
        ([0, 10], 1, "id 10 is out of range"), ([9, -1], 1, "id -1 is out of range"), (many, 1, "id 10 is out"),
        (-1, 1, "id -1 is out of range"), (1 << 70, 1, "at most 64 bits"), ([0.0], 1, "whole numbers"),
        ((0, 1), 1, "by rows alone"), ([True], 1, "a mask needs"), (slice(0.5, 2), 1, "no slice"),
        ([0, 1], np.ones((2, 3), "float32"), r"shape \(2, 3\), and these rows \(2, 2\)"),
        ([0, 1], np.ones(2, "float32"), r"shape \(2,\)"), ([0], np.ones((1, 2)), "float64 values would lose"),
        ([0], torch.ones(1, 2, dtype=torch.int32), "int32 values would lose"), (0, "a", "values are an array"),
        (0, 1j, "complex128 values cannot"), ([0], [np.ones(2)], "float64 values would lose"),
        (0, np.array(["a", "b"]), "would lose"),
    ]:  # fmt: skip
        for change in (tensor.__setitem__, tensor.add):
            with pytest.raises(ry.Error, match=message):
                change(index, values)
    with pytest.raises(ry.Error, match="id 10 is out of range"):
        tensor[10]
    group.barrier()
    assert np.array_equal(tensor[:], expected)


@pytest.mark.parametrize(
    ("dtype", "fitting", "unfit"),
    [
        ("uint8", [255, 3.0, True], [256, -1, 0.5, float("nan")]),
        ("int64", [-(2**63), 2.0**52], [2**63, 2.0**60]),
        ("bool", [1], [2]),
        ("float16", [2048, float("inf")], [70000, 2049, 1e5]),
        (torch.float32, [2**24, 0.5], [2**24 + 1, -1e300]),
        ("float64", [2**53], [2**53 + 1]),
        ("complex64", [1j, 3], [1e300j]),
        (torch.bfloat16, [256, 2.0**100], [257, 1e39]),
        (torch.float8_e4m3fn, [448], [1000, 1000.0]),
    ],
)
def test_python_numbers_are_judged_by_value(dtype, fitting, unfit):
    tensor = ry.DistTensor(size, dtype)
    for value in fitting:
        tensor[rank] = value
        assert tensor[rank].item() == value
    for value in unfit:
        with pytest.raises(ry.Error, match="is no value of"):
            tensor[[rank]] = [value]
    assert tensor[rank].item() == fitting[-1]


def test_an_interrupted_write_never_lands_after_the_next():
    tensor, ones = ry.DistTensor((size * 2000, 1000), "float32"), np.ones((2000, 1000), "float32")
    first = (rank + 2) % size * 2000
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    for turn in range(1, 20):
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, turn * 5e-4)
            tensor[first : first + 2000] = ones
            signal.setitimer(signal.ITIMER_REAL, 0)
        tensor[first + 1999] = 2
        assert tensor[first : first + 2000][-1, 0] == 2
    signal.signal(signal.SIGALRM, before)


def test_a_bad_creation_fails_on_all_ranks():
    def failing(shape, dtype):
        return np.ones(shape, dtype) if rank != 2 else 1 / 0

    for arguments, keywords, error, message in [
        (((1 << 40, 64), "float32"), {}, ry.Error, f"needs {1 << 48} bytes on .* where \\d+ bytes are free"),
        (((1 << 61, 8), "float32"), {}, ry.Error, "there can be no tensor"),
        (((4, 2 + (rank == 1)), "float32"), {}, ry.Mismatch, r"float32 \(4, 3\)"),
        (((4, -2 if rank == 3 else 2), "float32"), {}, ry.Error, "a length is a whole number"),
        (((), "float32"), {}, ry.Error, "at least one length"),
        ((4, object), {}, ry.Error, "numbers or booleans"),
        ((4, "float32"), {"persistent": True}, ry.Error, "needs a name"),
        ((4, "float32"), {"partition": [0, 1, 2, 4]}, ry.Error, "is 3 boundaries"),
        ((4, "float32"), {"partition": [0, 1, 3]}, ry.Error, "has 3 rows, and the shape 4"),
        ((4, "float32", "a"), {"init_func": lambda *_: np.ones(9)}, ry.Error, "what init_func returned"),
        ((4, "float32", "a"), {"init_func": failing, "persistent": True}, Exception, "division by zero"),
    ]:  # fmt: skip
        with pytest.raises(error, match=message):
            ry.DistTensor(*arguments, **keywords)
    assert ry.DistTensor((2, 2), "int8", "a")[:].tolist() == [[0, 0], [0, 0]]


def test_init_func_makes_pieces_that_differ_though_ranks_have_one_seed():
    shapes = []

    def noise(shape, dtype):
        shapes.append(shape)
        columns = torch.rand(shape[0]).numpy(), np.random.rand(shape[0]), np.full(shape[0], random.random())
        return np.pad(np.stack(columns, 1), ((0, 0), (0, shape[1] - 3)))

    def make():
        return ry.DistTensor((8, 2_200_000), "float32", init_func=noise)[:][:, :3]

    def make_seeded():
        for seed in (torch.manual_seed, np.random.seed, random.seed):
            seed(1)
        return make()

    first, second, again = make_seeded(), make(), make_seeded()
    assert set(shapes) == {(1, 2_200_000)}
    assert len(np.unique([first, second])) == 48 and np.array_equal(first, again)


def test_rows_lie_where_a_partition_says(tmp_path):
    graph = {
        "num_parts": 2, "node_map": {"user": [[0, 3], [5, 9]], "item": [[3, 5], [9, 10]]},
        "edge_map": {"user:buys:item": [[0, 10], [10, 12]]},
    }  # fmt: skip
    (path := tmp_path / "graph.json").write_text(json.dumps(graph))
    finer = {"num_parts": 4, "node_map": {"_N": [[0, 1], [1, 2], [2, 3], [3, 9]]}}
    for rows, partition, middle in [
        (7, None, 3), (7, [0, 7, 7], 7), (7, ry.DGLPartition(path, "user"), 3), (3, ry.DGLPartition(graph, "item"), 2),
        (12, ry.DGLPartition(path, edge_type=("user", "buys", "item")), 10), (9, finer, 2),
    ]:  # fmt: skip
        tensor, expected = counting((rows,), "int8", partition=partition)
        assert (tensor.partition, tensor.local_rows) == (
            (0, middle, rows),
            [range(middle), range(middle, rows)][rank // 2],
        )
        assert np.array_equal(tensor[:], expected)


def test_a_name_lasts_until_the_last_rank_lets_go():
    tensor, expected = counting((4,), "int8", name="shared")
    if rank:
        tensor.close()
        with pytest.raises(ry.Error, match="has been closed"):
            tensor[0]
    again = ry.DistTensor(4, torch.int8, "shared", init_func=torch.ones)
    assert again[:].tolist() == expected.tolist()
    for other in ((5, "int8"), (4, "uint8")):
        with pytest.raises(ry.Mismatch, match=r"the tensor shared is int8 \(4,\)"):
            ry.DistTensor(*other, "shared")
    with pytest.raises(ry.Mismatch, match="is partitioned at"):
        ry.DistTensor(4, "int8", "shared", partition=[0, 1, 4])
    del tensor, again
    assert ry.DistTensor((2, 2), "int8", "shared")[:].tolist() == [[0, 0], [0, 0]]


def test_a_persistent_tensor_lasts_until_it_is_deleted():
    ry.DistTensor(4, "int8", "kept", init_func=np.ones, persistent=True).close()
    group.barrier()
    tensor = ry.DistTensor.attach("kept")
    assert tensor[:].tolist() == [1] * 4
    group.barrier()
    if rank == 3:
        tensor.delete()
    group.barrier()
    with pytest.raises(ry.Error, match=r"deleted|closed"):
        tensor[:]
    with pytest.raises(ry.Timeout, match="nobody has created it"):
        ry.DistTensor.attach("kept", timeout=0.01)


def test_workers_read_without_letting_go():
    tensor, expected = counting((12, 2), "float32")
    loader = torch.utils.data.DataLoader(tensor, batch_size=5, num_workers=1)
    assert np.array_equal(torch.cat(list(loader)), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(tensor))[:], expected)
    group.barrier()
    assert np.array_equal(tensor[:], expected)
