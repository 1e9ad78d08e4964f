"""Prints the answers of a TCPStore to every request: PyTorch's own, then the launcher's."""

import os
import threading
from datetime import timedelta

import torch.distributed as dist


def when_later(action):
    thread = threading.Timer(0.1, action)
    thread.start()
    return thread


def transcript(host, port):
    store, other = (dist.TCPStore(host, port, is_master=False, timeout=timedelta(seconds=60)) for _ in range(2))
    keys_before = store.num_keys()
    store.set("a", b"\x00\xff")
    store.set("large", b"x" * 3_000_000)
    store.set("empty", "")
    yield store.get("a"), len(store.get("large")), store.get("empty")
    yield store.add("n", 5), store.add("n", -7), store.get("n")
    yield store.compare_set("absent", "guess", "new"), store.compare_set("c", "", "first")
    yield store.compare_set("c", "wrong", "second"), store.compare_set("c", "first", "second")
    yield store.check(["a", "c"]), store.check(["a", "absent"])
    store.append("c", "+")
    store.append("d", "new")
    store.multi_set(["e", "f"], ["1", "2"])
    yield store.multi_get(["c", "d", "e", "f"])
    yield store.delete_key("e"), store.delete_key("e"), store.num_keys() - keys_before

    setter = when_later(lambda: other.multi_set(["late", "later"], ["1", "2"]))
    store.wait(["a", "late", "later"])
    setter.join()
    try:
        store.wait(["never"], timedelta(milliseconds=50))
    except RuntimeError:
        other.set("never", "after all")
        yield "timed out", store.get("never")

    if hasattr(store, "queue_push"):
        store.queue_push("q", "1")
        store.queue_push("q", "2")
        yield store.queue_len("q"), store.check(["q"]), store.queue_pop("q"), store.queue_pop("q"), store.check(["q"])
        pusher = when_later(lambda: other.queue_push("q", "3"))
        yield store.queue_pop("q"), store.queue_len("q")
        pusher.join()
        try:
            store.queue_pop("q", block=False)
        except dist.QueueEmptyError:
            yield "empty"
    if hasattr(store, "list_keys"):
        yield sorted(key for key in store.list_keys() if "init" not in key)
    if hasattr(store, "barrier"):
        peer = when_later(lambda: other.barrier("b", 2))
        store.barrier("b", 2)
        peer.join()
        try:
            store.barrier("lonely", 2, timedelta(milliseconds=50))
        except RuntimeError:
            yield store.get("b"), store.get("lonely")


reference = dist.TCPStore("127.0.0.1", 0, is_master=True)
print(list(transcript("127.0.0.1", reference.port)))
print(list(transcript(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))))
dist.init_process_group("gloo")
dist.barrier()
dist.destroy_process_group()
