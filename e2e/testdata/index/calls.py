"""Both roles run these, in the same order, under pytest."""

import itertools

import faiss
import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed.fsdp import fully_shard

import rankyard as ry

trains, rank, size, everyone = ry.role() == "train", ry.rank(), ry.world_size(), ry.everyone()
names = (f"index-{number}" for number in itertools.count())


def serving(ids, vectors, **settings):
    """Returns an index whose version 1 has these, on all ranks of both roles."""
    index = ry.Index(next(names), vectors.shape[1], None, **settings)
    if trains:
        assert index.refresh(0)
        index.close()
    else:
        for build in index.builds():
            for part in np.array_split(np.arange(rank, len(ids), size), 2):
                build.add(ids[part], vectors[part])
            build.publish()
    everyone.barrier()
    while not index.version:  # the other role's nodes hear of a switch a moment later
        pass
    return index


@pytest.mark.parametrize("dtype", ["float32", torch.float16])
@pytest.mark.parametrize("metric", ["ip", "cosine", "l2"])
def test_search_finds_what_faiss_does(metric, dtype):
    draw = np.random.default_rng(0)
    ids, vectors = (
        draw.permutation(10**6)[:5000] << 20,
        draw.normal(size=(5000, 40)).astype("float16").astype("float32"),
    )
    index, queries = (
        serving(ids, vectors, metric=metric, dtype=dtype, count=5000),
        draw.normal(size=(33, 40)).astype("f4"),
    )
    scores, found = index.search(queries, 7)
    if metric == "cosine":
        faiss.normalize_L2(queries)
    expected_scores, expected = index.to_faiss().search(queries, 7)
    assert np.array_equal(found, expected)
    np.testing.assert_allclose(scores, expected_scores, rtol=1e-4)
    assert np.array_equal(index.vectors(ids[::-1]), vectors[::-1])
    assert np.isin(index.to_faiss("IVF4,Flat").search(queries, 1)[1], ids).all()


def test_ties_few_vectors_and_empty_batches():
    index = serving(np.array([9, 4]), np.ones((2, 3)))
    scores, ids = index.search(torch.ones(1, 3, dtype=torch.bfloat16), 3)
    assert (scores.tolist(), ids.tolist(), ids.dtype, len(index)) == ([[3, 3, -np.inf]], [[4, 9, -1]], torch.int64, 2)
    assert index.search([1, 0, 0], 1)[1].tolist() == [4]
    assert [part.shape for part in index.search(np.zeros((0, 3)), 5)] == [(0, 5)] * 2
    assert index.search(np.ones((3, 3)), 100_000)[1][:, :3].tolist() == [[4, 9, -1]] * 3
    assert serving(np.arange(0), np.ones((0, 3))).search([1, 0, 0], 1)[1].tolist() == [-1]
    for misuse, message in [
        (lambda: index.search(np.ones((2, 4)), 1), r"shape \(2, 4\), and the index's vectors are 3 wide"),
        (lambda: index.search([[0, 0, 0], [0, np.nan, 0]], 1), "query 1 has NaN"),
        (lambda: index.search([0, 0, 0], 0), "k is from 1"),
        (lambda: index.vectors([4, 5]), "has no id 5"),
        (lambda: ry.Index("other", 3, None).search([0, 0, 0], 1), "no version until"),
        (lambda: ry.Index("a/b", 3, None), "an index's name is"),
        (lambda: ry.Index("a", 3, None, metric="dot"), "metric is ip, cosine or l2"),
        (lambda: ry.Index("a", 3, None, dtype="int8"), "float32 or float16"),
        (lambda: ry.Index("a", 3, object()), "cannot be in a checkpoint"),
    ]:
        with pytest.raises(ry.Error, match=message):
            misuse()


def test_a_refused_build_is_never_seen_and_can_be_made_again():
    index = ry.Index(next(names), 2, None, dtype="float16", count=None if trains else size)
    if trains:
        index.refresh(0)
        assert (index.version, index.search([1, 1], 9)[0][: len(index)].tolist()) == (1, [2] * len(index))
        index.close()
        return
    for build in index.builds():
        for ids, vectors, message in [
            (range(99_999, -1, -1), np.append(np.ones((99_999, 2)), [[0, np.nan]], 0), "the id 0 has NaN"),
            ([1], [[0, 1e5]], "no finite float16"), ([-1], [[0, 0]], "ids are from 0"), ([1], [[0]], "are 2 wide"),
            ([1, 2], [[0, 0]], r"the ids have the shape \(2,\)"),
        ]:  # fmt: skip
            with pytest.raises(ry.Error, match=message):
                build.add(ids, vectors)
        for ids, message in ([7], "the id 7 was added more than once"), ([], "it has 0 vectors, and its count is 2"):
            build.add(ids, np.zeros((len(ids), 2)))
            with pytest.raises(ry.Error, match=message):
                build.publish()
        build.add(rank, [1, 1])
        build.publish()


def test_a_published_version_is_taken_at_the_next_refresh():
    index = ry.Index(next(names), 1, "none", min_steps_between=3)
    if not trains:
        for build in index.builds():
            assert index.encoder == f"step {build.step}"
            for _ in range(build.number - 1):  # which holds version 2 back until step 4, and 3 until the end
                everyone.barrier()
            build.add([rank], [[build.step]])
            build.publish()
            if build.number == 2:
                everyone.barrier()
        assert (build.number, build.step, build.wanted) == (3, 6, False)
        return
    seen = []
    for step in range(7):
        index.encoder = f"step {step}"
        seen.append((index.refresh(step), index.version, index.built_at_step))
        for _ in range(2 * (step == 4)):
            everyone.barrier()
    assert seen == [(True, 1, 0), *[(False, 1, 0)] * 4, (True, 2, 3), (False, 2, 3)]
    with pytest.raises(ry.Mismatch, match="different steps, from 7 to 8"):
        index.refresh(7 + rank)
    with pytest.raises(ry.Error, match="steps go back only"):
        index.refresh(2)
    with pytest.raises(ry.Timeout, match="yet to publish the version from step 6"):
        index.refresh(1000, timeout=0.3)
    everyone.barrier()
    index.close()
    everyone.barrier()


def test_trainers_are_told_when_nobody_builds():
    index = ry.Index(next(names), 2 if trains else 3, None)
    if trains:
        with pytest.raises(ry.Timeout):
            index.refresh(0, timeout=2)
    everyone.barrier()
    if trains:
        with pytest.raises(ry.PeerLost, match=r"nobody builds the index .*: the role index has closed the index"):
            index.refresh(0)
    else:
        with pytest.raises(ry.Mismatch, match="dim=2 for its trainers, and 3 for its builders"):
            next(index.builds())
        index.close()


def test_a_folder_has_one_index_and_opening_it_gives_the_newest():
    index = ry.Index(next(names), 1, None, max_stale_steps=0, path="opened")
    if not trains:
        for build in index.builds():
            build.add([rank], [[build.step]])
            build.publish()
        return
    opened = [index.refresh(step) and ry.Index.open("opened") for step in range(3)]
    assert [each.vectors(1).tolist() for each in opened] == [[0], [1], [2]]
    opened[2].close()
    ry.group().barrier()
    assert ry.Index.open("opened").version == 3
    with pytest.raises(ry.Error, match="needs a folder of its own"):
        ry.Index("second", 1, None, path="opened").refresh(0)
    index.close()
    with pytest.raises(ry.PeerLost, match="has closed the index"):
        index.refresh(9)


@pytest.mark.parametrize("wrap", [torch.nn.parallel.DistributedDataParallel, fully_shard])
def test_builders_get_a_plain_whole_encoder(wrap):
    def made(seed):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.BatchNorm1d(7))

    if trains and not dist.is_initialized():
        dist.init_process_group("gloo")
    encoder = wrap(made(0)) if trains else made(1)
    index = ry.Index(next(names), 5, encoder)
    if trains:
        next(buffer for buffer in encoder.buffers()).fill_(10 + rank)
        index.refresh(0)
        assert torch.equal(index.vectors(torch.arange(7)), made(0)[0].weight)
        index.close()
        return
    for build in index.builds():
        assert encoder[1].running_mean.tolist() == [10] * 7
        build.add(torch.arange(7)[rank::size], encoder[0].weight[rank::size])
        build.publish()
