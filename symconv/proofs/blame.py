"""Finds the layers at which a failed derivation lost the symmetry."""

from collections.abc import Callable, Iterator
from functools import partial

from symconv.claims.properties import Invariance
from symconv.graph.primitives import Pad, Position
from symconv.graph.spans import intersection, padding_of
from symconv.proofs.checker.axis_rules import pooling_domain
from symconv.proofs.checker.channels import is_unsigned
from symconv.proofs.checker.conclusion import inside_margin
from symconv.proofs.checker.facts import Fault, is_aligned
from symconv.proofs.checker.replay import Derivation


def offences(derivation: Derivation, final: list[Fault]) -> list[Fault]:
    """Faults in the order of the layers, then those of the conclusion that no layer accounts for.

    Padding and lopsided windows are no faults in themselves, since a later layer may undo or crop what they did. They
    count from the layer after which the claim never holds again.
    """
    setting, links, sites, _ = derivation
    failed = [fault for site in sites for fault in site.faults]
    axes, last = range(setting.plain.ndim), len(links) - 1
    starts = [number for link, site in zip(links, sites, strict=True) if site.faults for number in link.inputs]
    lingering: list[Fault] = []
    for axis in () if setting.plain.infinite else axes:
        at_end = any(fault.axis == axis and fault.kind != "moves" for fault in final)
        loss = partial(_loss, derivation, axis)
        for number, is_first in _losing(derivation, starts + [last] * at_end, loss):
            node, kind = sites[number].moved, loss(number)
            pads = isinstance(node.op, Pad) and padding_of(node.op, axis, node.inputs[0].sides[axis])
            if kind and (is_first or (kind == "boundary" and pads and not setting.turns(axis))):
                lingering.append(Fault(node, kind, axis))
    if any(fault.kind == "channels" for fault in final):
        permutes = partial(_permutes, derivation)
        lingering += [Fault(sites[n].moved, "permutes") for n, first in _losing(derivation, [last], permutes) if first]
    # A global pool does no harm of its own where a layer before it has disturbed the values that it pools.
    disturbed = {fault.axis for fault in lingering if setting.wraps or setting.framed or setting.turns(fault.axis or 0)}
    failed = [fault for fault in failed if fault.kind != "global" or fault.axis not in disturbed]
    guilty = {fault.node.origin for fault in failed}
    place = {node: number for number, node in enumerate(setting.moved.nodes)}
    found = sorted(failed + [f for f in lingering if f.node.origin not in guilty], key=lambda fault: place[fault.node])
    return found + [fault for fault in final if not found or fault.kind == "moves"]


def _losing(derivation: Derivation, starts: list[int], lost: Callable[[int], object]) -> Iterator[tuple[int, bool]]:
    """The links from which the claim stays ``lost`` up to a start, and whether it still held at their inputs."""
    reached = set(starts)
    for number in reversed(range(len(derivation.links))):
        if number in reached and lost(number):
            inputs = derivation.links[number].inputs
            reached.update(inputs)
            yield number, not any(map(lost, inputs))


def _permutes(derivation: Derivation, number: int) -> bool:
    channels = derivation.facts[number].channels
    return not is_unsigned(channels) if derivation.setting.claim.channels == "any" else channels is not None


def _loss(derivation: Derivation, axis: int, number: int) -> str | None:
    """How the claim fails along an axis if the model is cut off after a link."""
    setting, site, track = derivation.setting, derivation.sites[number], derivation.facts[number].tracks[axis]
    claim, sign = setting.claim, setting.turning.signs[axis]
    sides = tuple(node.sides[k] for node, k in site.axes(axis))
    if track.offset is None or isinstance(site.moved.op, Position):
        return None
    compared = inside_margin(site.moved, axis, claim.margin)
    if not claim.interior and any(intersection(spans, compared) for spans in track.unknown):
        return "boundary"
    keeps_values = pooling_domain(track._replace(unknown=((), ())), sign, (sides[0], sides[1]))
    if setting.turns(axis):
        holds = keeps_values if isinstance(claim, Invariance) else is_aligned(track, sign, (sides[0], sides[1]))
        return None if holds else "skew"
    if keeps_values or not (setting.wraps or setting.framed):
        return None
    if setting.framed:
        return "cut" if track.support else "background"
    return None if isinstance(site.moved.op, Pad) and site.moved.op.mode == "circular" else "seam"
