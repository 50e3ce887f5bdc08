"""Resizing along several axes and along open sides."""

from fractions import Fraction

import numpy as np
import pytest

from symconv.graph import interpolation
from symconv.graph.interpolation import LINEAR, Sampling, half_pixel, interpolate, open_table
from symconv.graph.nodes import Builder
from symconv.graph.open_tables import SamplingGrid
from symconv.graph.primitives import Resample
from symconv.graph.reach import output_reach
from symconv.sizes.exploring import Exploration
from symconv.sizes.shapes import OpenShape
from tests.geometry.graphs import finished
from tests.graph.test_building import value_of

HALF = Fraction(1, 2)
SAMPLINGS = [
    None,
    half_pixel(10, HALF, LINEAR),
    half_pixel(9, HALF, LINEAR),
    half_pixel(7, Fraction(5, 7), LINEAR),
    Sampling(4, Fraction(1), Fraction(7, 2), LINEAR, reads_size=True),
]


def resized(line, sampling):
    if sampling is None:
        return line
    return np.interp(np.arange(sampling.outputs) * float(sampling.step) + float(sampling.start), range(5), line)


@pytest.mark.parametrize("rows", SAMPLINGS)
def test_each_axis_is_resized_in_its_own_way(rows):
    image = np.random.default_rng(0).normal(size=(1, 5, 5))
    for columns in SAMPLINGS:
        graph = Builder(1, (5, 5))
        expected = np.apply_along_axis(resized, 2, np.apply_along_axis(resized, 1, image, rows), columns)
        np.testing.assert_allclose(value_of(interpolate(graph, graph.input, [rows, columns]), image), expected)


def test_a_table_pads_only_as_far_as_it_reads():
    graph = Builder(1, (5,))
    y = interpolate(graph, graph.input, [Sampling(9, HALF, Fraction(0), LINEAR, reads_size=True)])
    assert isinstance(y.op, Resample) and y.inputs == (graph.input,)


def test_a_resizing_of_the_infinite_grid_has_a_period():
    graph = Builder(1, (None,))
    (reach,) = output_reach(finished(graph, interpolate(graph, graph.input, [half_pixel(None, 3 * HALF, LINEAR)])))
    assert (reach.stride, reach.period) == (3 * HALF, 3)


@pytest.mark.parametrize(
    ("sides", "corners", "grid"),
    [
        (lambda n: (n, 2 * n), True, SamplingGrid.CORNERS),
        (lambda n: (n, 2 * n), False, None),
        (lambda n: (n, n + 1), False, SamplingGrid.CELLS),
        (lambda n: (n, n), True, None),
        (lambda n: (n, 1), True, None),
        (lambda n: (1, n), True, None),
        (lambda n: (3, 5), True, None),
    ],
)
def test_a_table_is_open_if_its_step_follows_the_size(sides, corners, grid):
    def centres(shape):
        table = open_table(*sides(*shape), "linear", corners=corners)
        return table and table.centres

    assert next(iter(Exploration(OpenShape.of((None,)), centres))).outcome == grid


@pytest.mark.parametrize("fineness", [1, 2])
def test_single_precision_finds_the_nearest_pixel_where_that_is_assumed(fineness, monkeypatch):
    bounds = []
    monkeypatch.setattr(interpolation, "assume_exact", lambda outputs, bound: bounds.append(bound))
    steps = {Fraction(p, q) for p in (1, 2, 3, 7) for q in range(1, 50)}
    for step in steps:
        if interpolation.assume_floor_is_exact(0, step, fineness):
            places = np.r_[:500, bounds[-1] * fineness - 500 : bounds[-1] * fineness]
            found = np.floor((places / fineness).astype(np.float32) * np.float32(step))
            assert np.array_equal(found, places * step.numerator // (step.denominator * fineness)), step
    assert len(steps) / 2 < len(bounds) < len(steps)
