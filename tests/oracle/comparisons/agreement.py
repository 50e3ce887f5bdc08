"""``Agrees`` between a model and a variant of it: in other chunks, with one change, or cut into tiles."""

from itertools import pairwise
from random import Random

import numpy as np

import symconv as sc
from tests.oracle.cases import every_layer, rebuilt
from tests.oracle.comparisons.values import with_numbers
from tests.oracle.comparisons.verdicts import sampled
from tests.oracle.reference import geometry
from tests.oracle.reference.placing import fits, place
from tests.oracle.reference.truth import Reference, close, random_images
from tests.oracle.reference.weights import draw_weights
from tests.oracle.renderings import images_in, model_shape, render, usage
from tests.oracle.strategy import Draft, in_chunks, with_one_change


def reference_of(case):
    return Reference(case, draw_weights(place(case)))


def varied(case, rng):
    """The model and the reference of a variant, or ``None`` if the one that was drawn does not fit."""
    draft = Draft(rng, case, False, rng.random() < 0.7, 0)
    if case.front_end == "pytorch" and not any(x.is_global for x in every_layer(case.layers)) and rng.random() < 0.6:
        layers = rebuilt(case.layers, lambda layer: in_chunks(draft, layer) if layer.chunks == 1 else whole(layer))
    else:
        layers = case.layers if rng.random() < 0.3 else with_one_change(draft, case.layers)
    variant = case.but(layers=layers)
    return (render.__wrapped__(variant), reference_of(variant)) if fits(variant) else None


def whole(layer):
    return layer.but(chunks=1, flaw="" if layer.flaw == "negated" else layer.flaw)


def tiled(case, model, rng):
    """Someone's tiler along the last axis, with a halo that may or may not do, and the same on the reference."""
    import torch

    nodes, side = place(case), case.sides[-1]
    if not nodes[-1].target.sides or any(
        layer.kind == "local" or layer.chunks > 1 for layer in every_layer(case.layers)
    ):
        return None
    period, stride = geometry.lattice(nodes, case.ndim - 1), nodes[-1].target.stride[-1]
    edges = sorted({0, *(period * rng.randrange(side // period + 1) for _ in range(2))} - {side})
    halo, outputs = period * rng.randrange(side // period + 1), nodes[-1].target.sides[-1]
    starts = [max(edge - halo, 0) for edge in edges]
    reads = [slice(start, stop + halo) for start, stop in zip(starts, [*edges[1:], side], strict=True)]
    cores = pairwise([*(int(edge / stride) for edge in edges), outputs])
    keeps = [
        slice(a - int(start / stride), b - int(start / stride)) for start, (a, b) in zip(starts, cores, strict=True)
    ]
    for read, keep in zip(reads, keeps, strict=True):
        sides = (*case.sides[:-1], len(range(side)[read]))
        if not fits(case, sides) or not keep.start < keep.stop <= place(case, sides)[-1].target.sides[-1]:
            return None

    def tiles(run, x):
        return [run(x[..., read])[..., keep] for read, keep in zip(reads, keeps, strict=True)]

    def tiler(x: torch.Tensor):
        return torch.cat(tiles(model, x), -1)

    return tiler, lambda x: np.concatenate(tiles(reference_of(case), x), -1)


def compare_agreement(case, counts):
    if case.infinite or sampled(case, 2):  # the others are asked about causality
        return
    case, rng = with_numbers(case), Random(repr(case))
    other, expected = render(case), reference_of(case)
    is_sliced = any(layer.kind in ("formula", "coords") for layer in every_layer(case.layers))  # built for one size
    pair = tiled(case, other, rng) if case.front_end == "pytorch" and not is_sliced and rng.random() < 0.7 else None
    if (pair := pair or varied(case, rng)) is None:
        return
    model, actual = pair
    result = sc.check(model, sc.Agrees(other), model_shape(case, case.sides), max_examples=40, **usage(case))
    counts[f"agrees {result.verdict}"] += 1
    x = random_images(np.random.default_rng(0), case.channels, case.sides)
    holds = close(actual(x), expected(x))
    if result.verdict == "proved" and not (holds and (not sampled(case, 5) or result.proof.verify())):
        yield "false proof: agrees", result.reason
    if result.verdict == "refuted":
        x = images_in(case, result.counterexample.image)
        if close(actual(x), expected(x), 1e-14):
            yield "false refutation: agrees", result.reason
    if result.verdict == "unknown":
        yield f"agrees unknown: {'true' if holds else 'false'}", result.reason
