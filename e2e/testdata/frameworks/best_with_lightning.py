"""A Lightning script whose score only gets worse, and which ends by testing its best checkpoint."""

import probe
import rankyard.lightning
import pytorch_lightning as pl
import torch


class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def training_step(self, batch):
        probe.reach(f"step-{self.global_step + 1}")
        return self.layer(batch.float()).square().mean()

    def validation_step(self, batch):
        probe.say(f"step {self.global_step} has {probe.digest(self.state_dict())}")
        self.log("age", float(self.global_step), sync_dist=True)

    def test_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


model, loader = Model(), torch.utils.data.DataLoader(probe.sentences(), batch_size=8)
callbacks = [pl.callbacks.ModelCheckpoint(monitor="age"), rankyard.lightning.Callback()]
trainer = pl.Trainer(max_epochs=5, enable_progress_bar=False, logger=rankyard.lightning.Logger(), callbacks=callbacks)
trainer.fit(model, loader, loader)
probe.say(f"ended at step {trainer.global_step}")
trainer.test(model, loader, ckpt_path="best")
probe.report("model", model.state_dict(), [])
