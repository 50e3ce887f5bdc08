"""Small deliberate faults in the trusted code, and how to plant them in a running process."""

import ast
import copy
import gc
import hashlib
import inspect
from collections import defaultdict
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType
from typing import NamedTuple

OPPOSITES = [
    (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn), (ast.Add, ast.Sub), ("all", "any"), ("min", "max"),
]  # fmt: skip
SWAPS = {
    **dict(OPPOSITES),
    **{b: a for a, b in OPPOSITES},
    ast.Lt: ast.GtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Gt,
    ast.Mult: ast.Add,
}
# These print a value or run it in another library, which no proof does.
UNTRUSTED_FUNCTIONS = ("__repr__", "__str__", "_latex", "describe", "torch", "onnx", "_torch", "_onnx", "_on_tensors")


class Change(NamedTuple):
    """``new`` might stand for ``old`` by mistake. That changes nothing wherever ``watched`` is ``harmless``."""

    old: ast.expr
    new: ast.expr
    watched: ast.expr
    harmless: bool | None = None


class Mutant(NamedTuple):
    """A change to one ``function``, whose source is ``tree``. Its ``key`` lasts as long as that source does."""

    function: str
    module: object
    tree: ast.FunctionDef
    change: Change
    key: str

    def __str__(self):
        old, new, *_ = self.change
        return f"{self.function}:{old.lineno}: {ast.unparse(old)} => {ast.unparse(new)}"

    def plant(self):
        install(self.module, copy.deepcopy(self.tree, {id(self.change.old): self.change.new}))


def install(module, tree):
    """Give a function, and the closures that it has made, the code of ``tree``. That reaches all who hold them."""
    (owner,) = ast.parse("class Owner: pass").body  # within a class, ``super()`` finds its cell
    owner.body = [tree]
    pending = [compile(ast.fix_missing_locations(ast.Module([owner], [])), module.__file__, "exec")]
    for code in pending:
        pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        for function in live_functions()[code.co_filename, code.co_firstlineno, code.co_name]:
            with suppress(ValueError):  # a closure that has other variables stays as it is
                function.__code__ = code


@cache
def live_functions():
    """By where they are defined. Lambdas are left out, since a line may hold several."""
    found = defaultdict(list)
    for function in gc.get_objects():
        if type(function) is FunctionType and (code := function.__code__).co_name != "<lambda>":
            found[code.co_filename, code.co_firstlineno, code.co_name].append(function)
    return found


def changes(node):
    """Those to ``node`` or to a child of it."""

    def replaced(**fields):
        return Change(node, type(node)(**{**dict(ast.iter_fields(node)), **fields}), node)

    match node:
        case ast.Call(func=ast.Attribute(attr="require"), args=[condition, *_]):
            yield Change(condition, ast.Constant(True), condition, True)
        case ast.Call(func=ast.Name(id=name)) if name in SWAPS:
            yield replaced(func=ast.Name(SWAPS[name], ast.Load()))
        case ast.Call(func=ast.Attribute(value=array, attr="all")):
            yield replaced(func=ast.Attribute(array, "any", ast.Load()))
        case ast.BoolOp(op=op, values=values):
            for dropped in values:
                kept = [value for value in values if value is not dropped]
                yield Change(node, ast.BoolOp(op, kept) if kept[1:] else kept[0], dropped, isinstance(op, ast.And))
        case ast.If(test=test) | ast.IfExp(test=test) | ast.comprehension(ifs=[test]):
            yield from (Change(test, ast.Constant(value), test, value) for value in (True, False))
        case ast.Compare(ops=[op, *others]):
            yield replaced(ops=[SWAPS[type(op)](), *others])
        case ast.BinOp(op=op) if type(op) in SWAPS:
            yield replaced(op=SWAPS[type(op)]())
        case ast.UnaryOp(op=ast.USub() | ast.Not(), operand=operand) if not isinstance(operand, ast.Constant):
            yield Change(node, operand, node)
        case ast.AugAssign(op=ast.BitOr(), value=value):
            yield Change(value, ast.Constant(False), value, False)
    if isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant) and type(node.op) in (ast.Add, ast.Sub):
        yield Change(node, node.left, node)


def mutants_of(module):
    top = ast.parse(inspect.getsource(module)).body
    members = [(f"{owner.name}.", node) for owner in top if isinstance(owner, ast.ClassDef) for node in owner.body]
    for owner, tree in [*(("", node) for node in top), *members]:
        if isinstance(tree, ast.FunctionDef) and not tree.name.startswith(UNTRUSTED_FUNCTIONS):
            function = f"{module.__name__.removeprefix('symconv.')}.{owner}{tree.name}"
            digest = hashlib.sha256(ast.dump(tree).encode()).hexdigest()[:8]
            for number, change in enumerate(change for node in _deciding(*tree.body) for change in changes(node)):
                yield Mutant(function, module, tree, change, f"{function} {digest} {number}")


def _deciding(*nodes):
    """The nodes and all within them, but for assertions and the wording of errors."""
    for node in nodes:
        if not isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr):
            yield node
            yield from _deciding(*ast.iter_child_nodes(node))
