"""``Causal`` at a latency near the one that brute force sees: the verdict, the witness and the repairs."""

from math import inf
from zlib import crc32

import numpy as np

import symconv as sc
from tests.oracle.cases import every_layer
from tests.oracle.comparisons.values import TOLERANCES, is_precise
from tests.oracle.comparisons.verdicts import sampled
from tests.oracle.reference.placing import place
from tests.oracle.reference.timing import frame_ends, places, seen_latency
from tests.oracle.reference.truth import Reference
from tests.oracle.reference.weights import draw_weights, witness_weights
from tests.oracle.renderings import images_in, model_shape, render, run, usage


def latency_of(case, axes, rng, rounds):
    models = (Reference(case, draw_weights(place(case), rng)) for _ in range(rounds))
    return max(seen_latency(model, case.channels, case.sides, axes, model.strides, rng) for model in models)


def witness_fault(case, axes, latency, witness):
    x, moved = images_in(case, witness.image), images_in(case, witness.moved)
    model, position = Reference(case, witness_weights(place(case), witness.weights)), witness.position[-case.ndim :]
    plain, changed = model(x), model(moved)
    allowed = (
        places(case.sides, axes) <= frame_ends(plain.shape[2:], case.sides, axes, model.strides)[position] + latency
    )
    if not np.array_equal(x[:, :, allowed], moved[:, :, allowed]):
        return "its inputs differ where the output may read"
    # The reference sums each window alike in both runs, so any difference is a leak.
    return None if (plain != changed)[:, :, *position].any() else "it changes nothing"


def repair_faults(case, axes, repairs, rng, counts):
    strides = place(case)[-1].target.stride
    for repair in repairs:
        if repair.kind == "claim":
            seen = latency_of(case, axes, rng, 1)
        elif not is_precise(case) or any(layer.unknown for layer in every_layer(case.layers)):
            continue
        else:
            arguments = case.channels, case.sides, axes, strides, rng, TOLERANCES[case.dtype]
            seen = seen_latency(lambda x, model=repair.model: run(case, model, x), *arguments)
        counts["causal repairs"] += 1
        if seen > repair.property.latency:
            yield "wrong repair: causal", f"{repair.description}: it reads {seen} ahead"


def compare_causality(case, counts):
    if case.infinite or not place(case)[-1].target.sides or not sampled(case, 2):
        return
    rng = np.random.default_rng(crc32(repr(case).encode()))
    axes = tuple(rng.permutation(case.ndim)[: rng.choice([1, 1, 2])].tolist())
    seen = latency_of(case, axes, rng, 2)
    latency = 0 if seen == -inf else int(rng.choice([seen, seen, seen + 1, seen - 1, seen - 1, 0]))
    claim = sc.Causal([axis - case.ndim for axis in axes], latency)
    model, shape = render(case), model_shape(case, case.sides)
    options = usage(case)
    result = sc.check(model, claim, shape, max_examples=40, **options)
    counts[f"causal {'empty' if result.empty else result.verdict}"] += 1
    if result.verdict == "proved" and (seen > latency or not result.proof.verify()):
        yield "false proof: causal", f"{claim}, but it reads {seen} ahead"
    if result.verdict == "refuted":
        if fault := witness_fault(case, axes, latency, result.counterexample):
            yield "false refutation: causal", f"{claim}: {fault}"
        yield from repair_faults(case, axes, result.repairs, rng, counts)
    if result.verdict == "unknown" and not result.empty:
        yield f"causal unknown: {'false' if seen > latency else 'not seen false'}", f"{claim}: {result.reason}"
    if len(axes) == 1 and latency >= 0 and case.sides[axes[0]] > 1:
        stated = sc.analyze(model, shape, **options).latency[axes[0]]
        if stated is not None and stated <= latency and result.verdict != "proved":
            yield "wrong geometry: latency is not proved", f"{claim}, though the latency is {stated}"
