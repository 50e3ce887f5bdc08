"""What regions of sizes imply and cover, against their points; and the shapes that users give."""

import itertools
import random

import numpy as np
import pytest
import sympy as sp

from symconv import SymconvError
from symconv.sizes.lengths import Lengths
from symconv.sizes.regions import SizeRegion, uncovered
from symconv.sizes.shapes import OpenShape

PLANE = OpenShape.of((None, None))
N, M = (side.polynomial for side in PLANE.sides)
ALL_SIZES, POINTS = PLANE.universe, list(itertools.product(range(1, 14), repeat=2))
n, m = sp.symbols("n m", integer=True, positive=True)


def box(rows, columns):
    return SizeRegion((Lengths.between(*rows), Lengths.between(*columns)))


def some_polynomial(draw):
    terms = draw.sample([N, M, N * M, N // 2, M // 3, (N // 2) * M], 2)
    return terms[0] * draw.choice([1, 2, 3]) + terms[1] * draw.choice([-2, -1, 0, 1]) + draw.randint(-9, 5)


def some_region(draw):
    region = box(*((draw.randint(1, 4), draw.choice([None, 6, 9])) for _ in range(2)))
    for _ in range(draw.randint(0, 2)):
        region = region.where(some_polynomial(draw) * draw.choice([1, -1]))
    return region


def test_a_region_is_cut_and_covered_as_its_points_are():
    draw, implied = random.Random(0), 0
    for _ in range(60):
        region, other, polynomial = some_region(draw), some_region(draw), some_polynomial(draw)
        inside = [point for point in POINTS if point in region]
        part, rest = region.where(polynomial), list(region.without(other))
        assert [p for p in POINTS if p in part] == [p for p in inside if polynomial.at(p) >= 0]
        assert [p for p in POINTS for own in rest if p in own] == [p for p in inside if p not in other]
        assert not (region.is_empty and inside)
        if region.implies(polynomial):
            implied += 1
            assert all(polynomial.at(point) >= 0 for point in inside)
    assert implied > 10


@pytest.mark.parametrize(
    ("region", "polynomial"),
    [
        (box((3, None), (2, None)), N * M - 6),
        (box((1, 4), (1, 5)), -N * M + 20),
        (box((5, None), (1, 5)), N - M),
        (box((3, 2), (1, None)), M - N * M - 7),
        (ALL_SIZES.where(N - M), N - M + 1),
        (ALL_SIZES.where(N * M - 5), N * M * 3 - 13),
        (ALL_SIZES, N * M - (N // 2) * (M // 2) * 4),
        (ALL_SIZES.where(N // 2 * 2 - N), N // 2 * 2 - N),
    ],
)
def test_what_a_region_is_seen_to_imply_adds_no_tie(region, polynomial):
    assert region.implies(polynomial) and region.where(polynomial) == region


@pytest.mark.parametrize(
    "region",
    [
        box((3, 2), (1, None)),
        SizeRegion(ALL_SIZES.lengths, frozenset({N - M - 1, M - N})),
        SizeRegion(ALL_SIZES.where(N // 2 * 2 - N).where(M - M // 2 * 2 - 1).lengths, frozenset({N - M, M - N})),
    ],
)
def test_a_region_without_points_is_seen_to_be_empty(region):
    assert region.is_empty


def test_only_ties_both_ways_make_sides_equal():
    taller = ALL_SIZES.where(N - M)
    assert not taller.equal_variables and taller.where(M - N).equal_variables == [tuple(PLANE.variables)]
    assert not uncovered([ALL_SIZES], [taller, ALL_SIZES.where(M - N)])


def test_a_region_that_misses_another_stays_in_one_piece():
    region = box((1, 9), (1, 3)).where(N - M)
    for other in (box((2, 3), (5, 6)), box((2, 3), (1, 3)).where(M - N - 1)):
        assert list(region.without(other)) == [region]


@pytest.mark.parametrize(
    ("side", "message"),
    [
        (sp.Symbol("x"), "not a positive whole number"),
        (n + sp.Symbol("x"), "not a positive whole number"),
        (sp.Symbol("k", integer=True, negative=True), "not a positive whole number"),
        *((side, "whole multiple of one symbol") for side in (n + m, n**2, n / 2, 2**n, sp.Tuple(n))),
        *((sp.Symbol("k", **{kind: True}), "even or odd") for kind in ("even", "odd")),
        (1 - n, "below 1"),
    ],
)
def test_a_side_that_is_no_line_in_one_whole_number_is_refused(side, message):
    with pytest.raises(SymconvError, match=message):
        OpenShape.of((side,))


def test_a_shape_holds_the_points_at_which_its_sides_are_positive():
    shape = OpenShape.of(4 * n - 8)
    assert [(value,) in shape.universe for value in (2, 3)] == [False, True]
    assert [shape.point_of(given) for given in (12, np.array([12]), 13, (12, 1), "12")] == [(5,), (5,), *[None] * 3]
    assert (shape.near([40]), shape.near([1])) == ((10,), (1,))


def test_several_inputs_are_matched_by_name():
    shape = OpenShape.of({"a": (n, 2), "b": (2 * n,)})
    assert shape.point_of({"b": (6,), "a": (3, 2)}) == (3,)
    assert shape.point_of({"a": (3, 2)}) is shape.point_of((3, 2)) is None
