"""Rank 0 reads and writes a tensor whose rows are all on the last node: tensor.py ROWS."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import torch
from rows import WIDTH, rows_per_second

import rankyard as ry

rows = int(sys.argv[1])
bounds = [0] * ry.world_size() + [rows]
table = ry.DistTensor((rows, WIDTH), torch.float32, init_func=lambda shape, _: torch.ones(shape), partition=bounds)
figures = rows_per_second(table, rows) if ry.rank() == 0 else {}
ry.group().barrier()
(peak,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{os.getppid()}/status").read_text())
peaks = ry.group().all_gather(np.array(int(peak) << 10))
if ry.rank() == 0:
    print(json.dumps(figures | {"runner bytes": int(peaks.max())}))
