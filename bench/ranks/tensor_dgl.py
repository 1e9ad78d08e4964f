"""DGL's DistTensor, with one server that shares its memory with the client: tensor_dgl.py ROWS.

DGL looks for its address by a route to the outside, so this wants a network namespace with only loopback.
"""

import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

os.environ.update(DGLBACKEND="pytorch", DGL_DIST_MODE="distributed", DGL_NUM_SERVER="1")

import dgl
import torch
from rows import WIDTH, rows_per_second


def serve(addresses: str, partitions: str) -> None:
    dgl.distributed.DistGraphServer(0, addresses, 1, 1, partitions).start()


def measure(addresses: str, partitions: str) -> None:
    dgl.distributed.initialize(addresses)
    rows = dgl.distributed.DistGraph("graph", part_config=partitions).num_nodes()
    table = dgl.distributed.DistTensor((rows, WIDTH), torch.float32, "table")
    table[torch.arange(rows)] = torch.ones(rows, WIDTH)
    Path(partitions).with_name("figures").write_text(json.dumps(rows_per_second(table, rows)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        graph = dgl.rand_graph(int(sys.argv[1]), 1000)
        dgl.distributed.partition_graph(graph, "graph", 1, folder, part_method="random")
        Path(folder, "addresses").write_text("127.0.0.1 30050\n")
        files = f"{folder}/addresses", f"{folder}/graph.json"
        server, client = (multiprocessing.get_context("spawn").Process(target=f, args=files) for f in (serve, measure))
        server.start()
        client.start()
        for process, patience in (client, 300), (server, 10):
            process.join(patience)
            process.kill()
        print(Path(folder, "figures").read_text())
