"""The same network with several inputs and outputs: its channels come apart, and an earlier map is returned too."""

from random import Random
from types import SimpleNamespace

import numpy as np

import symconv as sc
from tests.oracle.comparisons.geometry import geometry_faults
from tests.oracle.comparisons.values import TOLERANCES, is_precise, sample
from tests.oracle.comparisons.verdicts import ROUNDS, sampled
from tests.oracle.comparisons.witnesses import witness_fault
from tests.oracle.reference.truth import close, truth
from tests.oracle.renderings import front_end
from tests.oracle.renderings.claims import render_claim


def apart(x):
    return {"first": x[:, :1], "rest": x[:, 1:]}


def joined(inputs):
    return np.concatenate([inputs["first"], inputs["rest"]], 1)


def verdict_faults(parts, result):
    if result.verdict == "proved":
        if failing := [name for name, part in parts.items() if truth(part, ROUNDS) == "false"]:
            yield "false proof: several outputs", f"the claim is false of {failing}"
    elif (found := result.counterexample) is not None:
        witness = SimpleNamespace(
            symmetry=found.symmetry,
            weights={},
            image=joined(found.image),
            moved=joined(found.moved),
            actual=found.actual,
            expected=found.expected,
        )
        if fault := witness_fault(parts[result.output], witness):
            yield "false refutation: several outputs", f"of {result.output}, {fault}"


def compare_ports(case, counts):
    if case.front_end == "layers" or case.channels == 1 or not case.layers[1:] or not sampled(case, 3):
        return
    if case.claim.invariance or not is_precise(case):
        return
    rng = Random(repr(case))
    count = rng.randrange(1, len(case.layers))
    parts = {"early": case.but(layers=case.layers[:count]), "late": case}
    model, inputs = front_end(case).render_with_ports(case, count), apart(sample(case)[0].astype(case.dtype))
    shapes, axes = {name: x.shape for name, x in inputs.items()}, tuple(range(2, 2 + case.ndim))
    counts["models with several inputs and outputs"] += 1
    yield from verdict_faults(parts, sc.check(model, render_claim(case.claim), shapes, axes=axes, max_examples=40))
    found = sc.analyze(model, shapes, axes=axes)
    for name, part in parts.items():
        yield from geometry_faults(part, found[name], counts)
    outputs = sc.plan_tiles(model, shapes, tile=tuple(n // 2 + 1 for n in case.sides), axes=axes).run(inputs)
    for name, part in parts.items():
        if not close(sample(part)[1], np.asarray(outputs[name]), TOLERANCES[case.dtype]):
            yield "wrong tiles: of several outputs", name
