"""Every rank of a job runs these."""

import copy

import numpy as np
import pytest
import torch

import rankyard as ry

group = ry.group()
rank, size = group.rank, group.size
ROWS, DIM, RATE = 30, 5, 0.1
OPTIMIZERS = [ry.SparseSGD, ry.SparseAdagrad, ry.SparseAdam]


def batch(step, who):
    """Returns a rank's ids and their gradients. At each step, one rank has none."""
    draw = np.random.default_rng([step, who])
    ids = draw.integers(ROWS - 3, size=0 if who == step % size else 12)
    return ids, draw.normal(size=(len(ids), DIM)).astype("float32")


def train(embedding, optimizer, steps):
    for step in steps:
        ids, gradients = map(torch.from_numpy, batch(step, rank))
        vectors = [embedding(part) for part in (ids[:4], ids[4:].view(-1, 2))]
        embedding(torch.tensor([ROWS - 1]))  # which the loss does not use
        optimizer.zero_grad()
        (torch.cat([part.view(-1, DIM) for part in vectors]).mul_(gradients)).sum().backward()
        optimizer.step()


def by_the_formulas(kind, weight, steps, reduce):
    weight = weight.double().numpy()
    first, second, counts = np.zeros_like(weight), np.zeros_like(weight), np.zeros(ROWS)
    for step in steps:
        ids, gradients = map(np.concatenate, zip(*(batch(step, who) for who in range(size)), strict=True))
        for row in set(ids):
            g = reduce(gradients[ids == row].astype("float64"), axis=0)
            if kind is ry.SparseAdagrad:
                second[row] += g**2
                g = g / (np.sqrt(second[row]) + 1e-10)
            elif kind is ry.SparseAdam:
                counts[row] += 1
                first[row], second[row] = 0.9 * first[row] + 0.1 * g, 0.999 * second[row] + 0.001 * g**2
                g = first[row] / (1 - 0.9 ** counts[row]) / (np.sqrt(second[row] / (1 - 0.999 ** counts[row])) + 1e-8)
            weight[row] -= RATE * g
    return weight


def new_embedding(**arguments):
    return ry.DistEmbedding(ROWS, DIM, None, lambda shape, dtype: torch.randn(shape, dtype=dtype), **arguments)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_optimizers_follow_their_formulas(kind, reduction):
    embedding = new_embedding()
    expected = by_the_formulas(kind, embedding.weight[:], range(8), getattr(np, reduction))
    train(embedding, kind([embedding], RATE, reduction=reduction), range(8))
    np.testing.assert_allclose(embedding.weight[:], expected, atol=2e-6)


def test_the_order_of_arrival_does_not_show():
    """The sum of these is 1 in the ranks' order, and in most others it is not."""
    embedding = ry.DistEmbedding(20, 1)
    optimizer = ry.SparseSGD(embedding, 1, reduction="sum")
    for row in range(20):
        (embedding([row]) * [2.0**80, 2.0, -(2.0**80), 1.0][rank]).sum().backward()
        optimizer.step()
    assert embedding.weight[:].flatten().tolist() == [-1] * 20


def test_gradients_count_once_and_only_until_a_step_or_zero_grad():
    first, second = ry.DistEmbedding(4, 1), ry.DistEmbedding(4, 1)
    optimizer, ids = ry.SparseSGD([first, second], 1), torch.tensor([1])
    first(3).sum().backward()
    optimizer.zero_grad()
    loss = (first(ids) + 3 * second(slice(2, 3))).sum()
    ids[0] = 0
    loss.backward(retain_graph=True)
    loss.backward()
    with torch.no_grad():
        assert not first([0]).requires_grad
    optimizer.step()
    optimizer.step()
    assert [each.weight[:].flatten().tolist() for each in (first, second)] == [[0, -2, 0, 0], [0, 0, -6, 0]]


def test_handles_of_one_name_train_together():
    first, second = ry.DistEmbedding(3, 1, "tied"), ry.DistEmbedding(3, 1, "tied")
    optimizer = ry.SparseSGD([first, second], 1)
    (first([0]) + second([1]) + copy.deepcopy(first)([2])).sum().backward()
    optimizer.step()
    assert first.weight[:].flatten().tolist() == [-1] * 3


def test_a_step_that_ranks_disagree_on_changes_nothing():
    embedding = ry.DistEmbedding(4, 1)
    optimizer = ry.SparseSGD([embedding], 1)
    embedding([rank]).sum().backward()
    for rate, error in (2, ry.Mismatch), (float("nan"), ry.Error):
        optimizer.lr = rate if rank == 1 else 1
        with pytest.raises(error, match=r"(?i)rate|lr is a number"):
            optimizer.step()
    assert not embedding.weight[:].any()
    optimizer.lr = 1
    optimizer.step()
    assert embedding.weight[:].flatten().tolist() == [-1] * 4


@pytest.mark.parametrize("memory_bytes", [None, 0])
@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_training_goes_on_from_a_checkpoint_bit_for_bit(folder, kind, memory_bytes):
    embedding, resumed = new_embedding(), new_embedding(partition=[0, 1, ROWS])
    optimizer, fresh = kind([embedding], RATE), kind([resumed], 9)
    saving = ry.Checkpoints({"words": embedding, "optimizer": optimizer}, folder, memory_bytes=memory_bytes)
    train(embedding, optimizer, range(3))
    saving.save(3)
    train(embedding, optimizer, range(3, 6))
    saving.wait()
    assert ry.Checkpoints({"words": resumed, "optimizer": fresh}, folder).resume() == 3
    train(resumed, fresh, range(3, 6))
    assert torch.equal(resumed.weight[:], embedding.weight[:])


def test_a_save_has_all_writes_of_its_step_and_none_of_the_next(folder):
    counts, everything = ry.DistTensor((2000, 100), "int64"), np.arange(2000)
    checkpoints = ry.Checkpoints({"counts": counts}, folder, every=1, overlap=True)
    for step in range(1, 6):
        counts.add(everything, 1)
        checkpoints.step(step)
    counts.add(everything, 1)
    checkpoints.wait()
    plain = {"counts": None}
    assert ry.Checkpoints(plain, folder).resume() == 5
    assert np.array_equal(plain["counts"], np.full((2000, 100), 5 * size))
    with pytest.raises(ry.Error, match="counts"):
        ry.Checkpoints({"counts": ry.DistTensor((2000, 99), "int64")}, folder).resume()
