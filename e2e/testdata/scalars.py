"""Writes TensorBoard's scalars in the way that its first argument names."""

import math
import os
import shutil
import sys
import time
from pathlib import Path

rank, attempt = int(os.environ["RANK"]), int(os.environ["RANKYARD_ATTEMPT"])


def pause(name):
    while not Path(name).exists():
        time.sleep(0.02)


def plain_writer(folder):
    """PyTorch's stands on this one, which loads sooner."""
    from tensorboard.summary import Writer

    return Writer(folder)


def pytorch(outside):
    import torch
    from torch.utils.tensorboard import SummaryWriter

    import rankyard as ry

    writer = SummaryWriter()
    writer.add_scalar("lr", 0.5, 1, walltime=1e9)
    writer.add_scalar("both", 1, 1)
    writer.flush()
    ry.log(1, both=2)
    pause("go")
    writer.add_scalar("lr", math.nan, 200, new_style=True)
    writer.add_scalars("top", {"one": 1, "five": 5}, 200)
    writer.add_image("image", torch.rand(3, 64, 64), 200)
    writer.add_text("text", "word", 200)
    writer.close()
    for value, split in enumerate(["val", "train"]):
        with SummaryWriter(Path(outside, split)) as other:
            other.add_scalar("loss", value, 200)


def tensorboard_x():
    from tensorboardX import SummaryWriter

    with SummaryWriter("x") as writer:
        writer.add_scalar("loss", 0.5, 1)
        writer.add_scalars("top", {"one": 1}, 1)


def brief(value, *signals):
    writer = plain_writer("shared")
    writer.add_scalar("value", float(value), step=10 * attempt + rank)
    writer.flush()
    Path(f"written-{value}-{rank}").write_text("\n")
    for signal in signals:
        pause(signal)


def held_open(source):
    """As TensorFlow does, whose writer is not Python's. Neither a file that is read nor a copy of an old one counts."""
    name = f"events.out.tfevents.{int(time.time())}.host"
    old = "events.out.tfevents.1000000000.host"
    shutil.copy(source, f"{name}.read")
    with Path(f"{name}.read").open(), Path(old).open("wb") as copy, Path(f"{name}.{rank}").open("wb") as written:
        for file in (copy, written) if rank == 1 else (copy,):
            file.write(Path(source).read_bytes())
            file.flush()
        pause("go")


globals()[sys.argv[1]](*sys.argv[2:])
