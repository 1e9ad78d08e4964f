"""Describes this interpreter in the last line of its output. It runs on any Python 3, and takes no GPU's memory."""

import importlib.util
import json
import platform
import warnings

facts = {"python": platform.python_version()}  # type: dict[str, object]
if importlib.util.find_spec("torch"):
    import torch

    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        usable = torch.cuda.is_available()
    facts.update(torch=torch.__version__, cuda=torch.version.cuda, usable=usable)
    facts.update(complaint=" ".join(str(complaint.message) for complaint in complaints))
print()
print(json.dumps(facts))
