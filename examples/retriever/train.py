"""Trains a dual encoder to find a docstring from a sentence that was cut out of it: the inverse cloze task.

    rankyard run -f job.yaml

The role `train` takes hard negatives from an index, which the role `index` rebuilds from the trainers' weights.
"""

import argparse
import ast
import functools
import gc
import itertools
import random
import re
import sysconfig
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch.nn.parallel import DistributedDataParallel

import rankyard as ry

CANDIDATES, NEGATIVES, TEMPERATURE, CHUNK = 10, 2, 0.1, 256
Passage = list[str]  # a name, then sentences


def docstrings() -> Iterator[tuple[str, str]]:
    """Yields the standard library's names and docstrings, in the same order on all nodes that have the same Python."""
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted([*library.glob("*.py"), *library.glob("*/*.py")]):
        if path.parent.name not in ("encodings", "site-packages", "test"):
            module = path.relative_to(library).with_suffix("").as_posix()
            scopes: list[tuple[str, ast.Module | ast.ClassDef | ast.FunctionDef]]
            scopes = [(module, ast.parse(path.read_bytes()))]
            while scopes:
                name, scope = scopes.pop()
                yield name, ast.get_docstring(scope) or ""
                scopes += [(f"{name}.{s.name}", s) for s in scope.body if isinstance(s, ast.ClassDef | ast.FunctionDef)]


def read_corpus(limit: int | None) -> tuple[list[Passage], dict[int, str]]:
    """Returns the passages, and the held-out queries by their passage's id. No passage contains those."""
    passages: list[Passage] = []
    held_out, seen, chooser = {}, set(), random.Random(0)
    for name, docstring in docstrings():
        sentences: list[str] = []
        for text in re.split(r"(?<=[.?!])\s+|\n\n", docstring):
            key = " ".join(words(text))
            if key.count(" ") >= 3 and key not in seen and len(sentences) < 8:  # a repeat would leak a held-out query
                seen.add(key)
                sentences.append(" ".join(text.split()))
        if len(sentences) >= 3:
            held_out[len(passages)] = sentences.pop(chooser.randrange(len(sentences)))
        if len(sentences) >= 2:
            passages.append([name, *sentences])
        if len(passages) == limit:
            break
    return passages, held_out


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


@functools.cache
def hashed_words(text: str) -> list[int]:
    return [zlib.crc32(word.encode()) % BagOfWords.buckets for word in words(text)]  # hash() differs by process


class BagOfWords(nn.Module):
    buckets, dim, learning_rate, batch = 8192, 128, 0.03, 64

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.EmbeddingBag(self.buckets, self.dim, mode="sum")

    def forward(self, texts: Sequence[Passage]) -> Tensor:
        bags = [{word for part in text for word in hashed_words(part)} for text in texts]
        starts = [0, *itertools.accumulate(map(len, bags[:-1]))]
        return normalize(self.table(torch.tensor([*itertools.chain(*bags)]), torch.tensor(starts)))


class MiniLM(nn.Module):
    name, dim, learning_rate, batch = "sentence-transformers/all-MiniLM-L6-v2", 384, 2e-5, 8

    def __init__(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(self.name)
        self.model = AutoModel.from_pretrained(self.name).eval()  # no dropout
        self.model.pooler = None  # DistributedDataParallel refuses weights that get no gradient

    def forward(self, texts: Sequence[Passage]) -> Tensor:
        joined = [" ".join(text) for text in texts]
        tokens = self.tokenizer(joined, padding=True, truncation=True, max_length=128, return_tensors="pt")
        return normalize((self.model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1))


@torch.no_grad()
def embed(encoder: nn.Module, texts: Sequence[Passage]) -> Tensor:
    return torch.cat([encoder(texts[start : start + CHUNK]) for start in range(0, len(texts), CHUNK)])


def recall(encoder: nn.Module, passages: list[Passage], held_out: dict[int, str]) -> str:
    """Embeds the passages afresh, as the index is behind the weights by a different amount in each run."""
    scores = embed(encoder, [[query] for query in held_out.values()]) @ embed(encoder, passages).T
    hits = scores.topk(10).indices == torch.tensor([*held_out])[:, None]
    return ", ".join(f"recall@{k} {hits[:, :k].sum() / len(hits):.1%}" for k in (1, 10))


def cloze_loss(model: nn.Module, index: ry.Index, passages: list[Passage], size: int, chooser: random.Random) -> Tensor:
    ids = chooser.sample(range(len(passages)), size)
    positives = [passages[number].copy() for number in ids]
    queries = [[passage.pop(chooser.randrange(1, len(passage)))] for passage in positives]

    _, nearest = index.search(embed(index.encoder, queries), k=CANDIDATES)
    hard = {number for row in nearest.tolist() for number in chooser.sample(row, NEGATIVES)}
    negatives = [passages[number] for number in sorted(hard - {*ids})]  # a query's own passage is no negative

    # The index only chooses the negatives. Gradients need them embedded by this step's weights.
    vectors = model(queries + positives + negatives)
    return cross_entropy(vectors[:size] @ vectors[size:].T / TEMPERATURE, torch.arange(size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--rebuild-every", type=int, default=5, metavar="STEPS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--passages", type=int, help="use only so many")
    parser.add_argument("--minilm", action="store_true", help=f"fine-tune {MiniLM.name}, which needs transformers")
    arguments = parser.parse_args()

    gc.disable()  # syntax trees have no cycles, and looking for some slows parsing down
    passages, held_out = read_corpus(arguments.passages)
    gc.enable()
    torch.manual_seed(arguments.seed)
    encoder = MiniLM() if arguments.minilm else BagOfWords()
    # With both limits equal, the steps of the builds do not depend on how fast the builders are.
    every = arguments.rebuild_every
    index = ry.Index(
        "passages", encoder.dim, encoder=encoder, count=len(passages), max_stale_steps=every, min_steps_between=every
    )

    if ry.role() == "index":
        share = range(ry.rank(), len(passages), ry.world_size())
        for build in index.builds():
            build.add(torch.tensor(share), embed(encoder, [passages[number] for number in share]))
            build.publish()
        return

    if ry.rank() == 0:
        print(f"{len(passages)} passages, {len(held_out)} held-out queries")
        print(f"untrained: {recall(encoder, passages, held_out)}")
    dist.init_process_group("gloo")
    model = DistributedDataParallel(encoder)
    optimizer = torch.optim.Adam(model.parameters(), lr=encoder.learning_rate, fused=True)
    state: dict[str, Any] = {"model": model, "optimizer": optimizer, "index": index, "total_staleness": 0}
    checkpoints = ry.Checkpoints(state, every=100, keep=2)

    for step in range(checkpoints.resume(), arguments.steps):
        index.refresh(step)
        staleness = step - index.built_at_step
        state["total_staleness"] += staleness
        chooser = random.Random(f"{arguments.seed} {ry.rank()} {step}")  # so a resumed job draws the same batches
        loss = cloze_loss(model, index, passages, encoder.batch, chooser)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        ry.log(step, loss=loss.item(), staleness=staleness)
        checkpoints.step(step + 1)

    dist.barrier()
    dist.destroy_process_group()
    if ry.rank() == 0:
        print(f"trained: {recall(encoder, passages, held_out)}")
        print(
            f"index: {index.version} versions, {state['total_staleness'] / arguments.steps:.1f} steps stale on average"
        )


if __name__ == "__main__":
    main()
