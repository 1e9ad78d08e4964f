"""What a checkpoint holds, and how it comes back. Every rank of a job runs these."""

import collections
import datetime
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import rankyard as ry

group = ry.group()
rank, size = group.rank, group.size


@pytest.fixture(params=["memory", "storage"])
def round_trip(request, folder):
    def save_and_load(saved, loaded):
        checkpoints = ry.Checkpoints(saved, folder)
        checkpoints.save(1)
        checkpoints.wait()
        elsewhere = request.param == "storage"
        assert ry.Checkpoints(loaded, None if elsewhere else folder).load(f"{folder}/1") == 1
        return loaded

    return save_and_load


def test_plain_values_come_back_exactly(round_trip):
    values = {
        "keys": {1: "int", "1": "str", (1, 2.5): None, None: True, False: b"\x00\xff"},
        "floats": [1.0, -0.0, 5e-324, 0.1 + 0.2, float("inf"), float("-inf"), float("nan"), 1 + 2j],
        "integers": (0, -(2**64), 10**400),
        "text": ["", "é <\0>", "\ud800", "x" * 3_000_000],
        "counter": collections.Counter({30: 1, 80: 2}),
        "others": [
            collections.OrderedDict(b=1, a=2),
            collections.deque([1], 5),
            {3},
            frozenset({(1,)}),
            range(1, 9, 2),
        ],
        "defaults": collections.defaultdict(list, a=[1]),
        "things": [Path("a/b"), datetime.datetime(2020, 1, 2, 3), np.float32(0.1), np.int64(7), np.bool_(True)],
        "tags": {"tensor": "x", "dict": [[1, 2]]},
        "own": {"rank": rank},
    }
    assert repr(round_trip(dict(values), dict.fromkeys(values))) == repr(values)


def arrays(fill):
    record = np.zeros(3, [("a", "<i2"), ("b", ">f8", (2,))])
    record["a"] = fill
    made = {name: np.full((2, 3), fill).astype(name) for name in ("bool", "int8", "uint16", "float16", "complex128")}
    return made | {
        "scalar": np.array(fill * 0.5), "empty": np.zeros((0, 4)), "big-endian": np.full(3, fill, ">i4"),
        "record": record, "dates": np.full(2, fill, "datetime64[ms]"), "words": np.full(2, str(fill), "U4"),
        "strided": (fill * np.arange(1_200_000.0)).reshape(600, -1).T[::2],
        "nested": {0: [np.full(2, fill)], "0": [np.full(3, fill)]},
    }  # fmt: skip


def test_arrays_are_loaded_in_place(round_trip):
    loaded = arrays(0)
    originals = dict(loaded)
    round_trip(arrays(rank + 1), loaded)
    np.testing.assert_equal(originals, arrays(rank + 1))


def test_arrays_that_are_not_there_yet_are_made(round_trip):
    loaded = round_trip(arrays(rank + 1), dict.fromkeys(arrays(0)))
    np.testing.assert_equal(loaded, arrays(rank + 1))
    assert (loaded["big-endian"].dtype, loaded["record"].dtype) == (">i4", arrays(0)["record"].dtype)


def test_a_change_right_after_the_step_is_not_saved(folder):
    state = {"x": np.zeros(1 << 20)}
    checkpoints = ry.Checkpoints(state, folder, every=1)
    for step in range(1, 6):
        state["x"][:] = step
        checkpoints.step(step)
        state["x"][:] = -1
    for step in range(1, 6):
        assert checkpoints.load(f"{folder}/{step}") == step and (state["x"] == step).all()


def test_what_is_the_same_is_stored_once_and_written_by_all_nodes(folder):
    state = {"a": np.ones(1000), "b": np.ones(1000) * 2, "own": np.full(10, rank), "pairs": np.full(10, rank % 2)}
    ry.Checkpoints(state, folder, blocking=True).save(1)
    files = {path.name.split(".")[1]: safetensors.numpy.load_file(path) for path in Path(folder).rglob("*.safetensors")}
    holders = {name: sorted(file for file in files if name in files[file]) for name in state}
    assert sorted(holders["a"] + holders["b"]) == ["common-0", "common-1"]
    assert (len(holders["own"]), len(holders["pairs"])) == (size, 2)
    assert (files[f"rank-{rank}"]["own"] == rank).all()


def test_shards_load_along_another_axis_or_whole(round_trip):
    whole = np.arange(10 * 6 * 30_000, dtype=np.float32).reshape(10, 6, -1)
    rows, columns = [0, 0, 3, 9, 10], [0, 1, 2, 4, 6]
    shard = ry.Sharded(whole[rows[rank] : rows[rank + 1]], whole.shape, rows[rank])
    part = np.zeros_like(whole[:, columns[rank] : columns[rank + 1]])
    loaded = {"a": ry.Sharded(part, whole.shape, (0, columns[rank], 0)), "b": np.zeros_like(whole)}
    round_trip({"a": shard, "b": shard}, loaded)
    assert np.array_equal(part, whole[:, columns[rank] : columns[rank + 1]]) and np.array_equal(loaded["b"], whole)


class History:
    def __init__(self, values):
        self.values = np.array(values)

    def state_dict(self):
        return {"values": self.values}

    def load_state_dict(self, state):
        self.values = state["values"]


def test_objects_and_random_state_go_on_where_they_were(folder):
    state = {"history": History([rank, 2]), "generators": [np.random.default_rng(rank), random.Random(rank)]}

    def draw():
        return [random.gauss(0, 1), np.random.normal(), *(generator.random() for generator in state["generators"])]

    checkpoints = ry.Checkpoints(state, folder)
    draw()  # which leaves a second normal number waiting
    checkpoints.save(1)
    expected, state["history"] = draw(), History([])
    assert (checkpoints.resume(), draw(), state["history"].values.tolist()) == (1, expected, [rank, 2])
    assert (checkpoints.load(f"{folder}/1", only=["history"]), draw()) != (1, expected)


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        (
            {"w": np.zeros((3, 2))},
            r'"net/w" is float64 of shape \(2, 3\) in the checkpoint, but float64 of shape \(3, 2\)',
        ),
        ({"w": np.zeros((2, 3), np.float32)}, '"net/w" is float64 .* but float32'),
        ({"w": np.zeros((2, 3)), "extra": np.zeros(1)}, "it has no tensor 'net/extra'"),
        (np.zeros(1), "it has no tensor 'net'"),
    ],
)
def test_a_checkpoint_that_does_not_fit_one_rank_changes_nothing_on_any(folder, wrong, complaint):
    ry.Checkpoints({"first": np.ones(2), "net": {"w": np.ones((2, 3))}}, folder).save(1)
    state = {"first": np.zeros(2), "net": wrong if rank == 2 else {"w": np.zeros((2, 3))}}
    with pytest.raises(ry.Error, match=complaint + r".*\(on rank 2\)"):
        ry.Checkpoints(state, folder).resume()
    assert not state["first"].any()


def test_what_cannot_be_loaded_or_saved_is_named(folder):
    checkpoints = ry.Checkpoints({"a": 1}, folder)
    with pytest.raises(ry.Error, match="no checkpoint at"):
        checkpoints.load(f"{folder}/5")
    checkpoints.save(1)
    checkpoints.state["b"] = {"c": [len]}
    with pytest.raises(ry.Error, match="it has no entry 'b', only 'a'"):
        checkpoints.resume()
    with pytest.raises(ry.Error, match="the state has no entry 'z'"):
        checkpoints.load(folder, only=["z"])
    with pytest.raises(ry.Error, match=r"'b/c/0' cannot be in a checkpoint.*nothing is pickled"):
        checkpoints.save(2)
    with pytest.raises(ry.Error, match="saving step 2 failed"):
        checkpoints.wait()
    del checkpoints.state["b"]
    checkpoints.save(3)
    assert checkpoints.resume() == 3
    with pytest.raises(ry.Error, match=r"'o' cannot be in a checkpoint"):
        ry.Checkpoints({"o": np.array([None])})


def test_damage_is_passed_over_until_nothing_is_left(folder):
    state = {"x": np.zeros(400_000)}
    checkpoints = ry.Checkpoints(state, folder + "-saved", every=1)
    for step in (1, 2):
        state["x"][:] = step + rank
        checkpoints.step(step)
    checkpoints.wait()

    def flip(step):
        group.barrier()
        if rank == 0:
            if not Path(folder).exists():
                shutil.copytree(folder + "-saved", folder, ignore=shutil.ignore_patterns("owner"))
            (path,) = Path(folder, str(step)).glob("*.rank-3.safetensors")
            data = bytearray(path.read_bytes())
            data[len(data) // 2] ^= 1
            path.write_bytes(data)
        group.barrier()

    flip(2)
    checkpoints = ry.Checkpoints(state, folder)
    assert checkpoints.resume() == 1 and (state["x"] == 1 + rank).all()
    with pytest.raises(ry.Corrupt, match=r"rank-3\.safetensors .*does not match its checksum"):
        checkpoints.load(f"{folder}/2")
    flip(1)
    with pytest.raises(ry.Corrupt, match=r"every checkpoint in .* is damaged"):
        checkpoints.resume()


def test_damage_in_memory_is_mended_from_a_peer(folder):
    state = {"x": np.full(1000, rank + 1.0)}
    checkpoints = ry.Checkpoints(state, folder, memory_every=1)
    checkpoints.step(1)
    checkpoints.wait()
    checkpoints._buffers.get(0, 1)[100] ^= 1
    state["x"][:] = 0
    assert checkpoints.resume() == 1 and (state["x"] == rank + 1).all()


def test_entries_that_share_memory_get_their_own_if_they_were_saved_apart(round_trip):
    shared = np.zeros(3)
    loaded = round_trip(
        {"w": np.ones(3), "same": np.ones(3), "best": np.full(3, 2.0)}, dict.fromkeys(["w", "same", "best"], shared)
    )
    assert loaded["w"] is loaded["same"] is shared and (shared == 1).all() and (loaded["best"] == 2).all()


def test_a_longer_list_than_was_saved_is_an_error(round_trip):
    with pytest.raises(ry.Error, match="no tensor 'nets/1'"):
        round_trip({"nets": [np.ones(1)]}, {"nets": [np.ones(1), np.ones(1)]})


def test_lost_manifests_are_no_fresh_start(folder):
    ry.Checkpoints({"x": np.ones(1)}, folder + "-saved", blocking=True).save(1)
    if rank == 0:
        shutil.copytree(folder + "-saved", folder, ignore=shutil.ignore_patterns("*.json"))
    with pytest.raises(ry.Corrupt, match="has lost its manifest"):
        ry.Checkpoints({"x": np.ones(1)}, folder).resume()
    with pytest.raises(ry.Error, match="is one checkpoint, not a folder of them"):
        ry.Checkpoints({"x": np.ones(1)}, folder + "-saved/1").resume()
