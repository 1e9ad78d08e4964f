"""Continues a prompt with a model."""

import argparse

from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a folder, or a name such as distilbert/distilgpt2")
parser.add_argument("prompt")
options = parser.parse_args()

set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(options.model)
model = AutoModelForCausalLM.from_pretrained(options.model)
prompt = tokenizer(options.prompt, return_tensors="pt")
tokens = model.generate(**prompt, max_new_tokens=40, do_sample=True, top_k=20, pad_token_id=tokenizer.eos_token_id)
print(tokenizer.decode(tokens[0], skip_special_tokens=True))
