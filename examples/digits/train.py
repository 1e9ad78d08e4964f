"""Trains a small convolutional network on scikit-learn's handwritten digits.

This is an ordinary DistributedDataParallel script, which runs under torchrun too. Under
Rankyard it also keeps checkpoints, so that it goes on where it was after a failure:

    rankyard run --nnodes 2 --max-restarts 1 examples/digits/train.py --crash-at 100
"""

import argparse
import itertools
import os
import signal
import sys

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def load_splits() -> tuple[TensorDataset, TensorDataset]:
    """Returns the training images, and the fifth that is held out."""
    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    labels = torch.tensor(digits.target)
    kept, held_out = train_test_split(range(len(labels)), test_size=0.2, stratify=digits.target, random_state=0)
    return TensorDataset(images[kept], labels[kept]), TensorDataset(images[held_out], labels[held_out])


def build_network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


@torch.no_grad()
def accuracy(network: nn.Module, images: Tensor, labels: Tensor) -> float:
    return float((network(images).argmax(dim=1) == labels).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--batch-size", type=int, default=64, help="over all ranks")
    parser.add_argument("--min-accuracy", type=float, default=0.95, help="fail unless the result is above this")
    parser.add_argument("--cuda", action="store_true", help="use NCCL and a GPU for each rank")
    parser.add_argument("--checkpoints", metavar="PATH", help="a folder or s3://BUCKET/KEY; by default the job's own")
    parser.add_argument("--crash-at", type=int, metavar="STEP", help="have a rank die there, in the first attempt")
    args = parser.parse_args()

    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if args.cuda else torch.device("cpu")
    dist.init_process_group("nccl" if args.cuda else "gloo")
    rank, world_size = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)

    training, held_out = load_splits()
    sampler: DistributedSampler[tuple[Tensor, ...]] = DistributedSampler(training)
    batches = DataLoader(training, batch_size=max(args.batch_size // world_size, 1), sampler=sampler)
    network = build_network().to(device)
    model = DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=5e-3)
    print(f"rank {rank} of {world_size} trains on {len(sampler)} of {len(training)} images")

    step, checkpoints = 0, None
    if "RANKYARD_JOB" in os.environ:
        import rankyard as ry

        state = {"model": model, "optimizer": optimizer}
        checkpoints = ry.Checkpoints(state, args.checkpoints, every=2 * len(batches), memory_every=5, keep=2)
        step = checkpoints.resume()

    for epoch in range(step // len(batches), args.epochs):
        sampler.set_epoch(epoch)
        losses = []
        for images, labels in itertools.islice(batches, step % len(batches), None):  # the step is the data's position
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            step += 1
            if checkpoints:
                checkpoints.step(step)
            if step == args.crash_at and rank == world_size - 1 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
                os.kill(os.getpid(), signal.SIGKILL)
        print(f"rank {rank} epoch {epoch + 1}: loss {sum(losses) / len(losses):.4f}")

    result = accuracy(network, *(tensor.to(device) for tensor in held_out.tensors))
    dist.barrier()
    dist.destroy_process_group()
    if rank == 0:
        print(f"accuracy on {len(held_out)} held-out images: {result:.1%}")
        if result <= args.min_accuracy:
            sys.exit(f"that is not above {args.min_accuracy:.0%}")


if __name__ == "__main__":
    main()
