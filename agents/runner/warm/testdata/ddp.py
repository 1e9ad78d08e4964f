"""Takes steps on data from a worker, and prints what each source of randomness gave."""

import multiprocessing
import os
import random
import sys
import tempfile
import uuid
from pathlib import Path

import numpy as np
import torch

assert "torch._dynamo" in sys.modules
draws = [random.random(), np.random.rand(), torch.rand(1, dtype=torch.float64).item(), uuid.uuid4()]
draws += [multiprocessing.current_process().authkey.hex(), Path(tempfile.mkdtemp(dir=".")).name]
assert (np.ones((300, 300)) @ np.ones((300, 300))).min() == 300  # on a pool of threads

store = f"file://{Path.cwd()}/store{os.environ['RANKYARD_ATTEMPT']}"
torch.distributed.init_process_group("gloo", store, rank=int(os.environ["RANK"]), world_size=2)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(300, 300))
optimizer = torch.optim.Adam(model.parameters())
for batch in torch.utils.data.DataLoader(torch.randn(600, 300), batch_size=300, num_workers=1):
    model(batch).sum().backward()
    optimizer.step()
torch.distributed.barrier()
torch.distributed.destroy_process_group()
print(*draws)
