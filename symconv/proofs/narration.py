"""Writes derivations out as steps: the lemmas first, then their use in each layer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symconv.arguments import shape_text
from symconv.claims.properties import Property
from symconv.graph.formulas import index_symbols
from symconv.graph.primitives import Input, Position
from symconv.graph.spans import complement
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import ChannelMap, Mixing, is_unsigned
from symconv.proofs.checker.facts import Fact
from symconv.proofs.checker.lemmas import Lemma
from symconv.proofs.checker.replay import Argument, WrittenOut
from symconv.proofs.steps import Step, equation

_SUBJECTS = {
    "conv": "a convolution",
    "max": "a maximum over a window",
    "mean": "a mean over a window",
    "sum": "a sum over a window",
    "pad": "padding or cropping",
    "spread": "inserting zeros",
    "pointwise": "a map of each pixel",
    "formula": "a formula",
    "pool": "a whole axis",
}
_CHANNEL = sp.Symbol("c", integer=True)


def narrate(claim: Property, arguments: Sequence[Argument]) -> tuple[Step, ...]:
    steps: list[Step] = []
    numbers: dict[Lemma, int] = {}
    for argument in arguments:
        goal = argument.goal
        where = "on the infinite grid" if goal.plain.infinite else f"at {shape_text(goal.plain.input_layout.shape)}"
        part = f"The model is {claim.describe(goal.relation.element, where)}."
        if isinstance(argument, WrittenOut):
            steps.append(_written_out(argument, part))
            continue
        for lemma in (lemma for application in argument.steps for lemma in application.lemmas):
            if lemma not in numbers:
                numbers[lemma] = len(numbers) + 1
                heading = f"Lemma {numbers[lemma]}, for {_SUBJECTS[lemma.kind]}."
                steps += [replace(step, part=heading) for step in lemma.steps]
        for application, fact in zip(argument.steps, argument.facts, strict=True):
            statement, conditions = _statement(application, fact, application.hint.moved, application.hint.plain)
            rule = " and ".join(dict.fromkeys(f"lemma {numbers[lemma]}" for lemma in application.lemmas))
            layer = "" if isinstance(application.moved.op, Input) else str(application.moved.origin)
            steps.append(Step(rule or _rule_without_lemma(application), statement, tuple(conditions), layer, part))
    return tuple(steps)


def _written_out(argument: WrittenOut, part: str) -> Step:
    f, g, x = sp.Function("f"), sp.Function("g"), sp.Symbol("x")
    statement = equation(f(g(x)), g(f(x)) if argument.goal.relation.follows else f(x))
    rule = "written out, both sides have the same terms at every compared position"
    layers = "; ".join(dict.fromkeys(str(node.origin) for node in argument.goal.plain.nodes[1:]))
    return Step(rule, statement, tuple(_channel_tables(argument.channels)), layers, part)


def _rule_without_lemma(application: Application) -> str:
    if isinstance(application.moved.op, Input):
        return "the moved input"
    return "equal constants" if isinstance(application.moved.op, Position) else "the same reads in both runs"


def _statement(application: Application, fact: Fact, moved: int, plain: int) -> tuple[sp.Eq, Iterator[sp.Basic]]:
    """The fact as an equality between pixels, with where it holds and what the layer had to satisfy."""
    turning = application.goal.turning
    position = index_symbols(len(fact.maps))
    partners = []
    for index, sign, along in zip(position, fact.signs, fact.maps, strict=True):
        partner = sp.S.Zero if along.offset is None else sign * index + along.offset
        partners.append(sp.Mod(partner, along.modulus, evaluate=False) if along.modulus else partner)
    own = [index for index, has_grid in zip(position, application.moved.grid, strict=True) if has_grid]
    other = [
        index for index, has_grid in zip(turning.placed(partners), application.plain.grid, strict=True) if has_grid
    ]
    left, right = sp.IndexedBase(f"X'_{moved}"), sp.IndexedBase(f"X_{plain}")
    if isinstance(fact.channels, Mixing):
        k = sp.Symbol("k", integer=True)
        value = sp.Sum(sp.IndexedBase("M")[_CHANNEL, k] * right[(k, *other)], (k, 0, application.plain.channels - 1))
    elif fact.channels is not None:
        sign = 1 if is_unsigned(fact.channels) else sp.IndexedBase("sigma")[_CHANNEL]
        value = sign * right[(sp.IndexedBase("pi")[_CHANNEL], *other)]
    elif application.moved.channels > 1 or not own or not other:
        value = right[(_CHANNEL, *other)]
    else:
        return equation(left[tuple(own)], right[tuple(other)]), _conditions(application, fact, position, partners)
    return equation(left[(_CHANNEL, *own)], value), _conditions(application, fact, position, partners)


def _conditions(
    application: Application, fact: Fact, position: Sequence[sp.Expr], partners: Sequence[sp.Expr]
) -> Iterator[sp.Basic]:
    for a, t, b, u, c in application.conditions:
        if a != b and (t, c) != (0, 0):
            yield equation(a * t, (sp.UnevaluatedExpr(b) * sp.UnevaluatedExpr(u) if b != 1 else u) + c)
    for axis, along in enumerate(fact.maps):
        if not (along.is_clean or application.goal.plain.infinite):
            for index, side, spans in zip(
                (position[axis], partners[axis]), application.sides(axis), along.unknown, strict=True
            ):
                runs = complement(spans, side)
                yield sp.Contains(index, sp.Union(*(sp.Range(*run) for run in runs)), evaluate=False)
    if not any(fact.channels is other.channels for other in application.inputs):
        yield from _channel_tables(fact.channels)


def _channel_tables(channels: ChannelMap) -> Iterator[sp.Eq]:
    if isinstance(channels, Mixing):
        yield equation(sp.Symbol("M"), sp.Tuple(*map(tuple, channels.matrix)))
    elif channels is not None:
        yield equation(sp.Symbol("pi"), sp.Tuple(*channels.source.tolist()))
        if not is_unsigned(channels):
            yield equation(sp.Symbol("sigma"), sp.Tuple(*channels.signs.tolist()))
