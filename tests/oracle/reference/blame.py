"""Which layers break a false claim, by trying parts of the chain as models of their own. A block is one layer."""

from functools import lru_cache

import numpy as np

from tests.oracle.cases import WEIGHTED, Layer, every_layer, rebuilt
from tests.oracle.reference import geometry, turns
from tests.oracle.reference.placing import fits, place, trunk
from tests.oracle.reference.truth import decide, elements, tries, truth

EXACT, PERMUTED, SIGNED = ({"any_channels": n > 0, "any_signs": n > 1} for n in range(3))
# It is invariant just if the maps before it hold the same values.
ANY_POOL = (Layer("activation", "sigmoid"), Layer("global", "mean"))

truth_of = lru_cache(512)(truth)


def is_pooled(case):
    return case.layers[-1].kind == "global"


def has_blame(case):
    """Whether the definitions say which layers are at fault."""
    claim = case.claim
    if claim.invariance and not is_pooled(case):
        return False  # it fails through no layer's fault
    if case.infinite and not claim.slides:  # nothing ties a formula's origin to the centre of a turn of some layers
        return all(layer.op != "checker" for layer in every_layer(case.layers))
    if case.infinite or claim.offsets or not (claim.slides or claim.interior or claim.margin):
        return True
    # Under an element for which the whole model compares nothing, a part of it may still fail.
    rng = np.random.default_rng(0)
    chosen = elements(claim, case.sides, rng)[: 2 * case.ndim if claim.slides else None]
    return all(decide(claim, [[readings]]) != "empty" for readings in tries(case, chosen, rng))


def cut_off(case, stop):
    """The ways to ask whether the claim still holds after ``stop`` layers: an invariance leaves more than one."""
    start = case.but(layers=case.layers[:stop])
    if not case.claim.invariance or stop == len(case.layers):
        return [start] * (3 if case.claim.invariance else 1)
    pooled = start.but(layers=start.layers + case.layers[-1:])
    generally = start.but(layers=start.layers + ANY_POOL)
    following = start.but(claim=case.claim.but(invariance=False))
    if case.infinite:
        return [following, following, pooled if case.layers[-1].op == "max" else following]
    return [generally if case.claim.symmetry == "shift" else following, generally, pooled]


def culprits(case, rounds):
    """The layer after the longest start of the chain that keeps the symmetry, in each reading that the manual allows.

    A permutation of the channels is to blame unless it is pooled away. A change of sign is to blame unless the layer
    that it reaches is at fault anyway. A start that compares nothing, or a fraction of a pixel, may count either way.
    """
    count = len(case.layers)
    for channels in (PERMUTED, EXACT, SIGNED):
        for starts in zip(*(cut_off(case, stop) for stop in range(1, count + 1)), strict=True):
            for number in range(count, -1, -1):
                start = starts[number - 1]
                answer = truth_of(start.but(claim=start.claim.but(**channels)), rounds) if number else "true"
                if answer != "false" and number < count and not is_excused(case, number, channels, rounds):
                    yield str(number)
                if answer == "true":
                    break


def is_culprit(case, number, rounds):
    """It may also lie past the first of the ``culprits``, if all before it would be sound with the model mended."""
    if str(number) in culprits(case, rounds):
        return True
    other, first = mended(case), min(map(int, culprits(case, rounds)), default=number)
    other = other.but(layers=case.layers[:number] + other.layers[number:])
    return (
        first < number
        and other != case
        and alone(case, number, number + 1, EXACT, rounds) != "true"
        and all(is_innocent(other, earlier, rounds) for earlier in range(first, number))
    )


def mended(case):
    """With symmetric kernels, or with a shift by whole periods."""
    if not case.claim.slides:
        other = case.but(layers=rebuilt(case.layers, lambda layer: with_symmetric_kernel(case, layer)))
        return other if fits(other) else case
    periods = [geometry.lattice(trunk(place(case)), axis) for axis in range(case.ndim)]
    offsets = [d if d % p == 0 else p for d, p in zip(case.claim.offsets or [1] * case.ndim, periods, strict=True)]
    return case.but(claim=case.claim.but(offsets=tuple(offsets)))


def is_excused(case, number, channels, rounds):
    if channels is SIGNED:
        return alone(case, number, number + 1, EXACT, rounds) == "true"
    is_pooled_away = case.layers[number].kind == "lift" and any(x.kind == "group_pool" for x in case.layers[number:])
    return channels is EXACT and is_pooled_away and alone(case, number, number + 1, PERMUTED, rounds) == "true"


def alone(case, start, stop, channels, rounds, layers=None):
    """Whether some layers keep the symmetry by themselves, or ``None`` if the claim does not say what that means."""
    claim, source = case.claim, place(case)[start].source
    if claim.margin or (claim.invariance and claim.symmetry == "shift" and not case.infinite):
        return None
    if is_oriented(case.layers[:start]) or not source.sides:
        return None
    offsets = [d / stride for d, stride in zip(claim.offsets, source.stride, strict=False)]
    if claim.slides and (any(d.denominator > 1 for d in offsets) or (not offsets and set(source.stride) != {1})):
        return None
    if not claim.slides and turns.swaps_axes(claim.symmetry) and not is_alike_when_turned(case, start):
        return None
    own = claim.but(
        offsets=tuple(map(int, offsets)), invariance=stop == len(case.layers) and claim.invariance, **channels
    )
    sides = case.sides if case.infinite else source.sides
    part = case.but(layers=layers or case.layers[start:stop], claim=own, sides=sides, channels=source.channels)
    if own.invariance and case.infinite and case.layers[-1].op == "sum" and start:
        return None  # the background is that of the layers before
    shapes = [] if claim.slides or case.infinite else turned_sides(part)
    return truth_of(part, rounds) if fits(part) and all(fits(part, own) for own in shapes) else None


def is_oriented(layers):
    """Whether channels stand for orientations after these layers, or might."""
    kinds = [layer.kind for layer in every_layer(layers) if layer.kind in ("lift", "group_conv", "group_pool")]
    return bool(kinds) and (kinds[-1] != "group_pool" or any(layer.branches for layer in layers))


def turned_sides(case):
    return [tuple(map(int, abs(g) @ case.sides)) for g in turns.claimed(case.claim.symmetry, case.ndim)]


def is_alike_when_turned(case, number):
    """Whether a layer of the moved run gets the turned shape of what it gets in the plain one."""
    if case.infinite:
        return True
    own = case.but(sides=place(case)[number].source.sides)
    return [place(case, sides)[number].source.sides for sides in turned_sides(case)] == turned_sides(own)


def stretches(case, number):
    """Each run of layers that holds this one, the shortest first."""
    pairs = [(start, stop) for start in range(number + 1) for stop in range(number + 1, len(case.layers) + 1)]
    return sorted(pairs, key=lambda pair: pair[1] - pair[0])


def is_innocent(case, number, rounds):
    """Whether a layer keeps the symmetry, alone or together with its neighbours."""
    return any(alone(case, *pair, EXACT, rounds) == "true" for pair in stretches(case, number))


def is_offender(case, number, rounds):
    """Whether it breaks the symmetry alone, and no neighbours undo that, even with their kernels made symmetric."""
    if case.claim.invariance or alone(case, number, number + 1, SIGNED, rounds) != "false":
        return False
    other = mended(case).layers
    return all(
        alone(case, start, stop, SIGNED, rounds, layers[start:stop]) in ("false", None)
        for start, stop in stretches(case, number)
        for layers in {case.layers, (*other[:number], case.layers[number], *other[number + 1 :])}
    )


def with_symmetric_kernel(case, layer):
    is_mendable = layer.kind in WEIGHTED and not (layer.group or layer.kind == "local" or case.claim.slides)
    return layer.but(tied=case.claim.symmetry, flaw="") if is_mendable else layer
