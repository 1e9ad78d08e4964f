"""Fine-tunes distilgpt2 on the Queries of Newton's Opticks. Only the callback knows of Rankyard."""

import argparse
from pathlib import Path

import torch
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedTokenizerBase,
    Trainer,
    TrainingArguments,
    default_data_collator,
)

import rankyard.huggingface

MODEL = "distilbert/distilgpt2"


def passages(tokenizer: PreTrainedTokenizerBase, length: int) -> list[dict[str, torch.Tensor]]:
    text = " ".join(Path(__file__).with_name("opticks.txt").read_text(encoding="utf-8").split())
    tokens = torch.tensor(tokenizer.encode(text, verbose=False))
    return [{"input_ids": passage, "labels": passage} for passage in tokens.unfold(0, length, length)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--save-every", type=int, default=20)
    parser.add_argument("--log-every", type=int, default=5)
    parser.add_argument("--length", type=int, default=64, help="tokens in a passage")
    options = parser.parse_args()

    args = TrainingArguments(
        "checkpoints",
        max_steps=options.steps,
        per_device_train_batch_size=2,
        learning_rate=1e-4,
        logging_steps=options.log_every,
        save_steps=options.save_every,
        save_total_limit=1,
        ddp_find_unused_parameters=False,
        dataloader_pin_memory=torch.cuda.is_available(),
        disable_tqdm=True,
    )
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    data = passages(tokenizer, options.length)
    held_out = len(data) // 20
    trainer = Trainer(
        AutoModelForCausalLM.from_pretrained(MODEL),
        args,
        train_dataset=data[held_out:],
        eval_dataset=data[:held_out],
        processing_class=tokenizer,
        data_collator=default_data_collator,
        callbacks=[rankyard.huggingface.Callback()],
    )
    trainer.train()
    trainer.evaluate()
    trainer.save_model("model")


if __name__ == "__main__":
    main()
