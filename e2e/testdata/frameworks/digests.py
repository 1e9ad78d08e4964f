"""Prints the digest of each file's weights: a safetensors file's, or a Lightning checkpoint's."""

import sys

import probe
import safetensors.torch
import torch

for name in sys.argv[1:]:
    if name.endswith(".ckpt"):
        print(probe.digest(torch.load(name, weights_only=False)["state_dict"]))
    else:
        print(probe.digest(safetensors.torch.load_file(name)))
