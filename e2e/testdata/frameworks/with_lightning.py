"""An ordinary script for Lightning, which saves at the end of each epoch."""

import types

import probe
import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self, settings):
        super().__init__()
        self.save_hyperparameters()
        layers = torch.nn.Conv2d(2, 3, 2), torch.nn.Dropout()
        self.layers = torch.nn.Sequential(*layers).to(memory_format=torch.channels_last)
        self.rows = []

    def on_train_start(self):
        probe.say(f"model begins after {self.global_step}")

    def training_step(self, batch):
        probe.reach(f"step-{self.global_step + 1}")
        self.rows += batch[:, 0].tolist() if self.current_epoch == 0 else []
        loss = (self.layers(batch.float().view(-1, 2, 2, 2)) - 1).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=self.hparams.settings.rate)


def main(**options):
    lightning.seed_everything(0)
    model = Model(types.SimpleNamespace(rate=0.01))  # which a load with weights_only refuses
    loader = torch.utils.data.DataLoader(probe.sentences(), batch_size=4, generator=torch.Generator())
    steps = probe.steps(-1)
    trainer = lightning.Trainer(
        max_epochs=4 if steps < 0 else -1, max_steps=steps, enable_checkpointing=steps < probe.ENDLESS,
        log_every_n_steps=1, enable_progress_bar=False, **options,
    )  # fmt: skip
    trainer.fit(model, loader)
    probe.report("model", model.state_dict(), model.rows)


if __name__ == "__main__":
    main()
