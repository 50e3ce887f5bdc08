"""Runs of positions, and the tables of an interpolation, against sets and plain formulas."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from symconv.graph import interpolation
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Builder
from symconv.graph.primitives import Resample, Window
from symconv.graph.spans import complement, intersection, mapped, mapped_back, merged, readers
from tests.geometry.graphs import finished

SIDE = 12


def as_set(spans):
    ends = [end for run in spans for end in run]
    assert all(np.diff(ends) > 0)  # equal sets have equal runs
    return {position for run in spans for position in range(*run)}


def test_runs_behave_as_sets():
    draw, every = random.Random(0), set(range(SIDE))
    for _ in range(200):
        runs = [[(start := draw.randrange(-3, 14), start + draw.randrange(-1, 4)) for _ in range(3)] for _ in range(2)]
        (a, b), sign, offset = (merged(own, SIDE) for own in runs), draw.choice([1, -1]), draw.randrange(-3, 14)
        assert as_set(a) == every & {position for run in runs[0] for position in range(*run)}
        assert as_set(complement(a, SIDE)) == every - as_set(a)
        assert as_set(intersection(a, b)) == as_set(a) & as_set(b)
        assert as_set(mapped(a, sign, offset, SIDE)) == every & {sign * p + offset for p in as_set(a)}
        assert as_set(mapped_back(a, sign, offset, SIDE)) == {p for p in every if sign * p + offset in as_set(a)}
        op = Window(*((draw.randint(1, 3),) for _ in range(3)), "sum")
        reading = {i for i in range(op.side(0, SIDE)) if {op.read(0, i, tap) for tap in range(op.size[0])} & as_set(a)}
        assert as_set(readers(op, 0, a, SIDE, op.side(0, SIDE))) == reading


def keys_weight(d, a=-0.75):
    return (
        (a + 2) * d**3 - (a + 3) * d**2 + 1 if d <= 1 else a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a if d < 2 else 0
    )


KERNELS = {
    "floor": (lambda: interpolation.FLOOR, lambda pixel, point: pixel == math.floor(point)),
    "ceiling": (lambda: interpolation.CEILING, lambda pixel, point: pixel == math.ceil(point)),
    "linear": (lambda: interpolation.LINEAR, lambda pixel, point: max(0, 1 - abs(pixel - point))),
    "cubic": (interpolation.cubic, lambda pixel, point: keys_weight(abs(pixel - point))),
}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    ("side", "outputs", "reads_size", "is_table"),
    [
        (6, 12, False, False),
        (6, 9, False, False),
        (6, 3, False, False),
        (6, 12, True, True),
        (5, 7, False, True),
        (2, 1, False, False),
        (1, 3, False, False),
        (2, 130, False, True),
        (2, 128, False, False),
    ],
)
def test_an_interpolation_weighs_the_pixels_around_each_point(name, side, outputs, reads_size, is_table):
    (kernel, weight), step, builder = KERNELS[name], Fraction(side, outputs), Builder(1, (side,))
    sampling = interpolation.half_pixel(outputs, step, kernel())._replace(reads_size=reads_size)
    graph = finished(builder, interpolation.interpolate(builder, builder.input, [sampling]))
    signal, points = (
        np.random.default_rng(0).normal(size=side),
        [(i + Fraction(1, 2)) * step - Fraction(1, 2) for i in range(outputs)],
    )
    expected = [
        sum(float(weight(n, point)) * signal[min(max(n, 0), side - 1)] for n in range(-3, side + 3)) for point in points
    ]
    assert np.allclose(evaluate(graph, signal), expected) and isinstance(graph.output.op, Resample) == is_table
