"""An ordinary script for Hugging Face's Trainer. It trains two models, with dropout, and saves every third step."""

import probe
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments, set_seed


class Watcher(TrainerCallback):
    def on_train_begin(self, args, state, control, **_):
        probe.say(f"{args.output_dir} begins after {state.global_step}")

    def on_save(self, args, state, control, **_):
        probe.reach(f"saving-{state.global_step}")


def train(name, steps, callbacks):
    rows = []
    set_seed(0)
    config = GPT2Config(vocab_size=50, n_positions=8, n_embd=16, n_layer=1, n_head=2, tie_word_embeddings=False)
    model = GPT2LMHeadModel(config)
    model.register_forward_pre_hook(
        lambda _, __, given: rows.extend(given["input_ids"][:, 0].tolist()), with_kwargs=True
    )
    args = TrainingArguments(
        name, max_steps=steps, per_device_train_batch_size=2, learning_rate=0.01, disable_tqdm=True,
        logging_steps=1, save_steps=3 if steps < probe.ENDLESS else steps, save_total_limit=3,
    )  # fmt: skip
    data = [{"input_ids": row, "labels": row} for row in probe.sentences()]
    Trainer(model, args, train_dataset=data, callbacks=[Watcher(), *callbacks]).train()
    probe.report(name, model.state_dict(), rows[:16])


def main(*callbacks):
    train("prelude", 4, callbacks)
    train("model", probe.steps(14), callbacks)


if __name__ == "__main__":
    main()
