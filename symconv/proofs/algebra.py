"""Decides whether one equality follows by expansion, by substitution, or by a change of summation index."""

import math
from collections.abc import Iterable

import sympy as sp
from sympy.concrete.expr_with_limits import ExprWithLimits

from symconv.proofs.steps import Step

RULES = ALGEBRA, HYPOTHESIS, REINDEXING, REORDERING = (
    "algebra",
    "hypothesis",
    "change of index",
    "the same terms in another order",
)
ORDER = sp.IndexedBase("pi")  # a permutation of the channels that a sum runs over
_MOST_TERMS = 20_000  # a few seconds of SymPy's


def follows(step: Step) -> bool:
    """Whether the step's rule and conditions lead from its left side to its right side."""
    left, right = step.equation.lhs, step.equation.rhs
    if step.rule == REINDEXING:
        return follows_by_reindexing(left, right, dict(condition.args for condition in step.conditions))
    if step.rule == REORDERING:
        return any(_follows_by_reordering(left, right, pixel) for pixel in left.atoms(sp.Indexed))
    return step.rule in (ALGEBRA, HYPOTHESIS) and follows_by_algebra(rewritten(left, step.conditions), right)


def _follows_by_reordering(left: sp.Expr, right: sp.Expr, pixel: sp.Indexed) -> bool:
    """Whether the one sum in ``left`` has its index only in the permuted ``pixel``, and ``right`` has it as it is."""
    totals, index = left.atoms(ExprWithLimits), pixel.indices[0]
    if pixel != ORDER[index] or len(totals) != 1 or index in left.free_symbols:
        return False
    (total,) = totals
    is_only_use = index in total.variables and not total.function.xreplace({pixel: sp.Dummy()}).has(index)
    return is_only_use and left.xreplace({pixel: index}) == right


def follows_by_algebra(left: sp.Expr, right: sp.Expr) -> bool:
    """Whether two expressions agree once they are expanded. False means only that this did not show it."""
    if left == right:
        return True
    left, right = indices_expanded(left), indices_expanded(right)
    return bool(left == right or (_terms(gap := left - right) <= _MOST_TERMS and _signs_reduced(sp.expand(gap)) == 0))


def _signs_reduced(expression: sp.Expr) -> sp.Expr:
    """With (-1)**n for (-1)**-n, which SymPy keeps apart even for a whole n."""
    signs = [power for power in expression.atoms(sp.Pow) if power.base == -1 and power.exp.is_integer]
    return expression.xreplace(
        {power: power.base**-power.exp for power in signs if power.exp.could_extract_minus_sign()}
    )


def _terms(expression: sp.Expr) -> int:
    """About how many terms expanding it writes, inside functions too."""
    if isinstance(expression, sp.Indexed):
        return 1
    counts = [min(_terms(argument), _MOST_TERMS + 1) for argument in expression.args]
    if expression.is_Add:
        return sum(counts)
    if expression.is_Pow:
        power = min(abs(int(expression.exp.as_coeff_Add(rational=True)[0])), _MOST_TERMS)
        return max(*counts, math.comb(counts[0] + power - 1, power))
    return math.prod(counts) if expression.is_Mul else max(counts, default=1)


def indices_expanded(expression: sp.Expr) -> sp.Expr:
    expression = sp.sympify(expression)
    return expression.xreplace(
        {x: x.base[tuple(sp.expand(index.doit()) for index in x.indices)] for x in expression.atoms(sp.Indexed)}
    )


def rewritten(expression: sp.Expr, equations: Iterable[sp.Eq]) -> sp.Expr:
    """``expression`` with each left side replaced by its right side. ``X[i, j] = ...`` holds for all i and j."""
    replacements = {}
    for left, right in (statement.args for statement in equations):
        if isinstance(left, sp.Indexed):
            for pixel in expression.atoms(sp.Indexed):
                if pixel.base == left.base:
                    replacements[pixel] = right.xreplace(dict(zip(left.indices, pixel.indices, strict=True)))
        else:
            replacements[left] = right
    return expression.xreplace(replacements)


def follows_by_reindexing(left: sp.Expr, right: sp.Expr, change: dict[sp.Symbol, sp.Expr]) -> bool:
    """Whether the one sum or maximum in ``left`` becomes that in ``right`` when its indices ``change``.

    Each old index must stay, or be one new index, maybe reversed, shifted or wrapped, and the ranges must correspond
    and depend on no index. An infinite sum is taken to have finitely many terms that are not zero.
    """
    totals = [side.atoms(ExprWithLimits) for side in (left, right)]
    if [len(found) for found in totals] != [1, 1]:
        return False
    old, new = totals[0].pop(), totals[1].pop()
    change = {index: index for index in old.variables} | change
    if old.func != new.func or set(change) != set(old.variables) or old.free_symbols & set(new.variables):
        return False
    if any(sp.Tuple(*limit[1:]).has(*old.variables, *new.variables) for limit in (*old.limits, *new.limits)):
        return False
    unused = list(new.limits)
    for index, low, high in old.limits:
        used = [limit for limit in new.limits if change[index].has(limit[0])]
        if len(used) != 1 or used[0] not in unused or not _is_bijection(change[index], used[0], low, high):
            return False
        unused.remove(used[0])
    return (
        not unused
        and follows_by_algebra(old.function.xreplace(change), new.function)
        and follows_by_algebra(left.xreplace({old: new}), right)
    )


def _is_bijection(value: sp.Expr, limit: sp.Tuple, low: sp.Expr, high: sp.Expr) -> bool:
    """Whether ``value`` takes each whole number from ``low`` to ``high`` once, as its index runs over ``limit``."""
    index, first, last = limit
    line = sp.expand(value.args[0] if isinstance(value, sp.Mod) else value)
    slope = line.coeff(index)
    rest = sp.expand(line - slope * index)
    if slope not in (1, -1) or rest.has(index) or not rest.is_integer:
        return False
    if isinstance(value, sp.Mod):
        side = value.args[1]
        pairs = [(low, 0), (high, side - 1), (last - first, side - 1)]
    else:
        pairs = list(zip((slope * first + rest, slope * last + rest)[::slope], (low, high), strict=True))
    return all(follows_by_algebra(sp.expand(a), b) for a, b in pairs)
