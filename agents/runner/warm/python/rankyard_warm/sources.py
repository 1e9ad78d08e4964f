"""Finds and reads the user's code, without running any."""

import ast
import contextlib
import io
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_STANDARD = os.path.dirname(os.__file__) + "/"


def stamp(path: str) -> object:
    """Something that changes when the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def is_standard(spec: ModuleSpec) -> bool:
    return (spec.origin or "").startswith(_STANDARD) and not is_installed(spec)


def is_installed(spec: ModuleSpec) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint((spec.origin or "").split("/"))


class Sources:
    """The code that a script or, if `is_module`, a `-m` module reaches. It remembers what it has looked at."""

    def __init__(self, target: str, is_module: bool) -> None:
        self.target, self.is_module = target, is_module
        self.bytes_read = 0
        self._stamps: dict[str, object] = {}
        self._found: dict[str, ModuleSpec | None] = {}

    def front(self) -> list[str]:
        """What Python will put at the front of sys.path."""
        if getattr(sys.flags, "safe_path", False):
            return []
        return [os.getcwd() if self.is_module else os.path.dirname(os.path.realpath(self.target))]

    def find(self, name: str) -> ModuleSpec | None:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def parse(self, path: str) -> ast.Module | None:
        """None for anything but sound source; if that is an error, the rank will say so."""
        self._stamps[path] = stamp(path)
        if not os.path.isfile(path):  # reading a pipe would use it up
            return None
        try:
            with open(path, "rb") as file:
                source = file.read()
            self.bytes_read += len(source)
            with contextlib.redirect_stderr(io.StringIO()):  # the ranks will warn of its syntax themselves
                return ast.parse(source, path)
        except (OSError, SyntaxError, ValueError):
            return None

    def shadow(self, names: set[str]) -> str | None:
        """A file beside the script that would be imported in the place of one of these top-level modules."""
        specs = (PathFinder.find_spec(name, self.front()) for name in sorted(names))
        return next((spec.origin for spec in specs if spec and spec.origin), None)

    def changed(self) -> bool:
        sys.path_importer_cache.clear()
        return any(stamp(path) != old for path, old in self._stamps.items()) or any(
            _origin(self._search(name)) != _origin(old) for name, old in self._found.items()
        )

    def _search(self, name: str) -> ModuleSpec | None:
        package, _, last = name.rpartition(".")
        if package:
            parent = self.find(package)
            # By its last name alone, since a namespace package would look for its parent in sys.modules.
            folders = parent.submodule_search_locations if parent else None
            return PathFinder.find_spec(last, _plain(folders)) if folders is not None else None
        editable = (finder for finder in sys.meta_path if finder.__module__.startswith("__editable__"))
        specs = (finder.find_spec(name, None) for finder in editable)
        return PathFinder.find_spec(name, self.front() + sys.path) or next(filter(None, specs), None)


def _origin(spec: ModuleSpec | None) -> str | None:
    return spec.origin if spec else None


def _plain(folders: list[str]) -> list[str]:
    """A namespace package's folders as found; iterating over them would search the present sys.path anew."""
    return list(getattr(folders, "_path", folders))
