"""The set of sizes at which a claim is proved, at many small sizes and at some large ones."""

import math
from zlib import crc32

import numpy as np

import symconv as sc
from tests.oracle.cases import every_layer
from tests.oracle.reference.placing import every_node, fits, place
from tests.oracle.reference.truth import truth
from tests.oracle.renderings import render
from tests.oracle.renderings.claims import render_claim

SMALL = 8  # sizes that are tried by brute force
LARGE = {1: 700, 2: 30, 3: 9}  # a side that brute force still reaches, by the number of axes
MOST_PIXELS = 20_000  # in all the maps of one run by brute force
HUGE = 10**6  # and one at which only the prover for a single size can be asked


def shape_of(case, sides):
    return (
        (*[case.channels] * (case.channels > 1), *sides) if case.front_end == "layers" else (1, case.channels, *sides)
    )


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


def compare_sizes(case, counts):
    if case.infinite or any(layer.kind == "local" or layer.chunks > 1 for layer in every_layer(case.layers)):
        return  # such a model is made for one size
    model, claim, rng = render(case), render_claim(case.claim), np.random.default_rng(crc32(repr(case).encode()))
    options = {"ndim": case.ndim} if case.front_end == "layers" else {}

    def verdict_at(sides):
        try:
            return sc.prove(model, claim, shape_of(case, sides), **options).verdict
        except sc.SymconvError:
            return "rejected"

    try:
        result = sc.prove(model, claim, shape_of(case, (None,) * case.ndim), **options)
    except sc.SymconvError as error:
        if "takes no size" not in str(error):
            raise
        return
    counts["sets of sizes"] += 1
    if result.verdict == "proved":
        counts["proved at every size"] += result.proof.verify()
    tried = [case.sides, *drawn_sides(case, rng, 1, SMALL), *drawn_sides(case, rng, LARGE[case.ndim], 2)]
    for sides in dict.fromkeys(tried):
        is_listed = shape_of(case, sides) in result.sizes
        if not fits(case, sides) or not is_affordable(case, sides):
            continue
        if is_listed:
            counts["proved sizes tried by brute force"] += 1
            if (answer := truth(case.but(sides=sides))) != "true":
                yield "proved size is empty" if answer == "empty" else "false proof: sizes", f"{answer} at {sides}"
        elif not has_narrow_map(case, sides):
            verdict = verdict_at(sides)
            if result.verdict == "proved" and verdict == "unknown" and truth(case.but(sides=sides)) == "false":
                yield "false proof: every size", f"false at {sides}"
            counts["sizes that are proved only alone"] += verdict == "proved"
    for sides in drawn_sides(case, rng, HUGE, 2):
        if shape_of(case, sides) in result.sizes and (verdict := verdict_at(sides)) != "proved":
            yield "proved size is not proved alone", f"{verdict} at {sides}"
