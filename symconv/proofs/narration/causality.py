"""Writes a proof of causality: for each feature map, the last input that each of its positions may read."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import groupby
from typing import assert_never

import sympy as sp

from symconv.graph.nodes import Node
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)
from symconv.proofs.checker.certificates import Method
from symconv.proofs.checker.lags import Lag, Timeline
from symconv.proofs.checker.replay import Bounded
from symconv.proofs.narration.notation import with_letters
from symconv.proofs.narration.telling import Telling, citing
from symconv.proofs.steps import Section, Step, Words, equation

_I, _A = sp.symbols("i a", integer=True)
_R, _NEW = sp.Function("r"), sp.Function("r'")

_HOW = {
    Method.PERIODIC: "No length enters these bounds, so they hold at every length at which the model does the same.",
    Method.BY_CHANNEL: "Each channel was followed alone, since some layer drops those that read furthest.",
    Method.EXACT: "Every position was followed at this length, the boundary rule included.",
    Method.RASTER: "Positions and inputs are counted in raster order.",
    Method.FORMULA: "The bounds are formulas in the model's own symbols.",
}


def causality_sections(argument: Bounded, telling: Telling) -> Iterator[Section]:
    timeline = argument.timeline
    telling.explain("Position $i$ of the feature map $k$ reads no input past ", sp.Function("r_k")(_I), ".")
    telling.explain("Map 0 is the input. In a lemma, $r$ belongs to a layer's input and $r'$ to its output.")
    steps = [Step("each input is itself", equation(sp.Function("r_0")(_I), _I))]
    for number, layer in enumerate(_layers(argument, telling.general), 1):
        lemmas = sorted({telling.cite(lemma) for node in layer if (lemma := _lemma(node, timeline))})
        rule = citing(lemmas) or "it reads no input"
        bound = _bound(timeline, layer[-1], argument.lags(layer[-1]))
        steps.append(Step(rule, equation(sp.Function(f"r_{number}")(_I), bound), layer=str(layer[-1].origin)))
    allowed = _bound(timeline, timeline.graph.output, timeline.cut.latency)
    words = _HOW[argument.method] + (" Taps of weight zero are not read." if timeline.taps else "")
    telling.findings = ("The last line is about the output, which the claim lets read up to ", allowed, ". ")
    yield Section("Proof.", (words,), tuple(steps))


def _layers(argument: Bounded, general: bool) -> list[list[Node]]:
    """The nodes of each line: those of one layer, with any before it that only map each position."""
    nodes = argument.timeline.graph.nodes[1:]
    if general:
        return [[node] for node in nodes]
    lines: list[list[Node]] = [[]]
    for _, group in groupby(nodes, lambda node: node.origin.name):
        lines[-1] += (layer := list(group))
        if any(len(node.inputs) > 1 or not isinstance(node.op, Pointwise | Combine | Position) for node in layer):
            lines.append([])
    return list(filter(None, lines))


def _bound(timeline: Timeline, node: Node, lag: Lag) -> sp.Expr:
    """The last input of position i's own frame, and ``lag`` more."""
    if not isinstance(lag, sp.Expr) and math.isinf(lag):
        return sp.oo if lag > 0 else -sp.oo
    if Method.FORMULA in timeline.methods or (timeline.axes[1:] and set(timeline.strides(node)) != {1}):
        return sp.Function("end_of_frame")(_I) + lag
    stride = sp.Rational(*Fraction(timeline.strides(node)[0]).as_integer_ratio())
    if stride.p == 1:
        return sp.floor(stride * _I) + lag
    return sp.ceiling(sp.expand(stride * (_I + 1))) - 1 + lag


def _lemma(node: Node, timeline: Timeline) -> Section | None:
    """What a kind of operation reads, in words and as a formula."""
    s, d, p, u = sp.symbols("s d p u", integer=True)
    axes, latest = timeline.axes, sp.Function("max")
    match op := node.op:
        case Pad() if op.mode != "constant":
            words = "Its padding is a copy, and reads what the position b(i) that it copies does."
            return _stated(f"padding in {op.mode} mode", words, _R(sp.Function("b")(_I)))
        case Pad():
            words = "$p$ positions before the start delay all the others, and a constant reads nothing."
            return _stated("padding or cropping", words, _R(_I - p))
        case Spread():
            return _stated("inserting zeros", "With the factor $u$, the zeros read nothing.", _R(sp.floor(_I / u)))
        case Window() if any(op.size[axis] != 1 or op.stride[axis] != 1 for axis in axes):
            words = "With the stride $s$ and the dilation $d$, it reads what its taps $a$ do, whatever its weights."
            return _stated("a window", words, latest(_R(s * _I + d * _A)))
        case Scan() | Attend() if any(map(op.band, axes)):
            words = "It reads what the positions $a$ do that it has met, or that its mask lets through."
            return _stated("a scan or masked attention", words, latest(_R(_A)))
        case Reduce() if any(axis in op.axes for axis in axes):
            return _stated("a whole axis", "It reads what all its positions $a$ do.", latest(_R(_A)))
        case Resample() if any(op.tables[axis] is not None for axis in axes):
            return _stated("a table", "It reads what the positions $a$ in its row of the table do.", latest(_R(_A)))
        case Join() if op.axis in axes:
            return _stated("a join", "A piece that starts at $p$ is delayed by that much.", _R(_I - p))
        case Window() | Scan() | Attend() | Reduce() | Resample() | Join() | Pointwise() | Combine() | Broadcast():
            return _stated("a map of each position", "It reads as far as the latest of its inputs.", latest(_R(_I)))
        case Input() | Position() | Opaque():
            return None
        case _:
            assert_never(op)


def _stated(subject: str, sentence: str, bound: sp.Expr) -> Section:
    words: Words = with_letters(sentence)
    return Section(subject, words, (Step("definition", equation(_NEW(_I), bound)),))
