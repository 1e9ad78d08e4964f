"""Every rank of a job runs these."""

import pickle
import random

import numpy as np
import pytest

import rankyard as ry

group = ry.group()
rank, size = group.rank, group.size


def numbered(count, start=None):
    start = rank * count if start is None else start
    return [b"%d record" % number for number in range(start, start + count)]


def numbers(records):
    return np.array([int(record.split()[0]) for record in records], np.int64)


def assert_each_once(records, total):
    assert (group.all_reduce(np.bincount(numbers(records), minlength=total)) == 1).all()


@pytest.mark.parametrize("case", range(12))
def test_the_result_depends_on_no_setting(case):
    draw = random.Random(case)
    counts = [draw.choice([0, 1, 7, 3000, 30_000]) for _ in range(size)]
    own = [record + b"x" * (len(record) * 37 % 50) for record in numbered(counts[rank], sum(counts[:rank]))]
    by = ("random", "hash", "numeric")[case % 3]
    share = ry.shuffle(own, by=by, seed=case)
    assert_each_once(share, sum(counts))
    assert by != "random" or len(share) - sum(counts) // size in (0, 1)
    assert by != "numeric" or (numbers(share) % size == rank).all()
    settings = {"package_bytes": draw.choice([300, 5000, 1 << 23]), "memory_bytes": draw.choice([1, 200_000, 1 << 30])}
    assert ry.shuffle(iter(own), by=by, seed=case, in_flight=draw.randint(1, 5), **settings) == share


def is_uniform(shuffle):
    """A chi-squared test that where a record ends is independent of where it began."""
    each, bins = 20_000, 5
    began = numbers(shuffle(numbered(each))) * bins // each
    counts = np.zeros((size * bins, size * bins))
    np.add.at(counts, (began, rank * bins + np.arange(each) * bins // each), 1)
    expected, freedom = size * each / counts.size, (size * bins - 1) ** 2
    return abs(((group.all_reduce(counts) - expected) ** 2 / expected).sum() - freedom) < 5 * (2 * freedom) ** 0.5


def test_the_order_is_uniform_where_mere_routing_is_not():
    assert is_uniform(ry.shuffle) and is_uniform(lambda own: ry.shuffle(own, by="numeric"))
    assert not is_uniform(lambda own: sorted(ry.shuffle(own), key=lambda record: int(record.split()[0])))


def test_a_local_shuffle_needs_no_other_rank():
    if rank % 2:
        own = numbered(100, 0)
        share = ry.shuffle(own, scope="local", async_op=True, background_bytes_per_s=1).wait()
        assert share != own and sorted(share) == sorted(own)


def test_keys_are_hashed_as_documented():
    # XXH64 of "" is ef46db3751d8e999, and of "a" d24ec4f1a98c6e5b.
    share = ry.shuffle([b"a %d" % rank, b" no key", b"a"], by="hash")
    assert len(share) == {0x99 % size: size, 0x5B % size: 2 * size}.get(rank, 0)


def test_keys_beside_the_records_are_the_same_keys():
    keys = list(range(-50, 50))
    own = [b"%d" % key for key in keys]
    for by in ("hash", "numeric"):
        share = ry.shuffle(own, by=by)
        for given in (keys, np.array(keys, np.int8), [str(key) for key in keys], own):
            assert ry.shuffle(own, by=by, keys=given) == share
    assert {int(record) % size for record in share} == {rank}
    assert len(ry.shuffle([b""], by="numeric", keys=[10**30 + 3])) == (size if rank == 3 else 0)


def test_the_packed_form_goes_in_and_out():
    rows = np.arange(rank * 1000, (rank + 1) * 1000).repeat(3).reshape(-1, 3)
    share = ry.shuffle(ry.Records(rows, np.arange(1001, dtype=np.int32) * 24))
    received = np.frombuffer(share.data, np.int64).reshape(-1, 3)
    assert (received[:, 0] == received.T).all() and (np.diff(share.offsets) == 24).all()
    assert (share[-1], share[:4:2]) == (received[-1].tobytes(), [received[0].tobytes(), received[2].tobytes()])
    assert ry.shuffle(rows) == share == pickle.loads(pickle.dumps(share))
    assert len(ry.shuffle(share)) == 1000


def test_empty_and_huge_records_and_one_key_for_all():
    huge = bytes(range(256)) * 400_000
    share = ry.shuffle(
        [b""] * 1000 + [huge] * (rank == 0), by="numeric", keys=[3] * (1000 + (rank == 0)), memory_bytes=1 << 20
    )
    assert sorted(share) == ([b""] * 1000 * size + [huge] if rank == 3 else [])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (
            {"records": [b"1", b"2 b", b"x7 c"]},
            'the key "x7" of record 2 of default/2 on local-1 is no whole number: "x7 c"',
        ),
        ({"by": "sorted"}, 'by is random, hash or numeric, not "sorted"'),
        ({"records": [b"1", "2"]}, "record 1 is a str, not bytes"),
        ({"records": ry.Records(b"1234", [0, 3, 2])}, "offsets must rise"),
        ({"keys": [1, 2]}, "there are 2 keys for 5000 records"),
        ({"seed": 1}, "the ranks disagree.*seed=1"),
        ({"in_flight": 0}, "in_flight is a number"),
    ],
)
def test_one_rank_s_mistake_fails_all_and_the_next_round_works(arguments, complaint):
    with pytest.raises(ry.Error, match=complaint):
        ry.shuffle(**{"records": numbered(5000), "by": "numeric"} | (arguments if rank == 2 else {}))
    assert_each_once(ry.shuffle(numbered(10)), 10 * size)


def test_rounds_in_the_background_crawl_until_one_rank_waits():
    expected = [ry.shuffle(numbered(2000), seed=seed) for seed in range(3)]
    first, second = (ry.shuffle(numbered(2000), seed=seed, async_op=True, background_bytes_per_s=1) for seed in (0, 1))
    assert not group.all_reduce(np.array(first.done()), "max")
    if rank == 3:
        second.wait()
    group.barrier()
    assert [ry.shuffle(numbered(2000), seed=2), second.wait(), first.wait()] == expected[::-1]


def test_a_time_out_names_who_is_missing():
    if rank == 1:
        group.barrier()
    with pytest.raises(ry.Timeout, match="default/1 on local-0"):
        ry.shuffle([], timeout=0.2)
    if rank != 1:
        group.barrier()
