"""A theorem as a chain of equalities, and the checker of its steps."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import AppliedUndef

from symconv import display
from symconv.errors import SymconvError
from symconv.proofs.algebra import REINDEXING, follows, follows_by_algebra
from symconv.proofs.steps import Step, chain_text, equation

DEFINITION, SUBSTITUTION, SIFTING = "definition", "change of variables", "only one term is not zero"


@dataclass(frozen=True, repr=False)
class Theorem:
    """A ``statement``, and the ``steps`` that lead from its left side to its right side.

    ``definitions`` introduce the names that it uses. In Jupyter it is shown typeset.
    """

    title: str
    statement: sp.Eq
    definitions: tuple[sp.Eq, ...]
    steps: tuple[Step, ...]

    def verify(self) -> bool:
        """Recheck every step from scratch. Returns True, or raises :class:`SymconvError`."""
        for number, definition in enumerate(self.definitions):
            if not _is_definition(definition, self.definitions[:number]):
                raise SymconvError(f"{definition.lhs} = {definition.rhs} does not define a new name.")
        reached = self.statement.lhs
        for number, step in enumerate(self.steps):
            if not isinstance(step.equation, sp.Eq) or step.equation.lhs != reached:
                raise SymconvError(f"steps[{number}] does not start from {reached}, where the derivation stands.")
            if not self._justifies(step):
                raise SymconvError(f"steps[{number}] does not follow by its rule: {step}")
            reached = step.equation.rhs
        if reached != self.statement.rhs:
            raise SymconvError(f"the steps end at {reached}, but the statement claims {self.statement.rhs}.")
        return True

    def _justifies(self, step: Step) -> bool:
        left, right = step.equation.args
        if not all(isinstance(condition, sp.Eq) for condition in step.conditions):
            return False
        if step.rule == DEFINITION:
            return len(step.conditions) == 1 and any(
                step.conditions[0] in self.definitions and _same(unfolded(a, step.conditions[0]), b)
                for a, b in ((left, right), (right, left))
            )
        if step.rule == SUBSTITUTION:
            return _follows_by_substitution(left, right, step.conditions)
        if step.rule == SIFTING:
            return not step.conditions and follows_by_algebra(left.doit(), right)
        # Any other rule would take its conditions on trust.
        return step.rule == REINDEXING and follows(step)

    def latex(self) -> str:
        """The title and the steps, as a LaTeX ``aligned`` environment."""
        return display.as_latex(self)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return "\n".join([self.title, *chain_text(self.steps)])


def _parts(value: sp.Expr) -> tuple[sp.Basic, tuple[sp.Expr, ...]]:
    """The name and the arguments of ``f(x)`` or ``f[x]``."""
    return (value.base, tuple(value.indices)) if isinstance(value, sp.Indexed) else (value.func, value.args)


def _uses(expression: sp.Basic, name: sp.Basic) -> list[sp.Expr]:
    return [value for value in expression.atoms(sp.Indexed, AppliedUndef) if _parts(value)[0] == name]


def _is_definition(definition: sp.Eq, earlier: tuple[sp.Eq, ...]) -> bool:
    if not isinstance(definition.lhs, sp.Indexed | AppliedUndef):
        return False
    name, arguments = _parts(definition.lhs)
    distinct = len({argument for argument in arguments if argument.is_Symbol}) == len(arguments)
    return distinct and not _uses(sp.Tuple(definition.rhs, *earlier), name)


def unfolded(expression: sp.Expr, definition: sp.Eq) -> sp.Expr:
    """``expression`` with the defined name written out; NaN, which equals nothing, if a variable would be captured."""
    name, parameters = _parts(definition.lhs)
    bound = {variable for total in definition.rhs.atoms(ExprWithLimits) for variable in total.variables}
    outer = {variable for total in expression.atoms(ExprWithLimits) for variable in total.variables}
    replacements = {}
    for value in _uses(expression, name):
        arguments = _parts(value)[1]
        captures = value.free_symbols & bound or (definition.rhs.free_symbols - {*parameters}) & outer
        if captures or bound & {*parameters} or len(arguments) != len(parameters):
            return sp.nan
        replacements[value] = definition.rhs.xreplace(dict(zip(parameters, arguments, strict=True)))
    return expression.xreplace(replacements)


def tidied(expression: sp.Expr) -> sp.Expr:
    """``expression`` with the arguments of its functions expanded, and with sin² + cos² = 1 applied to them."""

    def tidy(value: sp.Expr) -> sp.Expr:
        name, arguments = _parts(value)
        arguments = tuple(map(_expanded, arguments))
        return name[arguments] if isinstance(value, sp.Indexed) else name(*arguments)

    return expression.xreplace({value: tidy(value) for value in expression.atoms(sp.Indexed, AppliedUndef)})


def _expanded(expression: sp.Expr) -> sp.Expr:
    expression = sp.expand(expression)
    return sp.expand(expression.xreplace({s**2: 1 - sp.cos(*s.args) ** 2 for s in expression.atoms(sp.sin)}))


def _same(a: sp.Expr, b: sp.Expr) -> bool:
    return sp.nan not in (a, b) and tidied(a) == tidied(b)


def volume_factor(values: list[sp.Expr], variables: list[sp.Symbol]) -> sp.Eq:
    """The absolute determinant of the Jacobian of a change of variables, with its value."""
    jacobian = sp.ImmutableMatrix(values).jacobian(variables)
    return equation(sp.Abs(sp.Function("det")(jacobian), evaluate=False), abs(_expanded(jacobian.det())))


def _follows_by_substitution(old: sp.Expr, new: sp.Expr, conditions: tuple[sp.Eq, ...]) -> bool:
    """Whether ``conditions``, each old variable in the new ones and then the Jacobian, turn ``old`` into ``new``.

    The map must be real and affine with a determinant that is not zero. It is then a bijection of the whole space,
    so both integrals must run over all of it.
    """
    if not (isinstance(old, sp.Integral) and isinstance(new, sp.Integral) and conditions):
        return False
    change = dict(condition.args for condition in conditions[:-1])
    values, variables = list(change.values()), new.variables
    if (
        any(tuple(limit[1:]) != (-sp.oo, sp.oo) or not limit[0].is_real for limit in (*old.limits, *new.limits))
        or not len(conditions) - 1 == len(old.variables) == len(variables) == len(set(variables))
        or list(change) != old.variables
        or old.free_symbols & set(variables)
        or old.function.atoms(ExprWithLimits)
        or not all(value.is_real and value.is_polynomial(*variables) for value in values)
    ):
        return False
    factor = volume_factor(values, variables)
    is_bijection = not factor.lhs.has(*variables) and factor.rhs.is_positive
    return bool(
        is_bijection and factor == conditions[-1] and _same(old.function.xreplace(change) * factor.rhs, new.function)
    )
