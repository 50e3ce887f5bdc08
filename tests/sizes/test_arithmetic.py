"""The trusted arithmetic of open sizes, against plain numbers."""

import itertools
import math
import operator
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from symconv import SymconvError, limits
from symconv.sizes import Slice, fraction, larger, smaller
from symconv.sizes.arithmetic import gcd, lcm
from symconv.sizes.cases import run_case
from symconv.sizes.exploring import Exploration
from symconv.sizes.lengths import Lengths, Piece
from symconv.sizes.regions import SizeRegion, uncovered
from symconv.sizes.runs import Exemption
from symconv.sizes.sets import Sizes, united
from symconv.sizes.shapes import OpenShape
from symconv.sizes.size import SINGLE, FloatSize, Size
from symconv.sizes.stops import Stop, Unfollowed

LINE, PLANE = OpenShape.of((None,)), OpenShape.of((None, None))
COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
STEPS = (
    lambda a, b, k: a + b,
    lambda a, b, k: a - b,
    lambda a, b, k: k - a,
    lambda a, b, k: a * k,
    lambda a, b, k: a * b,
    lambda a, b, k: a // k,
    lambda a, b, k: (a + 1) // abs(k),
    lambda a, b, k: a % k,
    lambda a, b, k: a // b,
    lambda a, b, k: a % b,
    lambda a, b, k: abs(a) >> 1,
    lambda a, b, k: max(a, b),
    lambda a, b, k: larger(a, k) - smaller(b, k),
    lambda a, b, k: a if a else b,
    lambda a, b, k: COMPARISONS[k % 6](a, b) + 2 * COMPARISONS[k % 6](a, 7 * k),
    lambda a, b, k: int(COMPARISONS[k % 6](a, 7.5 * k)),
    lambda a, b, k: int(COMPARISONS[k % 6](a / abs(k), b)),
    lambda a, b, k: math.ceil(a / abs(k)),
    lambda a, b, k: math.floor((a - 3) / abs(k) + 1 - b),
    lambda a, b, k: math.trunc(a * 0.75 - 2.5),
    lambda a, b, k: round(a / abs(k)),
    lambda a, b, k: math.ceil(a / 2 % 3 + a // 1.5),
    lambda a, b, k: int(a % 3) + len({a % 2, 1}),
    lambda a, b, k: gcd(a, abs(k)),
)


def program(seed):
    draw = random.Random(seed)
    steps = [(draw.choice(STEPS), draw.random(), draw.random(), draw.choice([-4, -3, 2, 2, 3, 4, 6])) for _ in range(5)]

    def compute(shape):
        values = list(shape)
        try:
            for step, a, b, k in steps:
                values.append(step(values[int(a**0.5 * len(values))], values[int(b * len(values))], k))
        except ZeroDivisionError:
            values.append(-1)
        return values

    return compute


def at(number, point):
    return number.polynomial.at(point) if isinstance(number, Size) else number


@pytest.mark.parametrize("shape", [LINE, PLANE])
def test_a_run_holds_throughout_its_region(shape):
    draw, compared = random.Random(0), 0
    points = [(n,) for n in range(1, 70)] if shape is LINE else list(itertools.product(range(1, 13), repeat=2))
    points += [tuple(draw.randrange(1, 10**7) for _ in shape.variables) for _ in range(20)]
    for seed in range(200):
        case = run_case(shape, shape.universe, example := draw.choice(points), program(seed))
        assert example in case.region
        for point in () if isinstance(case.outcome, Stop) else filter(case.region.__contains__, points):
            assert [at(number, point) for number in case.outcome] == program(seed)(point), (seed, example, point)
            compared += point != example
    assert compared > 5000


def test_an_exploration_leaves_no_size_out_unsaid(monkeypatch):
    monkeypatch.setattr(limits, "SIZE_EFFORT", 40_000)
    complete = 0
    for seed in range(20):
        exploration = Exploration(PLANE, program(seed))
        regions = [own for case in exploration for own in (case.region, *(exempt.region for exempt in case.exempt))]
        complete += not exploration.left
        for point in itertools.product([1, 2, 3, 4, 7, 12, 29, 1000, 1001], repeat=2):
            assert any(point in region for region in regions + exploration.left), (seed, point)
    assert complete > 12


def some_lengths(draw):
    starts = sorted(draw.sample(range(-3, 40), draw.randint(1, 4)))
    pieces = [Piece(start, bytes(draw.choices([0, 1], k=draw.randint(1, 6)))) for start in starts]
    members = {n for a, stop in zip(pieces, [*starts[1:], 200], strict=True) for n in range(max(a.start, 1), stop)
               if a.pattern[(n - a.start) % len(a.pattern)]}  # fmt: skip
    return Lengths(pieces), members


def test_lengths_behave_as_sets():
    draw, every = random.Random(1), set(range(1, 200))
    for _ in range(300):
        (a, plain), (b, other) = some_lengths(draw), some_lengths(draw)
        for found, wanted in ((a, plain), (a & b, plain & other), (a | b, plain | other), (~a, every - plain)):
            assert {n for n in range(-5, 200) if n in found} == wanted and bool(found) == bool(wanted)
            assert found.first(30) == min((n for n in wanted if n >= 30), default=None)
            assert found.last(30) == max((n for n in wanted if n <= 30), default=None)
            assert found.last() == (max(wanted) if wanted and max(wanted) < 50 else None)
        assert (a <= b) == (plain <= other) and (a == b) == (plain == other)


def test_what_regions_leave_uncovered_and_their_union():
    draw, points = random.Random(2), list(itertools.product(range(1, 48, 2), range(1, 48, 3)))
    n, m = (side.polynomial for side in PLANE.template)
    ties = [n - m, m - n, n - m - 1, n * m - 300, -n * m + 500, n // 2 - m // 3, (n // 2) * (m // 2) * 4 - n * m]
    for _ in range(20):
        whole, *parts = (
            SizeRegion((some_lengths(draw)[0], some_lengths(draw)[0]), frozenset(draw.sample(ties, draw.randint(0, 2))))
            for _ in range(4)
        )
        left, union = uncovered([whole], parts), united(parts)
        for point in points:
            is_covered = any(point in part for part in parts)
            assert any(point in part for part in left) == (point in whole and not is_covered)
            assert any(point in part for part in union) == is_covered


@pytest.mark.parametrize("leak", [
    int, float, hash, range, np.asarray, np.arange, "{:d}".format, lambda n: Fraction(n, 3), lambda n: n**0.5,
    lambda n: n & 5, lambda n: 2**n, lambda n: n * 0.1, lambda n: n / 3 * 3, lambda n: np.int64(2) ** n, math.sqrt,
    lambda n: int(n / 2), lambda n: 1 / n, lambda n: [0] * n, lambda n: Fraction(1, 3) * n, lambda n: np.ones(2) * n,
])  # fmt: skip
def test_a_size_never_leaves_unnoticed(leak):
    assert isinstance(run_case(LINE, LINE.universe, (50,), lambda shape: leak(*shape)).outcome, Unfollowed)


def test_identities_split_no_case():
    def identities(shape):
        n, m = shape
        return (n + 1) // 2 + n // 2 == n, n * m * 3 // m == 3 * n, n * m >= 1, fraction(2 * n, 4 * n), lcm([n, n]) == n

    (case,) = Exploration(PLANE, identities)
    assert case.outcome == (True, True, True, Fraction(1, 2), True)


def test_slices_are_those_of_python():
    for start, stop, step in itertools.product([None, -9, -2, 0, 3], [None, -3, 0, 8], [1, 3, -1, -2]):
        for case in Exploration(LINE, lambda shape: Slice.of(*shape, start, stop, step)):  # noqa: B023
            for n in () if isinstance(case.outcome, Stop) else (n for n in range(1, 30) if (n,) in case.region):
                first, _, count = (at(number, (n,)) for number in case.outcome)
                assert [first + step * k for k in range(count)] == list(range(n)[start:stop:step])


def test_sizes_at_which_single_precision_rounds_are_left_out():
    (case,) = Exploration(LINE, lambda shape: math.ceil(FloatSize.of(shape[0], SINGLE) / 5 + 1))
    assert {exempt.why for exempt in case.exempt} == {Exemption.ROUNDING}
    top = case.region.lengths[0].last()
    sizes = np.arange(top - 10**5, top + 1)
    assert top > 10**6 and np.array_equal(np.ceil(sizes.astype(np.float32) / 5 + 1), at(case.outcome, (sizes,)))


@pytest.mark.parametrize(("shape", "test", "text"), [
    (LINE, lambda n: n % 32 == 1, "n = 1 (mod 32)"),
    (LINE, lambda n: n % 32 == 1 and n > 1, "n = 1 (mod 32), n >= 33"),
    (LINE, lambda n: n != 777, "n != 777"),
    (LINE, lambda n: n == 777, "n = 777"),
    (LINE, lambda n: 3 < n <= 5000, "4 <= n <= 5000"),
    (LINE, lambda n: n % 4 == 0 or n < 3, "n = 0 (mod 4), and also n = 1, 2"),
    (LINE, lambda n: n > 0, "every n"),
    (LINE, lambda n: n < 0, "no size"),
    (PLANE, lambda n, m: n % 2 or m % 2, "(n, m) with n = 1 (mod 2) and every m; or every n and m = 1 (mod 2)"),
    (PLANE, lambda n, m: n == m, "(n, m) with every n and every m and n = m"),
    (PLANE, lambda n, m: n * m > 5000, "(n, m) with every n and every m and m*n > 5000"),
])  # fmt: skip
def test_sets_print_their_rule(shape, test, text):
    exploration = Exploration(shape, lambda sides: bool(test(*sides)))
    sizes = pickle.loads(pickle.dumps(Sizes(shape, [case.region for case in exploration if case.outcome])))
    assert not exploration.left and sorted(str(sizes).split()) == sorted(text.split())
    for point in itertools.product([1, 2, 33, 100, 777, 5001], repeat=len(shape.variables)):
        assert (point in sizes) == bool(test(*point))


def test_sizes_that_share_no_short_period_with_a_case_stay_uncovered():
    multiples = SizeRegion((Lengths([Piece(4099, b"\1" + b"\0" * 4098)]),))
    exploration = Exploration(LINE, lambda sides: bool(sides[0] % 4111), multiples)
    assert [*exploration] == [] and any((4099,) in region for region in exploration.left)


def test_a_shape_is_matched_against_its_template():
    n = sp.Symbol("n", integer=True, positive=True)
    shape = OpenShape.of((1, 2 * n + 1, 2 * n + 1, None))
    assert shape.point_of([1, 7, 7, 4]) == (3, 4) and repr(shape) == "(1, 2*n + 1, 2*n + 1, m)"
    assert not any(map(shape.point_of, [(2, 7, 7, 4), (1, 8, 8, 4), (1, 7, 9, 4), (7, 7, 4), "text", (1, 7, 7, None)]))
    with pytest.raises(SymconvError, match="no value outside"):
        int(shape.template[1])


@pytest.mark.parametrize(
    "compute",
    [
        lambda n: math.floor(n / 3 * (n / 7) * 21),
        lambda n: math.floor(1.0 * n * (n / 49)),
        lambda n: math.floor(n / -2.0),
        lambda n: math.ceil(n / 2 + np.int64(3)),
        lambda n: math.floor(n / 2 * Fraction(1, 3)),
        lambda n: (n * n + 3 * n) // (2 * n),
        lambda n: (n * n) // n + n // n,
    ],
)
def test_floats_and_quotients_of_sizes_are_right_or_not_followed(compute):
    for example in (1, 7, 49, 50):
        case = run_case(LINE, LINE.universe.where(-LINE.sides[0].polynomial + 60), (example,), lambda s: compute(*s))
        for value in () if isinstance(case.outcome, Stop) else range(1, 61):
            assert (value,) not in case.region or at(case.outcome, (value,)) == compute(value)


@pytest.mark.parametrize("divide", [lambda n: n // 0, lambda n: n / 0.0])
def test_a_division_by_zero_raises_as_for_an_int(divide):
    with pytest.raises(ZeroDivisionError):
        run_case(LINE, LINE.universe.where(-LINE.sides[0].polynomial + 3), (2,), lambda sides: divide(*sides))


@pytest.mark.parametrize("mistake", [lambda n: n + "a", lambda n: "a" / n, lambda n: n < "a", lambda n: n / 2 - None])
def test_a_size_is_no_operand_for_what_is_no_number(mistake):
    with pytest.raises(TypeError, match=r"unsupported operand|not supported between"):
        run_case(LINE, LINE.universe, (5,), lambda sides: mistake(*sides))
