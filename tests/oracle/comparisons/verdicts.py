"""The verdict of ``check``, with its proof, witness, culprit and repairs."""

from zlib import crc32

import numpy as np

import symconv as sc
from tests.oracle.comparisons.geometry import is_within
from tests.oracle.comparisons.repairs import repair_faults
from tests.oracle.comparisons.witnesses import witness_fault
from tests.oracle.reference import turns
from tests.oracle.reference.placing import place
from tests.oracle.reference.truth import close, tries, truth
from tests.oracle.renderings import model_shape, render
from tests.oracle.renderings.claims import element_of, render_claim

ROUNDS = 4  # of brute force against a proof
THOROUGH = 25  # and before a claim that was not proved is called true


def sampled(case, one_in):
    return crc32(repr(case).encode()) % one_in == 0


def has_culprit(case):
    """Whether the model is a plain chain, and the claim says what should hold after each of its layers."""
    claim, pooled = case.claim, case.layers[-1].kind == "global"
    carries_over = pooled and claim.symmetry != "shift" if claim.invariance else not claim.margin
    return carries_over and not any(layer.branches for layer in case.layers)


def culprit(case, any_channels):
    """The layer after the longest start of the chain that keeps the symmetry."""
    claim = case.claim.but(invariance=False, any_channels=any_channels)
    ends = range(len(case.layers) - 1, 0, -1)
    return next((str(n) for n in ends if truth(case.but(layers=case.layers[:n], claim=claim), 2) == "true"), "0")


def offenders(case):
    """The layers that break the claim by themselves, or ``None`` unless it says what each must keep."""
    claim, nodes = case.claim, place(case)
    if case.infinite or claim.symmetry == "shift" or claim.invariance or claim.interior or claim.margin:
        return None
    if any(layer.branches or layer.group or layer.kind == "global" for layer in case.layers):
        return None
    found = []
    for node in nodes:
        offsets = [d / stride for d, stride in zip(claim.offsets, node.source.stride, strict=False)]
        if claim.slides and (
            any(d.denominator > 1 for d in offsets) or (not offsets and set(node.source.stride) != {1})
        ):
            return None
        if not claim.slides and turns.swaps_axes(claim.symmetry) and len(set(node.source.sides)) > 1:
            return None
        own = claim.but(offsets=tuple(map(int, offsets)))
        if (
            truth(
                case.but(layers=(node.layer,), claim=own, sides=node.source.sides, channels=node.source.channels),
                ROUNDS,
            )
            != "true"
        ):
            found.append(node.name)
    return found


def offender_faults(case, named, counts):
    if (expected := offenders(case)) is None:
        return
    counts["sets of offenders"] += 1
    if innocent := [name for name in named if not any(is_within(name, layer) for layer in expected)]:
        yield "offender is innocent", f"{innocent}; those at fault are {expected}"
    if missed := [layer for layer in expected if not any(is_within(name, layer) for name in named)]:
        yield "offender left out", f"{missed}; those named are {named}"


def channel_map_holds(case, channel_map):
    for symmetry, order in channel_map.items():
        (readings,) = tries(case, [element_of(symmetry, case.ndim)], np.random.default_rng(0))
        if not any(close(actual, expected[:, list(order)]) for actual, expected in readings.pairs):
            return False
    return True


def proof_faults(case, result, counts):
    answer = truth(case, ROUNDS)
    if answer != "true":
        yield "false proof", f"the claim is {answer}"
    elif result.channel_map and not case.claim.slides and not channel_map_holds(case, result.channel_map):
        yield "false proof: channel_map", str(result.channel_map)
    if sampled(case, 8):
        counts["proofs verified"] += 1
        result.proof.verify()


def refutation_faults(case, result, counts):
    if fault := witness_fault(case, result.counterexample):
        answer = truth(case, THOROUGH)
        yield "false refutation" + ": witness only" * (answer == "false"), f"{fault}; the claim is {answer}"
        return
    counts["refuted by brute force too"] += (
        truth(case, 1) == "false" or truth(case, ROUNDS) == "false"
    )  # how well it would see a false proof
    if has_culprit(case) and sampled(case, 3):
        counts["culprits"] += 1
        expected = culprit(case, any_channels=True)
        # If all that is wrong is the channels' order, the layer that brought it is to blame.
        if not is_within(result.culprit, expected) and not is_within(result.culprit, culprit(case, any_channels=False)):
            yield "culprit differs", f"{result.culprit}, not {expected}"
    yield from offender_faults(case, result.offenders, counts)
    if sampled(case, 5):
        yield from repair_faults(case, result.repairs, counts)


def compare_verdict(case, counts):
    options = {"ndim": case.ndim} if case.front_end == "layers" else {}
    result = sc.check(render(case), render_claim(case.claim), model_shape(case, case.sides), **options)
    if result.verdict == "unknown":
        answer = truth(case, THOROUGH)
        counts["empty" if answer == "empty" else "unknown"] += 1
        if answer != "empty":
            yield (
                f"unknown: {'false but unrefuted' if answer == 'false' else 'true but unproved'}",
                f"({answer}) {result.reason}",
            )
        return
    counts[result.verdict] += 1
    yield from (proof_faults if result.verdict == "proved" else refutation_faults)(case, result, counts)
