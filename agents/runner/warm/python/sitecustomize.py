"""Holds Python at the end of its start-up, just before it would open the script.

Each forked rank returns from here, and Python itself goes on to run the script. So __main__,
tracebacks and exit codes need no imitation, and no frame of ours stays on the stack.
"""

import os
import site
import sys


def hold() -> None:
    path, modules = sys.path[:], set(sys.modules)
    here, standard = os.path.dirname(__file__), os.path.dirname(os.__file__)
    sys.path[:] = [here, *(entry for entry in path if entry.startswith(standard))]  # none of the user's
    from rankyard_warm.server import serve

    # Leave no trace, so that a user's json.py still wins over the one that we imported.
    for name in set(sys.modules) - modules | {__name__}:
        del sys.modules[name]
    sys.path[:] = [entry for entry in path if entry != here]
    others = os.environ.pop("PYTHONPATH").partition(":")[2]
    if others:
        os.environ["PYTHONPATH"] = others

    site.execsitecustomize()  # the one that this file hides
    if site.ENABLE_USER_SITE:
        site.execusercustomize()
    serve()


try:
    hold()
except BaseException as error:
    sys.excepthook(type(error), error, error.__traceback__)
    os._exit(1)  # or else site would carry on, into the script
if __name__ not in sys.modules:
    raise ImportError(name=__name__)  # which site takes to mean that there is none
