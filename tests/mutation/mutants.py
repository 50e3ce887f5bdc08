"""Small deliberate faults in the trusted code, and how to plant one in a running process."""

import ast
import copy
import importlib
import inspect
import pkgutil
from collections import Counter
from types import CodeType
from typing import NamedTuple

from symconv.proofs import checker

TRUSTED = [
    *(module.name for module in pkgutil.iter_modules(checker.__path__, f"{checker.__name__}.")),
    "symconv.proofs.algebra",
    "symconv.graph.background",
    "symconv.graph.centres",
]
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


class Mutant(NamedTuple):
    """The function at ``path`` in a module, with the ``place``-th node of its ``tree`` replaced."""

    name: str
    module: object
    path: tuple[str, ...]
    tree: ast.FunctionDef
    place: int
    replacement: ast.expr
    line: int

    def plant(self):
        """Swap the function's code, which reaches those who imported it by name too."""
        old = list(ast.walk(self.tree))[self.place]
        tree = copy.deepcopy(self.tree, {id(old): self.replacement})
        compiled = compile(ast.fix_missing_locations(ast.Module([tree], [])), self.module.__file__, "exec")
        function = self.module
        for name in self.path:
            function = inspect.getattr_static(function, name)
        function = inspect.unwrap(getattr(function, "fget", getattr(function, "func", function)))
        (function.__code__,) = (c for c in compiled.co_consts if isinstance(c, CodeType) and c.co_name == tree.name)


def changes(node):
    """Pairs of ``node`` or a child of it, and what might stand there by mistake."""

    def but(**fields):
        return type(node)(**{**dict(ast.iter_fields(node)), **fields})

    match node:
        case ast.Call(func=ast.Attribute(attr="require") | ast.Name(id="_insist"), args=[condition, *_]):
            yield condition, ast.Constant(True)
        case ast.Call(func=ast.Name(id=name)) if name in SWAPS:
            yield node, but(func=ast.Name(SWAPS[name], ast.Load()))
        case ast.Call(func=ast.Attribute(value=array, attr="all")):
            yield node, but(func=ast.Attribute(array, "any", ast.Load()))
        case ast.BoolOp(values=values):
            for dropped in values:
                kept = [value for value in values if value is not dropped]
                yield node, but(values=kept) if kept[1:] else kept[0]
        case ast.If(test=test) | ast.IfExp(test=test) | ast.comprehension(ifs=[test]):
            yield from ((test, ast.Constant(value)) for value in (True, False))
        case ast.Compare(ops=[op, *others]):
            yield node, but(ops=[SWAPS[type(op)](), *others])
        case ast.BinOp(op=op) if type(op) in SWAPS:
            yield node, but(op=SWAPS[type(op)]())
        case ast.UnaryOp(op=ast.USub() | ast.Not(), operand=operand) if not isinstance(operand, ast.Constant):
            yield node, operand
        case ast.AugAssign(op=ast.BitOr(), value=value):
            yield value, ast.Constant(False)
    if isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant) and type(node.op) in (ast.Add, ast.Sub):
        yield node, node.left


def mutants():
    for module in map(importlib.import_module, TRUSTED):
        top = ast.parse(inspect.getsource(module)).body
        members = [((owner.name,), node) for owner in top if isinstance(owner, ast.ClassDef) for node in owner.body]
        for owner, tree in [*(((), node) for node in top), *members]:
            if isinstance(tree, ast.FunctionDef):
                yield from _of_function(module, (*owner, tree.name), tree)


def _of_function(module, path, tree):
    nodes, seen = list(ast.walk(tree)), Counter()
    for old, new in (change for node in nodes for change in changes(node)):
        name = f"{module.__name__.rpartition('.')[2]}.{'.'.join(path)}: {ast.unparse(old)} => {ast.unparse(new)}"
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        yield Mutant(name, module, path, tree, nodes.index(old), new, old.lineno)
