"""Carries out a plan, and notices when what it loaded is out of date."""

import os
import sys
from collections.abc import Callable
from typing import TypedDict

from . import environment, hazards
from .effects import Write
from .libraries import is_read_unseen
from .planning import Import, Step
from .sources import Sources, stamp


class Refusal(TypedDict):
    """An import that spoiled an interpreter, and that the next one leaves to the ranks."""

    name: str
    reason: str
    wrote: list[str] | None  # variables


class Spoiled(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Loader:
    def __init__(self, sources: Sources, varying: list[str], refusals: list[Refusal]) -> None:
        self.loaded = False  # anything at all
        self.omission = ""  # the first, with its reason
        self._sources = sources
        self._varying = set(varying)
        self._refusals = {refusal["name"]: refusal for refusal in refusals}
        self._refused: dict[str, str] = {}  # reasons, by library
        self._left_to_set: set[str] = set()  # by refused libraries, in the ranks
        self._startup = set(sys.modules)
        self._descriptors = hazards.descriptors()
        self._undo: dict[str, str | None] = {}
        self._stamps: dict[str, object] = {}
        self._packages: set[str] = set()

    def load(self, steps: list[Step], announce: Callable[[str], None]) -> None:
        for step in steps:
            if isinstance(step, Write):
                self._write(step)
            elif _is_loaded(step) or (step.implied and "torch" not in sys.modules):
                continue
            elif reason := self._reason_to_omit(step):
                self.omission = self.omission or f"{step.name} is not preloaded: {reason}"
            else:
                announce(step.name)
                self._import(step)
        environment.apply(self._undo)  # the script makes its own writes again
        if self.loaded:
            files = {_attributes(name).get("__file__") for name in list(sys.modules)} | {sys.executable}
            self._stamps = {path: stamp(path) for path in files if isinstance(path, str)}
            self._packages = _installed_packages()

    def is_stale(self) -> bool:
        return (
            any(stamp(path) != old for path, old in self._stamps.items())
            or _installed_packages() != self._packages
            or bool(self._shadow())
        )

    def _write(self, write: Write) -> None:
        if write.overwrite or write.name not in os.environ:
            self._undo.setdefault(write.name, os.environ.get(write.name))
            environment.apply({write.name: write.value})

    def _reason_to_omit(self, step: Import) -> str:
        if refusal := self._refusals.get(step.name):
            self._refused[step.library] = refusal["reason"]
            self._left_to_set.update(refusal["wrote"] or ())
            return refusal["reason"]
        # Each refusal costs a new start, so after two the rest is not tried.
        if self._refused and not step.implied and (step.library in self._refused or len(self._refusals) > 1):
            return next(iter(self._refused.values()))
        unseen = set(filter(is_read_unseen, self._unknown(step))) if step.library not in sys.modules else set()
        return step.obstacle or (f"it may read {self._describe(unseen)}" if unseen else "")

    def _import(self, step: Import) -> None:
        before = dict(os.environ)
        with environment.reads() as read:
            failure = _attempt(step)
        wrote = list(environment.changes(before, os.environ))
        if unknown := read & self._unknown(step):
            reason = f"it reads {self._describe(unknown)}"
        elif shadow := self._shadow():
            reason = f"{shadow} hides a module that it imports"
        else:
            deed = failure or hazards.find(self._descriptors)
            reason = deed and f"it {deed}"
        if reason:
            raise Spoiled(Refusal(name=step.name, reason=reason, wrote=wrote))
        self.loaded = True
        for name in wrote:
            if step.implied:  # the script would not have got to it yet
                self._undo.setdefault(name, before.get(name))
            else:
                self._undo.pop(name, None)

    def _unknown(self, step: Import) -> set[str]:
        return self._varying | self._left_to_set | step.unsettled

    def _describe(self, variables: set[str]) -> str:
        name = min(variables)
        return f"{name}, which " + ("differs between ranks or attempts" if name in self._varying else "the script sets")

    def _shadow(self) -> str | None:
        return self._sources.shadow({name for name in set(sys.modules) - self._startup if "." not in name})


def _attempt(step: Import) -> str:
    """Imports, and completes "it …" if that fails."""
    try:
        __import__(step.module, fromlist=[step.attribute] if step.attribute else [])  # which resolves lazy names
    except BaseException as error:
        # Scripts try modules that only some versions have, and looking for one does no harm.
        if not (isinstance(error, ModuleNotFoundError) and f"{step.module}.".startswith(f"{error.name}.")):
            return f"raises {type(error).__name__}"
    return ""


def _attributes(module: str) -> dict[str, object]:
    """Without waking a lazy module."""
    try:
        attributes: dict[str, object] = object.__getattribute__(sys.modules[module], "__dict__")
    except (KeyError, AttributeError):
        return {}
    return attributes


def _is_loaded(step: Import) -> bool:
    return step.module in sys.modules and (not step.attribute or step.attribute in _attributes(step.module))


def _installed_packages() -> set[str]:
    """Libraries look for optional ones while they load."""
    folders = (entry for entry in sys.path if entry.endswith("-packages") and os.path.isdir(entry))
    return {name for folder in folders for name in os.listdir(folder)} - {"__pycache__"}
