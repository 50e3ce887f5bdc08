"""The boundary map beside SymPy pixel by pixel, and how `analyze` grows with the depth and the image."""

import itertools

import numpy as np
import sympy as sp

import symconv as sc
from symconv import zoo
from tests.benchmarks.timing import Row, best_time


def stack(depth):
    return sc.Sequential(*[sc.Conv((3, 3), padding="same")] * depth)


def causal_stack(depth):
    gaps = (2 ** (layer % 8) for layer in range(depth))
    return sc.Sequential(*(sc.Conv((3,), dilation=gap, padding=((2 * gap, 0),), mode="reflect") for gap in gaps))


def spoiled_by_sympy(depth, side):
    """Expand each output pixel, with a symbol for the padding, and see where that symbol is left."""
    padding, pixels = sp.Symbol("padding"), list(itertools.product(range(side), repeat=2))
    image = {pixel: sp.Symbol("x_{}_{}".format(*pixel)) for pixel in pixels}
    for layer in range(depth):
        kernel = sp.symarray(f"k{layer}", (3, 3))
        image = {
            (i, j): sp.Add(*(w * image.get((i + a - 1, j + b - 1), padding) for (a, b), w in np.ndenumerate(kernel)))
            for i, j in pixels
        }
    return np.reshape([sp.expand(image[pixel]).has(padding) for pixel in pixels], (side, side))


def run():
    net, maps = stack(3), []
    theirs = best_time(lambda: maps.append(spoiled_by_sympy(3, 8)), repeats=1)
    ours = best_time(lambda: maps.append(sc.analyze(net, (8, 8)).spoiled))
    assert all(np.array_equal(found, maps[0]) for found in maps)
    yield Row("Boundary map of three 3x3 layers on 8x8", ours, "SymPy, pixel by pixel", theirs, floor=100)

    for depth in (10, 100, 1000):
        seconds = best_time(lambda net: sc.analyze(net, (4096, 4096)).spoiled_runs, setup=lambda n=depth: [stack(n)])
        yield Row(f"analyze, {depth:,} layers", seconds, note=f"{1e6 * seconds / depth:.0f} µs a layer")

    for side in (224, 100_000):
        seconds = best_time(lambda n=side: sc.analyze(zoo.resnet18(), (3, n, n)).spoiled_runs)
        yield Row(f"analyze, zoo.resnet18 at {side:,} pixels a side", seconds)

    for side in (10**3, 10**6, 10**12):
        seconds = best_time(lambda n=side: sc.analyze(causal_stack(30), (n,)).latency)
        yield Row(f"Latency of 30 layers with reflection padding, on {side:,} samples", seconds)

    yield Row(
        "Printing analyze(Upsample(2**14), (8, 8))", best_time(lambda: str(sc.analyze(sc.Upsample(2**14), (8, 8))))
    )
