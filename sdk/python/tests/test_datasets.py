"""Every rank of a job runs these."""

import datetime
import gzip
import itertools
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import rankyard as ry

group = ry.group()
rank, size = group.rank, group.size


def write(folder, **files):
    group.barrier()
    if rank == 0:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            Path(folder, name.replace("_", ".")).write_bytes(content)
    group.barrier()
    return folder


def lines(numbers):
    return b"".join(b"%d\n" % number for number in numbers)


def everyones(batches, width):
    """Returns the numbers in all ranks' batches, in the dataset's order."""
    padded = np.array([[*map(int, batch), *[-1] * (width - len(batch))] for batch in batches]).reshape(-1, width)
    joined = group.all_gather(padded).transpose(1, 2, 0).ravel()
    return joined[joined >= 0].tolist()


@pytest.mark.parametrize(
    ("count", "batch_size", "drop_last", "sizes"),
    [
        (24, 3, False, [[3, 3]] * 4),
        (18, 3, False, [[3, 2], [3, 2], [3, 1], [3, 1]]),
        (13, 3, False, [[2, 2], [2, 1], [2, 1], [2, 1]]),
        (23, 3, True, [[3]] * 4),
        (5, 1, False, [[1, 1], [1, 0], [1, 0], [1, 0]]),
        (2, 3, False, [[1], [1], [0], [0]]),
    ],
)
def test_all_ranks_get_as_many_batches(folder, count, batch_size, drop_last, sizes):
    data = ry.Dataset(write(folder, a_txt=lines(range(count))), batch_size, drop_last=drop_last)
    batches = list(data)
    assert ([len(batch) for batch in batches], len(data), data.epoch) == (sizes[rank], len(sizes[0]), 1)
    assert len(set(everyones(batches, batch_size))) == sum(map(sum, sizes))


def test_each_epoch_has_its_own_order_whatever_the_batch_size(folder):
    write(folder, a_txt=lines(range(60_000)), b_TXT_gz=gzip.compress(lines(range(60_000, 70_001))), c_txt=b"")
    first, second = ry.Dataset(f"{folder}/*", 500, seed=4), ry.Dataset(folder, 77, seed=4, memory_bytes=1)
    orders = [everyones(first, 500) for _ in range(2)]
    assert [everyones(second, 77) for _ in range(2)] == orders and orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(70_001))
    assert everyones(ry.Dataset(folder, 500, shuffle=False), 500) == list(range(70_001))
    assert all(number == int(record) for batch in ry.Dataset(folder, 500, with_ids=True) for number, record in batch)


@pytest.mark.parametrize("handed_out", [0, 3, 9, 12])
def test_a_checkpoint_resumes_at_the_exact_record(folder, handed_out):
    def open_data():
        data = ry.Dataset(f"{folder}/a.txt", 3, seed=1)
        return data, (batch for _ in itertools.count() for batch in data)

    write(folder, a_txt=lines(range(99)))
    data, batches = open_data()
    list(itertools.islice(batches, handed_out))
    ry.Checkpoints({"data": data}, f"{folder}/saved").save(1)
    resumed, again = open_data()
    next(iter(resumed))
    ry.Checkpoints({"data": resumed}, f"{folder}/saved").resume()
    assert resumed.state_dict() == data.state_dict()
    assert list(itertools.islice(again, 20)) == list(itertools.islice(batches, 20))


def test_files_that_have_changed_are_an_error(folder):
    data = ry.Dataset(write(folder, a_txt=b"1\n", b_txt=lines(range(100_000))), 1000, prefetch=False)
    state = data.state_dict()
    write(folder, b_txt=lines(range(100_000)).replace(b"\n30000\n", b"\n30001\n"))
    with pytest.raises(ry.Error, match=r"b\.txt.* changed"):
        list(data)
    with pytest.raises(ry.Error, match=r"b\.txt is different"):
        ry.Dataset(folder, 1000).load_state_dict(state)
    with pytest.raises(ry.Error, match="seed=0, not 1"):
        ry.Dataset(folder, 1000, seed=1).load_state_dict(state)


def decode(batch):
    return torch.tensor([int(record) for record in batch]), os.getpid()


def test_workers_that_read_ahead_do_not_move_the_position(folder):
    data = ry.Dataset(write(folder, a_txt=lines(range(200))), 5)
    expected, random_state = (
        [[int(record) for record in batch] for batch in ry.Dataset(folder, 5)],
        torch.get_rng_state(),
    )
    decoded = list(itertools.islice(data.decoded(decode, num_workers=2), 3))
    assert data.position == 3 * 5 * size and os.getpid() not in [worker for _, worker in decoded]
    assert [numbers.tolist() for numbers, _ in [*decoded, *data.decoded(decode)]] == expected
    assert data.epoch == 1 and torch.equal(torch.get_rng_state(), random_state)


def test_csv_and_parquet_and_fixed_size_records(folder):
    rows = [{"n": n, "blob": b"\xff", "day": datetime.date(2020, 1, n + 1), "tags": ["a"] * n} for n in range(size)]
    pq.write_table(pa.Table.from_pylist([row | {"unused": 1.5} for row in rows]), sink := pa.BufferOutputStream())
    csv = b"\xef\xbb\xbfid,text\r\n" + b"".join(b'%d,"two\r\nlines"\r\n' % n for n in range(size))
    write(folder, a_parquet=sink.getvalue().to_pybytes(), a_csv=csv, a_bin=b"".join(b"%d\n\0" % n for n in range(size)))

    def read(name, **arguments):
        return ry.Dataset(f"{folder}/{name}", 1, shuffle=False, **arguments)

    assert list(read("a.parquet", columns=["n", "blob", "day", "tags"])) == [[rows[rank]]]
    assert (read("a.csv").header, list(read("a.csv"))) == (b"id,text", [[b'%d,"two\nlines"' % rank]])
    assert list(read("a.bin", record_bytes=3)) == [[b"%d\n\0" % rank]]
    for name, complaint in ("a.bin", "record_bytes"), ("*.json", r"\*\.json"):
        with pytest.raises(ry.Error, match=complaint):
            read(name)


@pytest.mark.parametrize("drop_last", [False, True])
def test_taking_exactly_an_epochs_batches_ends_it(folder, drop_last):
    data = ry.Dataset(write(folder, a_txt=lines(range(30))), 3, drop_last=drop_last)
    for epoch in range(3):
        assert (data.epoch, len(list(itertools.islice(data, len(data))))) == (epoch, len(data))
    kept = iter(data)
    assert all(next(kept) for _ in range(len(data)))
    assert (len(list(data)), data.epoch) == (len(data), 5)


def test_a_local_dataset_needs_no_other_rank(folder):
    path = write(folder, a_txt=lines(range(30)))
    if rank == 1:
        own = ry.Dataset(path, 8, scope="local")
        assert [sorted(int(record) for batch in own for record in batch) for _ in range(2)] == [list(range(30))] * 2
    assert sorted(everyones(list(ry.Dataset(path, 3)), 3)) == list(range(30))


def test_a_rank_that_closes_its_dataset_leaves_nobody_waiting(folder):
    path = write(folder, a_txt=lines(range(8)))
    for turn in range(40):
        data = ry.Dataset(path, 2, timeout=20)
        list(data)
        if rank == turn % size:
            data.close()
        else:
            try:
                assert len(list(data)) == 1
            except ry.Error as error:
                assert f"default/{turn % size}" in str(error) and not isinstance(error, ry.Timeout)


def test_misuse_is_refused_by_name(folder):
    path = write(folder, a_txt=lines(range(8)))
    data = ry.Dataset(os.fsencode(path), 2)
    for misuse, message in [
        (lambda: ry.Dataset(7, 2), "paths is a path"),
        (lambda: ry.Dataset(path, 2, columns=[]), "columns is empty"),
        (lambda: ry.Dataset(path, 2, scope="node"), "scope is global or local"),
        (lambda: data.decoded(len, batch_size=2), "takes no batch_size"),
        (lambda: next(iter(torch.utils.data.DataLoader(data))), "over decoded"),
    ]:
        with pytest.raises(ry.Error, match=message):
            misuse()
