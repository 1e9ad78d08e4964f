"""Lets a test see into a script, and kill it at a step. Scripts import it first."""

import hashlib
import os
import signal
import sys

PRELOADED = [name for name in ("accelerate", "lightning", "transformers.trainer") if name in sys.modules]

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

ENDLESS = 10**6  # a script with so many steps never saves by itself


def say(text):
    sys.stdout.write(f"{text}\n")  # in one piece, since a launcher's workers share a log


def digest(weights):
    hashed = hashlib.sha256()
    for key, tensor in sorted(weights.items()):
        hashed.update(key.encode() + tensor.detach().contiguous().numpy().tobytes())
    return hashed.hexdigest()[:16]


def report(name, weights, rows):
    """Says what this rank has ended with, and on how many rows it has trained that no other has seen."""
    theirs = [rows]
    if dist.is_initialized():
        theirs *= dist.get_world_size()
        dist.all_gather_object(theirs, rows)
    alone = sum(sum(row in seen for seen in theirs) == 1 for row in set(rows))
    say(f"{name}: weights={digest(weights)} world={len(theirs)} own_rows={alone} preloaded={','.join(PRELOADED)}")


def reach(point):
    """In a job's first attempt, rank 1 dies at the point that DIE_AT names."""
    if (point, "1", "0") == tuple(map(os.environ.get, ("DIE_AT", "RANK", "RANKYARD_ATTEMPT"))):
        os.kill(os.getpid(), signal.SIGKILL)


def steps(default):
    return int(os.environ.get("STEPS", default))


def sentences():
    tokens = torch.randint(50, (32, 8), generator=torch.Generator().manual_seed(0))
    tokens[:, 0] = torch.arange(len(tokens))  # by which a row is known
    return tokens
