"""Finds a certificate: which nodes of the two runs go together, and how their channels do. It is not trusted."""

from collections.abc import Sequence

import numpy as np

from symconv.graph.nodes import Node
from symconv.graph.primitives import Position, Window
from symconv.proofs.checker.axis_rules import is_reversal
from symconv.proofs.checker.channels import ChannelMap, Comparison, Mixing, permutation, spelled_out
from symconv.proofs.checker.conclusion import conclude
from symconv.proofs.checker.facts import Setting, Site, Track, is_aligned
from symconv.proofs.checker.regrouping import exchange_sign
from symconv.proofs.checker.replay import Derivation, Link
from symconv.proofs.checker.rules import infer, premises, signature
from symconv.proofs.matching import match, wanted_order

_MOST_PAIRS_PER_NODE = 16
_MOST_KERNELS_REORDERED = 2**16  # each is looked up in Python

Pair = tuple[Node, Node]


class _Attempt:
    """A derivation in the making. Where filters repeat, it permutes each run of channels by one of ``patterns``."""

    def __init__(self, setting: Setting, patterns: Sequence[np.ndarray] = ()) -> None:
        self.derivation = Derivation(setting, [], [], [])
        self.linked: dict[Pair, int] = {}
        self.numbers = {node: n for graph in (setting.moved, setting.plain) for n, node in enumerate(graph.nodes)}
        self.mismatch: tuple[Site, Comparison] | None = None
        self._patterns = patterns
        self._joins = {x: node for node in setting.moved.nodes for x in node.inputs if isinstance(x.op, Position)}

    def link(self, pair: Pair, pairing: tuple[int, ...], alone: int | None = None, *, despite_faults: bool) -> None:
        setting, links, sites, facts = self.derivation
        (moved, plain), compared = pair, []
        inputs = tuple([self.linked[premise] for premise in premises(moved, plain, pairing, alone) or ()])
        tracks = self._tracks_beside(moved) if moved in self._joins else None

        def guess(comparison: Comparison) -> ChannelMap:
            compared.append(comparison)
            repeated = [_repeated(pattern, moved.channels) for pattern in self._patterns]
            return match(comparison, [channels for channels in (setting.output_channels, *repeated) if channels])

        site = Site(setting, *pair, [facts[n] for n in inputs], pairing, guess, tracks, bool(self._patterns), alone)
        fact = infer(site)
        if despite_faults or not site.faults:
            self.linked[pair] = len(links)
            links.append(Link(self.numbers[moved], self.numbers[plain], inputs, pairing, fact.channels, tracks, alone))
            sites.append(site)
            facts.append(fact)
        elif compared and moved.origin == plain.origin and isinstance(moved.op, Window):
            self.mismatch = self.mismatch or (site, compared[0])
        compared.clear()

    def link_all(self, pairs: set[Pair], *, turned: bool) -> bool:
        """Link what can be linked, and tell whether that proves the claim. See :meth:`_misfit` for ``turned``."""
        for pair in sorted(pairs, key=lambda pair: [self.numbers[node] for node in pair]):
            moved, plain = pair
            if (alone := _reversing_run(pair)) is not None:
                if all(premise in self.linked for premise in premises(moved, plain, (), alone) or ()):
                    self.link(pair, (), alone, despite_faults=False)
                continue
            pairing: list[int] = []
            for number, x in enumerate(moved.inputs):
                options = [
                    k for k in _options(moved, number) if k not in pairing and (x, plain.inputs[k]) in self.linked
                ]
                misfits = {k: self._misfit(self.linked[x, plain.inputs[k]], turned) for k in options if options[1:]}
                pairing += sorted(options, key=lambda k: misfits.get(k, 0))[:1]
            if len(pairing) == len(moved.inputs):
                self.link(pair, tuple(pairing), despite_faults=False)
        setting, _, _, facts = self.derivation
        return (setting.moved.output, setting.plain.output) in self.linked and not conclude(setting, facts[-1]).faults

    def _misfit(self, number: int, turned: bool) -> int:
        """How far a fact is from pairing end with end, reversed as the claim says or, unless ``turned``, not at all."""
        setting, _, sites, facts = self.derivation
        misfit = 0
        for axis, (track, sign) in enumerate(zip(facts[number].tracks, facts[number].signs, strict=True)):
            moved, plain = (node.sides[k] for node, k in sites[number].axes(axis))
            misfit += not is_aligned(track, sign, (moved, plain))
            misfit += sign != (setting.turning.signs[axis] if turned else 1)
        return misfit

    def _tracks_beside(self, constant: Node) -> tuple[Track, ...] | None:
        """A constant has to move as the tensor that it is joined to does."""
        beside = [x for x in self._joins[constant].inputs if not isinstance(x.op, Position)]
        found = (number for (moved, _), number in self.linked.items() if moved in beside)
        return next((self.derivation.facts[number].tracks for number in found), None)


def in_step(setting: Setting, *, exchanging: bool = False) -> Derivation | None:
    """Pair each node with itself in the other run, going on past faults; ``None`` if the runs differ in structure.

    With ``exchanging``, parts that hold once their branches change places are linked so, and take no blame.
    """
    attempt = _Attempt(setting)
    if len(setting.moved.nodes) != len(setting.plain.nodes):
        return None
    if exchanging:
        attempt.link_all(_candidates(setting), turned=True)
    for pair in zip(setting.moved.nodes, setting.plain.nodes, strict=True):
        own, other = ([attempt.numbers[x] for x in node.inputs] for node in pair)
        if own != other:
            return None
        if pair not in attempt.linked:
            attempt.link(pair, tuple(range(len(own))), despite_faults=True)
    return _needed(attempt.derivation, attempt.linked[pair]) if exchanging else attempt.derivation


def _needed(derivation: Derivation, last: int) -> Derivation:
    """The links that the one numbered ``last`` rests on."""
    setting, links, sites, facts = derivation
    needed = {last}
    for number in reversed(range(last + 1)):
        needed.update(links[number].inputs if number in needed else ())
    places = {number: place for place, number in enumerate(sorted(needed))}
    kept = [links[number]._replace(inputs=tuple(places[x] for x in links[number].inputs)) for number in places]
    return Derivation(setting, kept, [sites[number] for number in places], [facts[number] for number in places])


def with_swapped_branches(setting: Setting) -> Derivation | None:
    """A second try, which lets more change places; ``None`` if that fails too.

    A turn may exchange branches, as it does the two gradients of an edge detector; an image with its own reversal, as
    in averaging over flips; or channels that are copies of each other.
    """
    reverses = any(map(is_reversal, setting.plain.nodes))
    if not (reverses or any(map(setting.turns, range(setting.plain.ndim)))):
        return None
    pairs, attempt = _candidates(setting), _Attempt(setting)
    if attempt.link_all(pairs, turned=True):
        return attempt.derivation
    patterns = _patterns(setting, attempt.mismatch)
    retry = _Attempt(setting, patterns)
    return retry.derivation if (patterns or reverses) and retry.link_all(pairs, turned=not reverses) else None


def _patterns(setting: Setting, mismatch: tuple[Site, Comparison] | None) -> list[np.ndarray]:
    """The shortest run of the permutation that a convolution which failed, or else the claim, would have needed."""
    wanted = setting.output_channels
    if mismatch is not None:
        site, comparison = mismatch
        before, width = site.inputs[0].channels, site.moved.inputs[0].channels
        if (
            site.ops[0].groups > 1
            or isinstance(before, Mixing)
            or width * site.moved.channels > _MOST_KERNELS_REORDERED
        ):
            return []
        order = wanted_order(comparison, width)
        wanted = order and permutation(order.source[spelled_out(before, width).source])
    if wanted is None or isinstance(wanted, Mixing):
        return []
    count = len(wanted.source)
    runs = (wanted.source[:length] for length in range(1, count + 1) if count % length == 0)
    return [
        next(run for run in runs if np.array_equal(spelled_out(_repeated(run, count), count).source, wanted.source))
    ]


def _repeated(pattern: np.ndarray, count: int) -> ChannelMap:
    return permutation((np.arange(0, count, len(pattern))[:, None] + pattern).ravel())


def _reversing_run(pair: Pair) -> int | None:
    return next((run for run, node in enumerate(pair) if is_reversal(node)), None)


def _options(node: Node, number: int) -> list[int]:
    """The plain inputs that a moved input may go with, its own place first."""
    count = len(node.inputs)
    movable = 1 < count <= _MOST_PAIRS_PER_NODE and exchange_sign(node.op, count)
    return [number, *(other for other in range(count) if movable and other != number)]


def _candidates(setting: Setting) -> set[Pair]:
    """The pairs of like nodes that the outputs may need, or none if they are too many."""
    pending = [(setting.moved.output, setting.plain.output)]
    seen: set[Pair] = set()
    found: set[Pair] = set()
    while pending and len(found) <= _MOST_PAIRS_PER_NODE * len(setting.plain.nodes):
        moved, plain = pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        if (alone := _reversing_run(pair)) is not None:
            pending += premises(moved, plain, (), alone) or ()
        elif len({(signature(node.op), node.channels, len(node.inputs)) for node in pair}) == 1:
            pending += [(x, plain.inputs[k]) for number, x in enumerate(moved.inputs) for k in _options(moved, number)]
        else:
            continue
        found.add(pair)
    return set() if pending else found
