"""The verdict of ``check``, with its proof, witness, culprit and repairs."""

from zlib import crc32

import numpy as np

import symconv as sc
from tests.oracle.comparisons.blame import blame_faults
from tests.oracle.comparisons.repairs import repair_faults
from tests.oracle.comparisons.witnesses import THOROUGH, witness_fault
from tests.oracle.reference.placing import place
from tests.oracle.reference.truth import close, elements, moved_images, tries, truth
from tests.oracle.renderings import model_shape, render, usage
from tests.oracle.renderings.claims import element_of, render_claim

ROUNDS = 4  # of brute force against a proof


def sampled(case, one_in):
    return crc32(repr(case).encode()) % one_in == 0


def channel_map_holds(case, channel_map):
    for symmetry, order in channel_map.items():
        (readings,) = tries(case, [element_of(symmetry, case.ndim)], np.random.default_rng(0))
        if not any(close(actual, expected[:, list(order)]) for actual, expected in readings.pairs):
            return False
    return True


def proof_faults(case, result, counts):
    answer = truth(case, ROUNDS)
    is_one_map = result.channel_map and {*map(len, result.channel_map.values())} == {place(case)[-1].target.channels}
    if answer != "true":
        yield "false proof", f"the claim is {answer}"
    elif is_one_map and not case.claim.slides and not channel_map_holds(case, result.channel_map):
        yield "false proof: channel_map", str(result.channel_map)
    if sampled(case, 8):
        counts["proofs verified"] += 1
        result.proof.verify()


def refutation_faults(case, result, counts):
    if fault := witness_fault(case, result.counterexample):
        answer = truth(case, THOROUGH)
        yield "false refutation" + ": witness only" * (answer == "false"), f"{fault}; the claim is {answer}"
        return
    # This tells how well brute force would see a false proof.
    counts["refuted by brute force too"] += truth(case, 1) == "false" or truth(case, ROUNDS) == "false"
    yield from blame_faults(case, result, counts)
    if sampled(case, 5):
        yield from repair_faults(case, result.repairs, counts)


def moves_nothing(case):
    """Whether the symmetry leaves every input as it is, so that a test of it compares nothing."""
    if case.infinite or case.claim.symmetry == "shift":
        return False
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 1, *case.sides))
    return all(np.array_equal(*moved_images(case.claim, g, x, rng)) for g in elements(case.claim, case.sides, rng))


def compare_verdict(case, counts):
    result = sc.check(render(case), render_claim(case.claim), model_shape(case, case.sides), **usage(case))
    if result.verdict == "unknown":
        answer = "empty" if result.empty and moves_nothing(case) else truth(case, THOROUGH)
        counts["empty" if answer == "empty" else "unknown"] += 1
        if answer != "empty":
            yield (
                f"unknown: {'false but unrefuted' if answer == 'false' else 'true but unproved'}",
                f"({answer}) {result.reason}",
            )
        return
    counts[result.verdict] += 1
    yield from (proof_faults if result.verdict == "proved" else refutation_faults)(case, result, counts)
