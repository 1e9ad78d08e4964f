"""A local cluster that lasts for one benchmark."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def scratch_cluster(agents: int, slots: int, *flags: str) -> Iterator[Path]:
    """Points the rankyard command at a new cluster, and gives a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RANKYARD_HOME"] = str(Path(scratch, "home"))
        shape = ["--agents", str(agents), "--slots", str(slots), "--port", "0"]
        try:
            subprocess.run(["rankyard", "up", *shape, *flags], check=True, stdout=sys.stderr)
            yield Path(scratch)
        finally:
            subprocess.run(["rankyard", "down"], check=True)
