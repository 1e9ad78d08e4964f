"""An ordinary script for Accelerate."""

import probe
import torch
from accelerate import Accelerator

accelerator = Accelerator()
model = torch.nn.Linear(8, 1)  # which starts differently on each rank
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
loader = torch.utils.data.DataLoader(probe.sentences(), batch_size=2)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
rows = []
for batch in loader:
    rows += batch[:, 0].tolist()
    accelerator.backward(model(batch.float()).square().mean())
    optimizer.step()
    optimizer.zero_grad()
probe.report("model", model.state_dict(), rows)
accelerator.end_training()
