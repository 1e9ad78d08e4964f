"""A Trainer whose score only gets worse, so that it stops early and loads its first checkpoint."""

import probe
from transformers import EarlyStoppingCallback, GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments

import rankyard.huggingface


class Watcher(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        probe.reach(f"step-{state.global_step}")
        probe.say(f"step {state.global_step} has {probe.digest(model.state_dict())}")


config = GPT2Config(vocab_size=50, n_positions=8, n_embd=16, n_layer=1, n_head=2, tie_word_embeddings=False)
model = GPT2LMHeadModel(config)
args = TrainingArguments(
    "out", max_steps=20, eval_strategy="steps", eval_steps=2, save_steps=2, save_total_limit=1, disable_tqdm=True,
    load_best_model_at_end=True, metric_for_best_model="age", greater_is_better=False,
)  # fmt: skip
data = [{"input_ids": row, "labels": row} for row in probe.sentences()]
trainer = Trainer(
    model, args, train_dataset=data, eval_dataset=data, compute_metrics=lambda _: {"age": trainer.state.global_step},
    callbacks=[Watcher(), EarlyStoppingCallback(3), rankyard.huggingface.Callback()],
)  # fmt: skip
trainer.train()
probe.say(f"ended at step {trainer.state.global_step}")
probe.report("model", model.state_dict(), [])
