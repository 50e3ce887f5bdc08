"""The step that matters in a proof about a turn: that a kernel equals a turned one."""

import numpy as np
import sympy as sp

from symconv.graph.primitives import Window
from symconv.proofs.checker.channels import spelled_out
from symconv.proofs.narration.notation import Taps, Turned
from symconv.proofs.narration.passages import Passage
from symconv.proofs.narration.telling import Telling
from symconv.proofs.steps import Step, equation

_WIDEST = 7  # taps in a row that is written out
_LONGEST_NUMBER = 10_000  # a fraction with more digits is shown as a decimal


def comparison(passage: Passage, in_indices: sp.Eq, telling: Telling) -> Step:
    """For a convolution that the checker passed: its first kernel in numbers or, if that is large, ``in_indices``."""
    step = passage.last
    moved = step.moved.op
    assert isinstance(moved, Window) and moved.weights is not None
    plain, layer = step.counterpart(moved), str(step.moved.origin)
    if len(moved.size) > 2 or not all(isinstance(size, int) and size <= _WIDEST for size in moved.size):
        return Step("the kernel is compared with its turned copy, tap by tap", in_indices, layer=layer)
    count, width = moved.weights.shape[:2]
    before, after = spelled_out(passage.input_channels, width * moved.groups), spelled_out(passage.fact.channels, count)
    partner, read = int(after.source[0]), int(before.source[0]) % width
    names: dict[sp.Expr, sp.Expr] = {}
    own, other = _taps(moved, 0, 0, names, telling), _taps(plain, partner, read, names, telling)
    if step.hint.moved != step.hint.plain:
        rule = f"its kernel is the turned copy of that of {step.plain.origin}"
    elif (partner, read) == (0, 0):
        rule = "the kernel equals its turned copy" if count * width == 1 else "the first kernel equals its turned copy"
    elif width == 1:
        rule = f"filter 0 is the turned copy of filter {partner}"
    else:
        rule = f"filter 0 on channel 0 is the turned copy of filter {partner} on channel {read}"
    sign = int(after.signs[0] * before.signs[0])
    if sign < 0:
        rule += ", up to its sign"
    if count * width > 1:
        rule += f", and likewise for all {count * width} kernels"
    if step.by_ties:
        rule += ", by construction"
    telling.explain("A turned kernel is one that $g$ has turned or flipped, as it does the image.")
    return Step(rule, equation(own, sign * Turned(other)), layer=layer)


def _taps(op: Window, channel: int, read: int, names: dict[sp.Expr, sp.Expr], telling: Telling) -> Taps:
    """One kernel. Unknown weights get short ``names``, and long fractions are rounded."""
    assert op.weights is not None
    values = []
    for tap in np.ndindex(*op.size):
        value = op.weights.entry((channel, read, *tap))
        if isinstance(value, sp.Indexed):
            telling.explain("$w_1$, $w_2$, ... are the unknown weights of a kernel.")
            value = names.setdefault(value, sp.Symbol(f"w_{len(names) + 1}"))
        elif value.is_Rational and value.q > _LONGEST_NUMBER:
            telling.explain("Weights are printed to three digits, and compared exactly.")
            value = sp.Float(value, 3)
        values.append(value)
    width = op.size[-1]
    return Taps(*(sp.Tuple(*values[start : start + width]) for start in range(0, len(values), width)))
