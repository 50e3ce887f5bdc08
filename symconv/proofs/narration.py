"""Writes derivations out as steps: the lemmas first, then their use in each layer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symconv.arguments import shape_text
from symconv.claims.properties import Invariance
from symconv.graph.formulas import index_symbols
from symconv.graph.primitives import Input, Position
from symconv.graph.spans import complement
from symconv.proofs.checker.channels import ChannelMap, Mixing, is_unsigned
from symconv.proofs.checker.facts import Fact, Setting, Site
from symconv.proofs.checker.replay import Derivation
from symconv.proofs.steps import Step, equation

_SUBJECTS = {
    "conv": "a convolution",
    "max": "a maximum over a window",
    "mean": "a mean over a window",
    "sum": "a sum over a window",
    "pad": "padding or cropping",
    "spread": "inserting zeros",
    "pointwise": "a map of each pixel",
}
_CHANNEL = sp.Symbol("c", integer=True)


def narrate(derivations: Sequence[Derivation]) -> tuple[Step, ...]:
    steps: list[Step] = []
    numbers: dict[tuple[Step, ...], int] = {}
    for setting, links, sites, facts in derivations:
        for subject, chain in (lemma for site in sites for lemma in site.lemmas):
            if chain not in numbers:
                numbers[chain] = len(numbers) + 1
                part = f"Lemma {numbers[chain]}, for {_SUBJECTS.get(subject, subject)}."
                steps += [replace(step, part=part) for step in chain]
        shape = setting.plain.input_layout.shape
        where = "on the infinite grid" if setting.plain.infinite else f"at {shape_text(shape)}"
        part = f"The model is {setting.claim.describe(setting.case.element, where)}."
        if not links:
            steps.append(_written_out(setting, facts[0], part))
        for link, site, fact in zip(links, sites, facts, strict=False):
            statement, conditions = _statement(site, fact, link.moved, link.plain)
            rule = " and ".join(dict.fromkeys(f"lemma {numbers[chain]}" for _, chain in site.lemmas))
            layer = "" if isinstance(site.moved.op, Input) else str(site.moved.origin)
            steps.append(Step(rule or _rule_without_lemma(site), statement, tuple(conditions), layer, part))
    return tuple(steps)


def _written_out(setting: Setting, fact: Fact, part: str) -> Step:
    f, g, x = sp.Function("f"), sp.Function("g"), sp.Symbol("x")
    statement = equation(f(g(x)), f(x) if isinstance(setting.claim, Invariance) else g(f(x)))
    rule = "written out, both sides have the same terms at every compared position"
    layers = "; ".join(dict.fromkeys(str(node.origin) for node in setting.plain.nodes[1:]))
    return Step(rule, statement, tuple(_channel_tables(fact.channels)), layers, part)


def _rule_without_lemma(site: Site) -> str:
    if isinstance(site.moved.op, Input):
        return "the moved input"
    return "equal constants" if isinstance(site.moved.op, Position) else "the same reads in both runs"


def _statement(site: Site, fact: Fact, moved: int, plain: int) -> tuple[sp.Eq, Iterator[sp.Basic]]:
    """The fact as an equality between pixels, with where it holds and what the layer had to satisfy."""
    turning = site.setting.turning
    position = index_symbols(len(fact.tracks))
    partners = []
    for index, sign, track in zip(position, turning.signs, fact.tracks, strict=True):
        partner = sp.S.Zero if track.offset is None else sign * index + track.offset
        partners.append(sp.Mod(partner, track.modulus, evaluate=False) if track.modulus else partner)
    own = [index for index, has_grid in zip(position, site.moved.grid, strict=True) if has_grid]
    other = [index for index, has_grid in zip(turning.placed(partners), site.plain.grid, strict=True) if has_grid]
    left, right = sp.IndexedBase(f"X'_{moved}"), sp.IndexedBase(f"X_{plain}")
    if isinstance(fact.channels, Mixing):
        k = sp.Symbol("k", integer=True)
        value = sp.Sum(sp.IndexedBase("M")[_CHANNEL, k] * right[(k, *other)], (k, 0, site.plain.channels - 1))
    elif fact.channels is not None:
        sign = 1 if is_unsigned(fact.channels) else sp.IndexedBase("sigma")[_CHANNEL]
        value = sign * right[(sp.IndexedBase("pi")[_CHANNEL], *other)]
    elif site.moved.channels > 1 or not own or not other:
        value = right[(_CHANNEL, *other)]
    else:
        return equation(left[tuple(own)], right[tuple(other)]), _conditions(site, fact, position, partners)
    return equation(left[(_CHANNEL, *own)], value), _conditions(site, fact, position, partners)


def _conditions(site: Site, fact: Fact, position: Sequence[sp.Expr], partners: Sequence[sp.Expr]) -> Iterator[sp.Basic]:
    for a, t, b, u, c in site.conditions:
        if a != b and (t, c) != (0, 0):
            yield equation(a * t, (sp.UnevaluatedExpr(b) * sp.UnevaluatedExpr(u) if b != 1 else u) + c)
    for axis, track in enumerate(fact.tracks):
        if not (track.clean or site.setting.plain.infinite):
            for index, (node, k), spans in zip(
                (position[axis], partners[axis]), site.axes(axis), track.unknown, strict=True
            ):
                runs = complement(spans, node.sides[k])
                yield sp.Contains(index, sp.Union(*(sp.Range(*run) for run in runs)), evaluate=False)
    if not any(fact.channels is other.channels for other in site.inputs):
        yield from _channel_tables(fact.channels)


def _channel_tables(channels: ChannelMap) -> Iterator[sp.Eq]:
    if isinstance(channels, Mixing):
        yield equation(sp.Symbol("M"), sp.Tuple(*map(tuple, channels.matrix)))
    elif channels is not None:
        yield equation(sp.Symbol("pi"), sp.Tuple(*channels.source.tolist()))
        if not is_unsigned(channels):
            yield equation(sp.Symbol("sigma"), sp.Tuple(*channels.signs.tolist()))
