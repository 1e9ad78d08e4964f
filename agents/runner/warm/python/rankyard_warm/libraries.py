"""What is known of particular libraries."""

import os
import sys
from collections.abc import Callable
from types import ModuleType

# Slow to import, and unharmed by a fork unless the hazards module finds otherwise.
HEAVY = {
    "accelerate", "cv2", "datasets", "diffusers", "faiss", "lightning", "lightning_fabric", "matplotlib", "numpy",
    "pandas", "peft", "pyarrow", "pytorch_lightning", "scipy", "sentence_transformers", "sklearn", "timm", "torch",
    "torch_geometric", "torchaudio", "torchmetrics", "torchvision", "transformers", "trl",
}  # fmt: skip

# These patch or configure what is imported after them.
COME_FIRST = {"comet_ml", "eventlet", "gevent", "isaacgym", "sklearnex", "unsloth"}

# What PyTorch imports on the way to its first step and save.
LAZY_IN_TORCH = ["torch._dynamo", "torch.profiler._cupti_monitor", "torch.utils.serialization"]

# These set rank_zero_only.rank while they load, and renew() does so again in the same way.
RANK_READERS: dict[str, Callable[[ModuleType], int]] = {
    "lightning.fabric.utilities.rank_zero": lambda module: module._get_rank() or 0,
    "lightning_fabric.utilities.rank_zero": lambda module: module._get_rank() or 0,
    "torchmetrics.utilities.prints": lambda _: int(os.environ.get("LOCAL_RANK", 0)),
}

_UNSEEN_PREFIXES = (
    "ARROW_", "ATEN_", "BLIS_", "CUDA_", "DNNL_", "FSSPEC_", "GLOG_", "GOMP_", "GOTO", "KINETO_", "KMP_", "MKL_",
    "NPY_", "OMP_", "ONEDNN_", "OPENBLAS_", "OPENCV_", "PYTORCH_", "TORCH_", "TQDM_",
)  # fmt: skip


def is_read_unseen(variable: str) -> bool:
    """Whether a library may read the variable as it loads without looking it up in os.environ, as native code does."""
    read_by_cuinit = variable in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")  # which only ranks call
    return variable.startswith(_UNSEEN_PREFIXES) and not read_by_cuinit


def renew() -> None:
    """Gives a rank its own copy of what libraries set up once per process. The random module sees to itself."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    if process := sys.modules.get("multiprocessing.process"):
        process.current_process().authkey = os.urandom(32)
    if threading := sys.modules.get("threading"):
        threading.main_thread()._set_native_id()
    for name, read_rank in RANK_READERS.items():
        if module := sys.modules.get(name):
            module.rank_zero_only.rank = read_rank(module)
