"""Finds a certificate: which nodes of the two runs go together, and how their channels do. It is not trusted."""

from collections.abc import Iterator
from functools import partial

from symconv.graph.nodes import Node
from symconv.graph.primitives import Position
from symconv.proofs.checker.facts import Setting, Site, Track
from symconv.proofs.checker.replay import Derivation, Link
from symconv.proofs.checker.rules import infer, signature, takes_any_order
from symconv.proofs.matching import match

_MOST_PAIRS_PER_NODE = 16

Pair = tuple[Node, Node]


class _Attempt:
    """A derivation in the making."""

    def __init__(self, setting: Setting) -> None:
        self.derivation = Derivation(setting, [], [], [])
        self.linked: dict[Pair, int] = {}
        self.numbers = {node: n for graph in (setting.moved, setting.plain) for n, node in enumerate(graph.nodes)}
        self._joins = {x: node for node in setting.moved.nodes for x in node.inputs if isinstance(x.op, Position)}

    def link(self, moved: Node, plain: Node, pairing: tuple[int, ...], *, despite_faults: bool) -> None:
        setting, links, sites, facts = self.derivation
        inputs = tuple([self.linked[x, plain.inputs[number]] for x, number in zip(moved.inputs, pairing, strict=True)])
        likely = [setting.output_channels] if setting.output_channels else []
        tracks = self._tracks_beside(moved) if moved in self._joins else None
        site = Site(setting, moved, plain, [facts[n] for n in inputs], pairing, partial(match, likely=likely), tracks)
        fact = infer(site)
        if despite_faults or not site.faults:
            self.linked[moved, plain] = len(links)
            links.append(Link(self.numbers[moved], self.numbers[plain], inputs, pairing, fact.channels, tracks))
            sites.append(site)
            facts.append(fact)

    def _tracks_beside(self, constant: Node) -> tuple[Track, ...] | None:
        """A constant has to move as the tensor that it is joined to does."""
        beside = [x for x in self._joins[constant].inputs if not isinstance(x.op, Position)]
        found = (number for (moved, _), number in self.linked.items() if moved in beside)
        return next((self.derivation.facts[number].tracks for number in found), None)


def in_step(setting: Setting) -> Derivation | None:
    """Pair each node with itself in the other run, going on past faults; ``None`` if the runs differ in structure."""
    attempt = _Attempt(setting)
    if len(setting.moved.nodes) != len(setting.plain.nodes):
        return None
    for moved, plain in zip(setting.moved.nodes, setting.plain.nodes, strict=True):
        if moved is not plain and [attempt.numbers[x] for x in moved.inputs] != [
            attempt.numbers[x] for x in plain.inputs
        ]:
            return None
        attempt.link(moved, plain, tuple(range(len(moved.inputs))), despite_faults=True)
    return attempt.derivation


def with_swapped_branches(setting: Setting) -> Derivation | None:
    """Let a turn exchange branches, as it does the two gradients of an edge detector; ``None`` if that fails too."""
    attempt = _Attempt(setting)
    for moved, plain in sorted(_candidates(setting), key=lambda pair: [attempt.numbers[node] for node in pair]):
        pairing: list[int] = []
        for number, x in enumerate(moved.inputs):
            options = (
                k for k in _options(moved, number) if k not in pairing and (x, plain.inputs[k]) in attempt.linked
            )
            pairing += list(options)[:1]
        if len(pairing) == len(moved.inputs):
            attempt.link(moved, plain, tuple(pairing), despite_faults=False)
    return attempt.derivation if (setting.moved.output, setting.plain.output) in attempt.linked else None


def _options(node: Node, number: int) -> Iterator[int]:
    """The plain inputs that a moved input may go with, its own place first."""
    yield number
    if 1 < len(node.inputs) <= _MOST_PAIRS_PER_NODE and takes_any_order(node.op, len(node.inputs)):
        yield from (other for other in range(len(node.inputs)) if other != number)


def _candidates(setting: Setting) -> set[Pair]:
    """The pairs of like nodes that the outputs may need, or none if that adds nothing or too much."""
    pending = [(setting.moved.output, setting.plain.output)]
    found: set[Pair] = set()
    while pending and len(found) <= _MOST_PAIRS_PER_NODE * len(setting.plain.nodes):
        moved, plain = pair = pending.pop()
        likeness = [(signature(node.op), node.channels, len(node.inputs)) for node in pair]
        if pair not in found and likeness[0] == likeness[1]:
            found.add(pair)
            pending += [(x, plain.inputs[k]) for number, x in enumerate(moved.inputs) for k in _options(moved, number)]
    in_place = set(zip(setting.moved.nodes, setting.plain.nodes, strict=False))
    return set() if pending or found <= in_place else found
