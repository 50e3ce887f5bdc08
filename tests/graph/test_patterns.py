"""What is worked out of a formula in indices, or of intervals, against the numbers themselves."""

import math
import random

import numpy as np
import pytest

from symconv.graph.functions import FUNCTIONS
from symconv.graph.intervals import ANYTHING, Interval, interval_of
from symconv.graph.patterns import (
    Applied,
    Entry,
    Index,
    applied,
    array_of,
    axes_of,
    bounds,
    decided,
    diagonal_period,
    drift,
    parts,
    reshaped,
    skeleton,
    substituted,
)
from symconv.graph.weights import Free, Known, Unknown
from symconv.sizes.exploring import Exploration
from symconv.sizes.shapes import OpenShape

UNARY = ["neg", "floor", "ceil", "abs", "square", "sin", "cos", "relu", "gelu", "silu", "logical_not", "tanh"]
BINARY = [
    "add", "add", "sub", "sub", "mul", "div", "remainder", "maximum", "minimum", "lt", "ge", "eq", "ne", "logical_and",
    "leaky_relu",
]  # fmt: skip
# Of 60 intervals, each finite one scores 1 and each exact one 2 more. The other functions score all 180.
LOOSE = {"sin": 86, "cos": 84, "gelu": 80, "silu": 76, "div": 42, "remainder": 9, "leaky_relu": 140}
TABLE = Known.of(np.array([3.0, -1, 4, 1]))


def random_pattern(draw, depth, make):
    if not depth:
        return draw.choice([Index(-1), Index(-2), Index(-1), Index(-2), 0, 1, 2, 4, -2, 0.5])
    a, b, c = (random_pattern(draw, draw.randrange(depth), make) for _ in range(3))
    name, divisor = draw.choice(BINARY), draw.choice([2, 4, -2, 0.5, Applied("add", (Index(-1), 1000))])
    binary = make(name, a, divisor if name in ("div", "remainder") else b)
    return draw.choice([*[binary] * 6, make(draw.choice(UNARY), a), make("where", a, b, c), Entry(TABLE, (a,))])


def entries_of(pattern, rows=0, columns=0):
    return np.broadcast_to(array_of(pattern, [range(rows, rows + 9), range(columns, columns + 9)]), (9, 9))


def drawn_patterns():
    """Each as it is written, and with what can be worked out at once."""
    for seed in range(300):
        written, pattern = (
            random_pattern(random.Random(seed), 3, make) for make in (lambda name, *own: Applied(name, own), applied)
        )
        yield written, pattern


def test_working_out_at_once_and_deciding_tests_keep_the_entries():
    indices, sizes = {-2: Interval(0, 8), -1: Interval(10, 18)}, np.zeros(3, int)
    for written, pattern in drawn_patterns():
        values, simpler, found = entries_of(written, 0, 10), decided(pattern, indices), bounds(pattern, indices)
        assert np.array_equal(entries_of(pattern, 0, 10), values, True)
        assert np.array_equal(entries_of(simpler, 0, 10), values, True)
        assert not (values < found.low).any() and not (values > found.high).any()
        assert all((np.diff(values, axis=axis) == 0).all() for axis in {-1, -2} - axes_of(pattern))
        sizes += len(list(parts(pattern))), len(list(parts(simpler))), found != (values.min(), values.max())
    assert (sizes <= (1371, 1158, 99)).all()  # the parts before and after, and the bounds that are loose


def test_a_drift_is_how_the_entries_change():
    found, periods = 0, 0
    for _, pattern in drawn_patterns():
        for moving in ({-1: 1}, {-2: 1, -1: 1}, {-2: 2, -1: -1}):
            if (own := drift(pattern, moving)) is not None:
                moved = entries_of(pattern, *(own.period * moving.get(axis, 0) for axis in (-2, -1)))
                assert np.allclose(moved - entries_of(pattern), float(own.period * own.slope)), pattern
                found += 1
        if (period := diagonal_period(pattern)) is not None:
            assert np.allclose(entries_of(pattern, period, period), entries_of(pattern))
            periods += 1
    assert found >= 446 and periods >= 105


@pytest.mark.parametrize(
    ("old", "new"),
    [((2, 6), (2, 3, 2)), ((4, 1, 3), (12,)), ((2, 3, 4), (6, 1, 4)), ((2, 3, 2), (3, 2, 2)), ((5, 2, 3), (5, 3, 2))],
)
def test_a_reshaped_pattern_has_the_entries_of_the_reshaped_array(old, new):
    values = np.arange(math.prod(old)).reshape(old)
    indices = tuple(Index(axis) for axis in range(-len(old), 0))
    for pattern, array in [(Entry(Known.of(values), indices), values), *zip(indices, np.indices(old), strict=True)]:
        assert (array_of(reshaped(pattern, old, new), list(map(range, new))) == array.reshape(new)).all()


def test_a_test_is_decided_by_indices_but_not_by_a_table_that_may_be_trained():
    by_index, by_table = (applied("ge", own, -5) for own in (Index(-1), Entry(TABLE, (Index(-1),))))
    assert decided(by_index) == 1 and decided(by_table) == by_table


def test_the_entries_of_an_unknown_table_are_its_values():
    pattern = Entry(Free((2,), Unknown("table", (2,)), None), (Index(-1),))
    assert array_of(pattern, [range(2)], {"table": [7, 9]}).tolist() == [7, 9]


def test_a_substitution_is_worked_out_at_once():
    assert substituted(applied("add", Index(-1), 2), lambda axis: 3) == 5


def test_an_infinite_number_has_no_drift_of_its_own():
    assert diagonal_period(applied("lt", applied("sub", Index(-2), Index(-1)), math.inf)) == 1
    assert drift(applied("mul", Index(-1), -math.inf), {-1: 1}) is None


def test_nothing_is_known_of_an_interval_where_a_function_is_partly_undefined():
    assert interval_of("sqrt", Interval(-1, 4)) == interval_of("mul", Interval(0, 1), Interval(1, math.inf)) == ANYTHING


def test_an_open_size_is_not_taken_for_its_example():
    def decides(shape):
        return bounds(shape[0]) != ANYTHING or not isinstance(applied("lt", shape[0], 10**6), Applied)

    assert next(iter(Exploration(OpenShape.of((None,)), decides))).outcome is False


def test_a_skeleton_leaves_out_only_the_numbers_in_tables():
    own, other, longer = (Entry(Known.of(np.full(size, n)), (Index(-1),)) for size, n in ((2, 1), (2, 5), (3, 1)))
    patterns = [applied("add", own, 1), applied("sub", own, 1), applied("add", own, 2), applied("add", longer, 1)]
    assert len(set(map(skeleton, patterns))) == 4 and skeleton(own) == skeleton(other)


@pytest.mark.parametrize(
    ("name", "least"), [(name, LOOSE.get(name, 180)) for name in dict.fromkeys([*UNARY, *BINARY, "where"])]
)
@np.errstate(all="ignore")
def test_an_interval_holds_every_value(name, least):
    draw, count, exact = random.Random(name), 3 if name == "where" else 2 if name in BINARY else 1, 0
    for _ in range(60):
        operands = [Interval.around(draw.choices([-3, -1, 0, 0, 1, 2], k=2)) for _ in range(count)]
        values = FUNCTIONS[name].numpy(*np.meshgrid(*(np.arange(low, high + 0.1, 0.5) for low, high in operands)))
        found = interval_of(name, *operands)
        assert not (values < found.low).any() and not (values > found.high).any()
        exact += 2 * (found == (values.min(), values.max())) + (found != ANYTHING)
    assert exact >= least
