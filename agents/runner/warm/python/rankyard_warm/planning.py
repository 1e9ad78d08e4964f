"""Walks the user's code in the order that it would run, to find what can be loaded ahead of it."""

import ast
import os
import sys
from typing import NamedTuple

from .effects import UNKNOWN_WRITES, Write, effect, last_name, variables_set_by
from .libraries import COME_FIRST, HEAVY, LAZY_IN_TORCH
from .sources import Sources, is_installed, is_standard

_MAX_SOURCE_BYTES = 4 << 20  # a few seconds of parsing


class Import(NamedTuple):
    module: str
    attribute: str = ""  # as in `from module import attribute`
    unsettled: frozenset[str] = frozenset()  # variables whose values at this point are not known
    obstacle: str = ""  # why it must be left to the ranks
    implied: bool = False  # by the loading of PyTorch, and of no use without it

    @property
    def name(self) -> str:
        return f"{self.module}.{self.attribute}".rstrip(".")

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]


Step = Import | Write


class _Place(NamedTuple):
    path: str
    package: str
    is_main: bool
    certain: bool  # to run, and at this point
    aliases: dict[str, str]  # from `from module import name as alias`


def plan(sources: Sources) -> list[Step]:
    walk = _Walk(sources)
    walk.main()
    unsettled = frozenset(walk.unsettled)
    steps = walk.steps + [
        step._replace(unsettled=unsettled | walk.set_meanwhile, obstacle=walk.obstacle) for step in walk.deferred
    ]
    if any(isinstance(step, Import) for step in steps):
        steps += [Import(name, "", unsettled, walk.unknown_write, implied=True) for name in LAZY_IN_TORCH + walk.sdk]
    return steps


class _Walk:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.steps: list[Step] = []
        self.deferred: list[Import] = []  # those in functions and branches, which may run at any later point
        self.set_meanwhile: set[str] = set()  # since the first of those
        self.unsettled: set[str] = set()
        self.obstacle = ""
        self.unknown_write = ""  # the first obstacle that may set any variable
        self.sdk: list[str] = []  # its name, if the code imports it
        self.path_extended = False
        self.seen = {"__main__", "rankyard", *sys.builtin_module_names}
        self.definitions: dict[str, list[tuple[ast.AST, _Place]]] = {}  # not yet walked, by name

    def main(self) -> None:
        target = self.sources.target
        if not self.sources.is_module:
            self.file(target, "", is_main=True, certain=True)
            return
        spec = self.sources.find(target)
        if spec and spec.submodule_search_locations is not None:
            target += ".__main__"
        if target.partition(".")[0] not in HEAVY:
            self.module(target, certain=True, is_main=True)

    def module(self, name: str, certain: bool, is_main: bool = False) -> None:
        """Follows the import of one of the user's modules."""
        parent = name.rpartition(".")[0]
        if parent:
            self.module(parent, certain)
        spec = None if name in self.seen else self.sources.find(name)
        self.seen.add(name)
        if spec and spec.origin and spec.origin.endswith(".py") and not is_standard(spec):
            self.file(spec.origin, parent if spec.submodule_search_locations is None else name, is_main, certain)

    def file(self, path: str, package: str, is_main: bool, certain: bool) -> None:
        if self.sources.bytes_read > _MAX_SOURCE_BYTES:
            self.obstacle = self.obstacle or "too much code comes before it to check"
        elif tree := self.sources.parse(path):
            self.visit(tree, _Place(path, package, is_main, certain, {}), tree, tree)

    def visit(self, node: ast.AST, place: _Place, parent: ast.AST, grandparent: ast.AST) -> None:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Import(names=names):
                for alias in names:
                    self.imports(alias.name, [], node, place)
            case ast.ImportFrom(module=module, names=names, level=level):
                base = [place.package.rsplit(".", level - 1)[0]] if level else []
                place.aliases.update({alias.asname: alias.name for alias in names if alias.asname})
                self.imports(".".join(filter(None, [*base, module])), [alias.name for alias in names], node, place)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.define(node.name, node.body, place)
                if isinstance(parent, ast.ClassDef) and node.name.startswith("__"):
                    self.define(parent.name, node.body, place)
                children = [*node.decorator_list, node.args]
            case ast.If(test=test) if (taken := _known_branch(test, place.is_main)) is not None:
                children = [*(node.body if taken else node.orelse)]
            case ast.Name() | ast.Attribute():
                self.mention(node, place, parent, grandparent)
        for child in children:
            self.visit(child, place if _always_runs(child, node) else place._replace(certain=False), node, parent)

    def imports(self, module: str, attributes: list[str], node: ast.stmt, place: _Place) -> None:
        root = module.partition(".")[0]
        if root == "rankyard":
            self.sdk = [root]
        if not root or root == "rankyard" or root in sys.builtin_module_names:
            return
        spec = self.sources.find(root)
        is_target = self.sources.is_module and root == self.sources.target.partition(".")[0]
        if spec is None:
            if self.path_extended:
                self.block(f"imports {root} from a folder that was added to sys.path", node, place)
        elif is_target or not (is_installed(spec) or is_standard(spec)):
            for name in [module, *(f"{module}.{attribute}" for attribute in attributes)]:
                self.module(name, place.certain)
        elif root in COME_FIRST:
            self.block(f"imports {root}", node, place)
        elif root in HEAVY:
            for attribute in ["", *attributes]:
                step = Import(module, attribute, frozenset(self.unsettled), self.obstacle)
                (self.steps if place.certain else self.deferred).append(step)
        elif root not in self.seen and is_installed(spec) and (spec.origin or "").endswith(".py"):
            self.seen.add(root)
            self.unsettled.update(variables_set_by(self.sources.parse(spec.origin or "")))

    def define(self, name: str, body: list[ast.stmt], place: _Place) -> None:
        self.definitions.setdefault(name, []).append((ast.Module(body, []), place._replace(certain=False)))

    def mention(self, node: ast.expr, place: _Place, parent: ast.AST, grandparent: ast.AST) -> None:
        name = last_name(node)
        name = place.aliases.get(name, name)
        # To name a function counts as calling every one of that name.
        for body, home in self.definitions.pop(name, []):
            self.visit(body, home, body, body)
        writes, opaque, extends_path = effect(name, node, parent, grandparent)
        self.path_extended |= extends_path
        if opaque:
            self.block(opaque, node, place)
            if opaque in UNKNOWN_WRITES:
                self.unknown_write = self.unknown_write or _describe(opaque, node, place)
        for write in writes:
            if write.value is None or not place.certain:
                self.unsettled.add(write.name)
                continue
            self.steps.append(write)
            if self.deferred:
                self.set_meanwhile.add(write.name)

    def block(self, deed: str, node: ast.stmt | ast.expr, place: _Place) -> None:
        self.obstacle = self.obstacle or _describe(deed, node, place)


def _describe(deed: str, node: ast.stmt | ast.expr, place: _Place) -> str:
    return f"{os.path.basename(place.path)}:{node.lineno} {deed} first"


def _known_branch(test: ast.expr, is_main: bool) -> bool | None:
    match test:
        case ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()], comparators=[ast.Constant(value="__main__")]):
            return is_main
    return False if last_name(test) == "TYPE_CHECKING" else None


def _always_runs(child: ast.AST, node: ast.AST) -> bool:
    match node:
        case ast.If(test=test):
            return _known_branch(test, is_main=True) is not None
        case ast.Try(body=body):
            return child in body and isinstance(child, ast.Import | ast.ImportFrom)
    return isinstance(
        node, ast.Module | ast.With | ast.Expr | ast.Assign | ast.Call | ast.Attribute | ast.Subscript | ast.ClassDef
    )
