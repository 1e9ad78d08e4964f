from pathlib import Path

import pytest


@pytest.fixture
def folder(request):
    """Is the same on all ranks, which share their working folder."""
    return str(Path("saved", request.node.name).absolute())
