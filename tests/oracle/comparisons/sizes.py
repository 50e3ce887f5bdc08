"""The set of sizes at which a claim is proved, at many small sizes and at some large ones."""

import math
from functools import partial
from zlib import crc32

import numpy as np

import symconv as sc
from tests.oracle.cases import every_layer
from tests.oracle.comparisons.verdicts import sampled
from tests.oracle.comparisons.witnesses import witness_fault
from tests.oracle.reference.blame import turned_sides
from tests.oracle.reference.placing import every_node, fits, place
from tests.oracle.reference.truth import truth
from tests.oracle.renderings import model_shape, render, usage
from tests.oracle.renderings.claims import render_claim

SMALL = 8  # sizes that are tried by brute force
LARGE = {1: 700, 2: 30, 3: 9}  # a side that brute force still reaches, by the number of axes
MOST_PIXELS = 20_000  # in all the maps of one run by brute force
HUGE = 10**6  # and one at which only the prover for a single size can be asked
HUGE_WHEN_TRACED = {1: 1000, 2: 200, 3: 40}  # a trace at one size computes its masks, coordinates and buffers


def has_narrow_map(case, sides):
    nodes = every_node(place(case, sides))
    return any(1 in own for node in nodes for own in (node.source.sides, node.target.sides))


def is_affordable(case, sides):
    return sum(math.prod(node.target.sides) for node in every_node(place(case, sides))) < MOST_PIXELS


def drawn_sides(case, rng, start, count):
    """Each is near ``start`` and, now and then, has equal sides."""
    for _ in range(count):
        sides = rng.integers(start, start + 24 // case.ndim, case.ndim)
        yield tuple(map(int, sides if rng.random() < 0.7 else np.full_like(sides, sides[0])))


def open_witness_faults(case, witness):
    sides = witness.image.shape[-case.ndim :]
    if not fits(case, sides):
        return  # layers reflect more often than the reference does
    if fault := witness_fault(case.but(sides=sides), witness):
        yield "false refutation: every size", f"at {sides}, {fault}"


def compare_sizes(case, counts):
    if case.infinite or any(layer.kind == "local" or layer.chunks > 1 for layer in every_layer(case.layers)):
        return  # such a model is made for one size
    model, claim, rng = render(case), render_claim(case.claim), np.random.default_rng(crc32(repr(case).encode()))

    def ask(verb, sides):
        return verb(model, claim, model_shape(case, sides), **usage(case))

    try:
        result = ask(partial(sc.check, max_examples=40) if sampled(case, 11) else sc.prove, (None,) * case.ndim)
    except sc.SymconvError as error:
        if "takes no size" not in str(error):
            raise
        return
    counts["sets of sizes"] += 1
    counts[f"{result.verdict} at open sides"] += 1
    if result.verdict == "proved" and sampled(case, 7):
        result.proof.verify()
    if result.verdict == "refuted":
        yield from open_witness_faults(case, result.counterexample)
    tried = [case.sides, *drawn_sides(case, rng, 1, SMALL), *drawn_sides(case, rng, LARGE[case.ndim], 2)]
    for sides in dict.fromkeys(tried):
        if not fits(case, sides) or not is_affordable(case, sides):
            continue
        if model_shape(case, sides) in result.sizes:
            counts["proved sizes tried by brute force"] += 1
            if (answer := truth(case.but(sides=sides))) != "true":
                yield "proved size is empty" if answer == "empty" else "wrong sizes", f"{answer} at {sides}"
        elif result.verdict == "proved" and not has_narrow_map(case, sides) and is_false(case, sides):
            yield "false proof: every size", f"false at {sides}"
    huge = HUGE if case.front_end == "layers" else HUGE_WHEN_TRACED[case.ndim]
    for sides in drawn_sides(case, rng, huge, 1):
        if (
            model_shape(case, sides) in result.sizes
            and (verdict := verdict_of(partial(ask, sc.prove, sides))) != "proved"
        ):
            yield "proved size is not proved alone", f"{verdict} at {sides}"


def is_false(case, sides):
    case = case.but(sides=sides)
    return (case.claim.slides or all(fits(case, own) for own in turned_sides(case))) and truth(case) == "false"


def verdict_of(ask):
    try:
        return ask().verdict
    except sc.SymconvError:
        return "rejected"
