"""Recompiles those of a model's functions that force a size to be a plain number or a plain truth value.

``int(n)`` must return an int, which freezes the size. And ``if n % 2: pads[1] = 1`` must go one way, which doubles the
cases for each axis at each level of a U-Net. So while a trace lasts, such a function runs a copy of its code in which
these are calls of ``branchless``. A function without source stays as it is.
"""

import ast
import gc
import linecache
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple, TypeVar

from symconv.frontends.pytorch.open_sizes import branchless
from symconv.frontends.pytorch.open_sizes.bytecode import frames_of_the_model, is_of_the_model
from symconv.frontends.pytorch.open_sizes.numbers import BEFORE_FORCING
from symconv.frontends.pytorch.open_sizes.type_checks import may_tell_sizes_apart

_Result = TypeVar("_Result")
_PLACEHOLDER = branchless.__name__  # a constant in the new code, which the module itself then replaces
_OUTCOME = "<outcome>"  # a local variable that no source can name
_COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_INDEX_PARTS = (ast.Name, ast.Load, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.USub)


class _Restart(BaseException):
    """Ends a trace, which can do better with the functions that have been recompiled since it began."""


class Recompiler:
    """The functions of one model that were recompiled, each with its own code and the copy."""

    def __init__(self) -> None:
        self._functions: dict[FunctionType, tuple[CodeType, CodeType]] = {}
        self._seen: set[CodeType] = set()

    def run(self, trace: Callable[[], _Result]) -> _Result:
        """Call ``trace``, and afresh whenever another function turns out to need recompiling."""
        token = BEFORE_FORCING.set(self._consider)
        try:
            while True:
                for function, (own, copy) in self._functions.items():
                    _exchange(function, own, copy)
                try:
                    return trace()
                except _Restart:
                    continue
        finally:
            BEFORE_FORCING.reset(token)
            for function, (own, copy) in self._functions.items():
                _exchange(function, copy, own)

    def _consider(self, frame: FrameType) -> None:
        code = frame.f_code
        if code in self._seen or not is_of_the_model(frame):
            return
        file = _recompiled("".join(linecache.getlines(code.co_filename, frame.f_globals)), code.co_filename)
        if frame.f_lineno not in file.lines or code not in file.copies:
            return
        # An inner function is made afresh from the code of the one around it, which is most likely running too.
        codes = {code, *(own.f_code for own in frames_of_the_model() if own.f_code in file.copies)}
        self._seen |= codes
        for function in gc.get_referrers(*codes):
            if type(function) is FunctionType and function.__code__ in codes:
                self._functions[function] = function.__code__, file.copies[function.__code__]
        raise _Restart


def _exchange(function: FunctionType, old: CodeType, new: CodeType) -> None:
    if function.__code__ is old:  # unless it was reloaded since
        function.__code__ = new


class _File(NamedTuple):
    """The ``lines`` of a file that were rewritten, and the ``copies`` of the code that its source compiles to."""

    lines: set[int]
    copies: dict[CodeType, CodeType]


@lru_cache(maxsize=64)
def _recompiled(source: str, name: str) -> _File:
    rewriter = _Rewriter()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.fix_missing_locations(rewriter.visit(ast.parse(source)))
            old, new = (compile(own, name, "exec", dont_inherit=True) for own in (source, tree))
        pairs = list(zip(_codes_in(old), _codes_in(_linked(new)), strict=True))
    except (SyntaxError, ValueError):  # the file is no longer what was run
        return _File(set(), {})
    return _File(rewriter.lines, {own: copy for own, copy in pairs if not may_tell_sizes_apart(own)})


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from (constant, *_codes_in(constant))


def _linked(code: CodeType) -> CodeType:
    def linked(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _linked(constant)
        return branchless if isinstance(constant, str) and constant == _PLACEHOLDER else constant

    return code.replace(co_consts=tuple(map(linked, code.co_consts)))


class _Rewriter(ast.NodeTransformer):
    """Rewrites ``int``, ``float``, ``max`` and ``min``, and branches that only choose a number that is written out."""

    def __init__(self) -> None:
        self.lines: set[int] = set()

    def _call(self, at: ast.expr, name: str, *arguments: ast.expr) -> ast.expr:
        self.lines.update(range(at.lineno, (at.end_lineno or at.lineno) + 1))
        function = ast.Attribute(ast.Constant(_PLACEHOLDER), name, ast.Load())
        return ast.fix_missing_locations(ast.copy_location(ast.Call(function, list(arguments), []), at))

    def _outcome(self, test: ast.expr) -> ast.expr:
        match test:
            case ast.Compare(left, [operator], [right]) if type(operator) in _COMPARISONS:
                return self._call(test, "compared", ast.Constant(_COMPARISONS[type(operator)]), left, right)
        return self._call(test, "truth", test)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match node.func, [own for own in node.args if not isinstance(own, ast.Starred)], node.keywords:
            case ast.Name("int" | "float"), [value], [] if len(node.args) == 1:
                return self._call(node, "converted", node.func, value)
            case ast.Name("max" | "min"), [first, second], [] if len(node.args) == 2:
                return self._call(node, "extreme", node.func, first, second)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        match self.generic_visit(node):
            case ast.IfExp(test, ast.Constant(int()) as first, ast.Constant(int()) as second):
                return self._call(test, "chosen", self._outcome(test), first, second)
        return node

    def visit_If(self, node: ast.If) -> ast.stmt:
        """The statement stays as it is for a test that is plainly true or false, as in any other thread."""
        self.generic_visit(node)
        outcome = ast.Name(_OUTCOME, ast.Load())

        def call(name: str, *arguments: ast.expr) -> ast.expr:
            return self._call(node.test, name, outcome, *arguments)

        new: ast.stmt
        match node.body, node.orelse:
            case [ast.Assign([ast.Name(name)], ast.Constant(int()) as first)], []:
                new = _assignment(name, call("chosen", first, ast.Name(name, ast.Load())))
            case (
                [ast.Assign([ast.Name(name)], ast.Constant(int()) as first)],
                [ast.Assign([ast.Name(other)], ast.Constant(int()) as second)],
            ) if name == other:
                new = _assignment(name, call("chosen", first, second))
            case [ast.AugAssign(ast.Name(name), ast.Add(), ast.Constant(int()) as step)], []:
                new = _assignment(name, call("increased", ast.Name(name, ast.Load()), step))
            case [ast.Assign([ast.Subscript(ast.Name() as entries, index)], ast.Constant(int()) as value)], [] if all(
                isinstance(part, _INDEX_PARTS) for part in ast.walk(index)
            ):
                new = ast.Expr(call("store", entries, index, value))
            case _:
                return node
        noted = ast.NamedExpr(ast.Name(_OUTCOME, ast.Store()), self._outcome(node.test))
        plainly = ast.If(outcome, node.body, node.orelse)
        branches = ([ast.copy_location(own, node)] for own in (new, plainly))
        return ast.copy_location(ast.If(self._call(node.test, "is_open", noted), *branches), node)


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)
