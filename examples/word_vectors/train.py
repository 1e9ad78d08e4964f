"""Learns word vectors from the prose in Python's own library, and prints some words' neighbours.

    rankyard run --nnodes 2 train.py

It is skip-gram with negative sampling. Both tables lie in the runners, split over the nodes.
"""

import argparse
import collections
import re
import sysconfig
from pathlib import Path

import torch
from torch.nn.functional import logsigmoid, normalize

import rankyard as ry

WINDOW, NEGATIVES, BATCH = 3, 5, 4096
PROSE = re.compile(r'"""(.*?)"""|#([^\n]*)', re.DOTALL)


def read_words() -> list[str]:
    """Returns the docstrings and comments of the standard library, which every node has."""
    library = Path(sysconfig.get_path("stdlib"))
    words = []
    for path in sorted([*library.glob("*.py"), *library.glob("*/*.py")]):
        if path.parent.name not in ("encodings", "site-packages", "test"):
            for docstring, comment in PROSE.findall(path.read_text("utf-8", "replace")):
                words += re.findall(r"\b[a-z]{2,}\b", (docstring or comment).lower())
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--dim", type=int, default=48)
    parser.add_argument("--show", nargs="+", default=["read", "integer", "first", "socket", "true", "directory"])
    arguments = parser.parse_args()

    words = read_words()
    counts = {word: count for word, count in collections.Counter(words).most_common() if count >= 10}
    vocabulary = list(counts)
    ids = {word: number for number, word in enumerate(vocabulary)}
    text, frequency = torch.tensor([ids[word] for word in words if word in ids]), torch.tensor([*counts.values()])
    torch.manual_seed(ry.rank())
    text = text[torch.rand(len(text)) < (1e-3 * len(text) / frequency[text]).sqrt()]  # "the" says little

    size = len(vocabulary), arguments.dim
    centres = ry.DistEmbedding(*size, "centres", lambda shape, dtype: torch.randn(shape, dtype=dtype) / 20)
    contexts = ry.DistEmbedding(*size, "contexts")
    optimizer = ry.SparseAdagrad([centres, contexts], lr=0.1)
    checkpoints = ry.Checkpoints({"centres": centres, "contexts": contexts, "optimizer": optimizer}, every=200)
    signs = torch.tensor([1.0] + [-1.0] * NEGATIVES)

    for step in range(checkpoints.resume() + 1, arguments.steps + 1):
        places = torch.randint(WINDOW, len(text) - WINDOW, (BATCH,))
        distances = torch.randint(1, WINDOW + 1, (BATCH,)) * (2 * torch.randint(2, (BATCH,)) - 1)
        strangers = torch.multinomial(frequency**0.75, BATCH * NEGATIVES, replacement=True).view(BATCH, NEGATIVES)
        others = torch.cat([text[places + distances, None], strangers], dim=1)
        scores = (contexts(others) * centres(text[places, None])).sum(2)
        loss = -logsigmoid(signs * scores).sum()
        loss.backward()
        optimizer.step()
        ry.log(step, loss=loss.item() / BATCH)
        checkpoints.step(step)

    if ry.rank() == 0:
        vectors = normalize(centres.weight[:])
        for word in arguments.show:
            nearest = (vectors @ vectors[ids[word]]).topk(7).indices[1:].tolist() if word in ids else []
            print(f"{word}: {', '.join(vocabulary[number] for number in nearest) or 'is too rare'}")


if __name__ == "__main__":
    main()
