"""Recognises code that changes how later imports go."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

_READING_METHODS = {"copy", "count", "get", "index", "items", "keys", "values"}
_READING_FUNCTIONS = {"dict", "len", "list", "print", "sorted"}
_OPAQUE_FUNCTIONS = {
    "CDLL", "__import__", "exec", "exec_module", "import_module", "load_dotenv", "read_env", "run_path",
    "sched_setaffinity", "setdlopenflags",
}  # fmt: skip


class Write(NamedTuple):
    """A change to one variable."""

    name: str
    value: str | None = None  # None unless it is a literal
    overwrite: bool = True


class Effect(NamedTuple):
    writes: tuple[Write, ...] = ()
    opaque: str = ""  # what it does, if that cannot be followed
    extends_path: bool = False


_UNKNOWN_WRITE = Effect(opaque="changes the environment")
UNKNOWN_WRITES = {_UNKNOWN_WRITE.opaque, "calls load_dotenv()", "calls read_env()"}


def last_name(node: ast.AST) -> str:
    """The c of both `c` and `a.b.c`."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def effect(name: str, node: ast.AST, parent: ast.AST, grandparent: ast.AST) -> Effect:
    """What a mention of the name does where it stands."""
    if name in ("environ", "environb"):
        return _on_environment(parent, grandparent)
    if name == "path" and last_name(getattr(node, "value", node)) in ("sys", "path"):
        return _on_path(node, parent)
    if name == "modules" and isinstance(getattr(parent, "ctx", None), ast.Store):
        return Effect(opaque="replaces a module")
    if isinstance(parent, ast.Call) and parent.func is node:
        if name in ("putenv", "unsetenv") and parent.args:
            return _writing([(parent.args[0], None)])
        if name in _OPAQUE_FUNCTIONS:
            return Effect(opaque=f"calls {name}()")
    return Effect(extends_path=name == "addsitedir")


def variables_set_by(node: ast.AST | None, parent: ast.AST | None = None) -> Iterator[str]:
    """The variables that a module may set outside its functions."""
    if node is None or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return
    for child in ast.iter_child_nodes(node):
        yield from (write.name for write in effect(last_name(child), child, node, parent or node).writes)
        yield from variables_set_by(child, node)


def _on_environment(parent: ast.AST, grandparent: ast.AST) -> Effect:
    match parent, grandparent:
        case ast.Subscript(slice=key, ctx=ast.Store()), ast.Assign(value=value):
            return _writing([(key, value)])
        case ast.Subscript(slice=key, ctx=ast.Store() | ast.Del()), _:
            return _writing([(key, None)])
        case ast.Attribute(attr="setdefault"), ast.Call(args=[key, value]):
            return _writing([(key, value)], overwrite=False)
        case ast.Attribute(attr="pop"), ast.Call(args=[key, *_]):
            return _writing([(key, None)])
        case ast.Attribute(attr="update"), ast.Call(args=[ast.Dict(keys=keys, values=values)], keywords=[]):
            return _writing(list(zip(keys, values, strict=True)))
        case ast.Attribute(attr="update"), ast.Call(args=[], keywords=keywords):
            return _writing([(ast.Constant(keyword.arg), keyword.value) for keyword in keywords])
    return Effect() if _reads(parent) else _UNKNOWN_WRITE


def _on_path(node: ast.AST, parent: ast.AST) -> Effect:
    if isinstance(parent, ast.AugAssign) or last_name(parent) in ("append", "extend"):
        return Effect(extends_path=True)  # at the end, where it hides nothing
    is_module = isinstance(node, ast.Name)  # as after `from os import path`
    if _reads(parent) or (is_module and last_name(parent) != "insert"):
        return Effect()
    return Effect(opaque="changes sys.path")


def _reads(parent: ast.AST) -> bool:
    match parent:
        case ast.Attribute(attr=method):
            return method in _READING_METHODS
        case ast.Call(func=function):
            return last_name(function) in _READING_FUNCTIONS
        case ast.Subscript(ctx=context):
            return isinstance(context, ast.Load)
    return isinstance(parent, ast.Compare | ast.Dict | ast.BinOp | ast.keyword | ast.For | ast.comprehension)


def _writing(pairs: list[tuple[ast.expr | None, ast.expr | None]], overwrite: bool = True) -> Effect:
    writes = tuple(Write(_literal(key) or "", _literal(value), overwrite) for key, value in pairs)
    return Effect(writes) if all(write.name for write in writes) else _UNKNOWN_WRITE


def _literal(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
