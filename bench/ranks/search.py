"""Times exact search by Rankyard, FAISS and PyTorch in turn, on two threads each. One rank trains, and one builds."""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import rankyard as ry

COUNT, DIM, K = 200_000, 128, 10
REPEATS = {1: 40, 32: 15, 1024: 3}
ROUNDS = 3

draw = np.random.default_rng(0)
vectors = draw.standard_normal((COUNT, DIM), np.float32)
index = ry.Index("vectors", DIM, None)


def searchers() -> dict[str, Callable[[Any], Any]]:
    import faiss
    import torch

    faiss.omp_set_num_threads(2)
    torch.set_num_threads(2)
    flat, table = faiss.IndexFlatIP(DIM), torch.from_numpy(vectors).T
    flat.add(vectors)

    def by_torch(queries: Any) -> Any:  # in parts whose scores stay small, which is its fastest way
        return torch.cat([(part @ table).topk(K).indices for part in torch.from_numpy(queries).split(32)]).numpy()

    return {"Rankyard": lambda q: index.search(q, K)[1], "FAISS": lambda q: flat.search(q, K)[1], "PyTorch": by_torch}


def measure() -> None:
    index.refresh(0)
    engines, rates, same = searchers(), {}, []
    for batch, repeats in REPEATS.items():
        queries, found = draw.standard_normal((batch, DIM), np.float32), {}
        seconds: dict[str, list[float]] = {name: [] for name in engines}
        for name, search in [*engines.items()] * ROUNDS:
            time.sleep(0.3)  # the last one's threads spin for a while
            for _ in range(repeats):
                start = time.perf_counter()
                found[name] = search(queries)
                seconds[name].append(time.perf_counter() - start)
        rates[batch] = {name: batch / statistics.median(times) for name, times in seconds.items()}
        same += (np.sort(found["Rankyard"]) == np.sort(found["FAISS"])).all(1).tolist()
    print(json.dumps({"rates": rates, "same": sum(same), "queries": len(same)}))


if ry.role() == "train":
    measure()
else:
    for build in index.builds():
        build.add(np.arange(COUNT), vectors)
        build.publish()
