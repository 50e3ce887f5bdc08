"""Each operation on sizes gives what it does on numbers throughout its region, and splits no more cases than needed."""

import contextlib
import itertools
import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv import SymconvError, limits
from symconv.proofs.every_size.settling import Ending, ending, settle
from symconv.proofs.question import Question
from symconv.sizes import Size, Slice, all_equal, arithmetic, at_example, fraction, larger, smaller, structure
from symconv.sizes.arithmetic import indicator, lcm, steady_ratio, surely_nonnegative, surely_zero
from symconv.sizes.cases import exemptions, run_case
from symconv.sizes.lengths import Lengths, Piece
from symconv.sizes.regions import SizeRegion
from symconv.sizes.runs import Exemption, Memory, current_run
from symconv.sizes.shapes import OpenChannels, OpenShape
from symconv.sizes.size import SINGLE, FloatSize
from symconv.sizes.stops import LeftOut, Stop, Unfollowed

LINE, PLANE = OpenShape.of((None,)), OpenShape.of((None, None))
POINTS = {1: [(n,) for n in range(1, 37)], 2: list(itertools.product((1, 2, 3, 4, 6, 9), repeat=2))}
FLIPS = sc.Group(sc.Flip(0), sc.Flip(1))
STOPS = None  # in place of a number of cases, for what is not followed


def few(n):
    """One of few values, so that it can be frozen."""
    return n % 4 + 1


def parity_test(compare, gap):
    return compare(gap, 0) + 0 if (found := indicator(compare, gap)) is None else found


# Each operation, with the number of cases into which it splits the points.
OPERATIONS = [
    (lambda n: (-n, +n, ~n, n << 2, n >> 1, n**2, n**0, round(n), round(n, 0), math.ceil(n), divmod(n, -3)), 1),
    (lambda n: (n + np.int64(2), n * Fraction(2), 5 - n, (3 - n) // 2, (n + 1) // 2 // 3, (n // 2 + n) // 3), 1),
    (lambda n: (2 * (n // 2) + 1) // 4 + (-2 * n + 1) // 4 + (6 * n + 3) // 4 + (n - 2 * (n // 3)) // 5, 1),
    (lambda n: abs(n - 5), 2),
    (lambda n: divmod(7, n), 5),
    (lambda n: 7 // (3 - n) if n != 3 else 0, 8),
    (lambda n: (few(n) & 6, 6 | few(n), few(n) ^ 3, 2 ** few(n), 1 << few(n), 64 >> few(n), few(n) ** 9), 4),
    (
        lambda n: (few(n) ** -1, 12 / few(n), round(10 * few(n), -1), Fraction(1, 3) - few(n), few(n) - Fraction(1, 3)),
        4,
    ),
    (lambda n: (float(few(n)), f"{few(n):3d}", np.array(few(n)).item(), hash(few(n)), few(n).numerator), 4),
    (lambda n: n**9, STOPS),
    (lambda n: n**-1, STOPS),
    (lambda n: n % 70 & 1, STOPS),
    (lambda n: (n < 4.5, n <= 6.5, n > 8.5, n >= 10.5), 5),
    (lambda n: (n < 4.0, n <= 6.0, n > 8.0, n >= Fraction(10)), 5),
    (lambda n: (n == 4.0, n == 6.5, n != Fraction(8), n == "4", n == n + 1, n + 1 > n, n >= n), 5),
    (lambda n: (n < math.inf, n > -math.inf, n >= math.inf, n <= -math.inf, n == math.inf), 1),
    (lambda n: (n == 5, bool(n - 7), n // 2 == 5), 4),
    (lambda n: 3 * (n // 4) - 2 * (n // 3) >= 1, 2),
    (lambda n: (n % 3 >= 0, n % 3 > 2, n % 3 > 0, 20 - n - n % 5 >= 0), 4),
    (lambda n: n * n > 50, 2),
    (lambda n: (larger(n, 1), larger(1, n), smaller(n, 1), larger(n, n // 2), larger(3, 4), smaller(3, 4)), 1),
    (lambda n: (larger(n, 4), larger(4, n)), 2),
    (lambda n: (all_equal([n, n, n]), all_equal([n, n, n + 1]), all_equal([n, 4])), 2),
    (lambda n: (lcm([n, 0]), lcm([n, 2 * n]), lcm([4, 6]), lcm([n, 1])), 1),
    (lambda n: lcm([few(n), 3]), 4),
    (lambda n: (fraction(2 * n, 3 * n), fraction(2, 4), fraction(few(n), 2), fraction(2, few(n))), 4),
    (lambda n: fraction(few(n), n % 3 - 3), 12),
    (lambda n: fraction(n // 2, n) if n % 2 == 0 else 0, 2),
    (
        lambda n: [
            parity_test(compare, n % 2 + low) for compare in (operator.eq, operator.gt, operator.ge) for low in (-1, 0)
        ],
        1,
    ),
    (lambda n: (Slice.of(n + 9, 2, -1, 3).last, Slice.of(9, 2, -1, 3).last, Slice.of(n + 9, -3, None, -2).last), 1),
    (lambda n: (math.floor(n / 3), math.ceil(n / 4), round(n / 2), round(n / 3), math.trunc(n * 1.5)), 1),
    (lambda n: (math.floor(n / 3 + 2), math.floor(2 - n / 3), math.floor(n * 0.5 + n * 0.25), math.floor(0.5 + n)), 1),
    (lambda n: (math.floor(n * 1.0 + n / 3), math.floor(-(n / 3)), math.floor(+(n / 3)), math.floor(n / 0.75)), 1),
    (
        lambda n: (math.floor(n // 1.5), math.floor(n % 1.5 * 2), math.floor(n * 0.5 * (n * 1.0)), math.floor(3.0 - n)),
        1,
    ),
    (lambda n: (math.trunc(3.5 - n), math.floor(abs(3.5 - n))), 2),
    (lambda n: (n / 3 < 2, n / 3 <= 3, n / 2 > 5.5, n / 2 >= 7.5, n / 4 == 5, bool(n / 3 - 8)), 7),
    (lambda n: (n / 3 < math.inf, n / 3 > math.inf, n / 2 == "2", n / 2 < n * 1.0), 1),
    (lambda n: (float(few(n) / 3), int(few(n) / 3), round(few(n) / 3, 1), hash(few(n) / 2), few(n) * 0.1), 4),
    (lambda n: (few(n) / 3 * 3, few(n) / 3 + 0.5, few(n) / 3 / 2, few(n) / 3 > 0.5, few(n) / 3 + few(n) / 3), 4),
    (
        lambda n: (few(n) / -2, few(n) / few(n + 1), few(n) // 0.1, few(n) % 0.3, (few(n) / 2) ** 2, few(n) + math.inf),
        4,
    ),
    (
        lambda n: (
            3 / (few(n) / 2),
            3 // (few(n) / 2),
            3 % (few(n) / 2),
            3 ** (few(n) / 2),
            few(n) / 2 + Fraction(1, 3),
        ),
        4,
    ),
    (lambda n: float(few(n) / 3 + 1), STOPS),
    (lambda n: math.floor(n * 2.0**-12), 1),
    (lambda n: math.floor(n * 2.0**24), STOPS),
    (lambda n: math.floor(n / 3 / 2), STOPS),
    (lambda n: n / 3 > 0.5, STOPS),
    (lambda n: math.floor(n / 3 * 1.0 + 1), STOPS),
    (lambda n: round(n, -1), STOPS),
    (lambda n: n * 2**31 > 5 * 2**31 + 1, 2),
    (lambda n: (n * n) // 3 > 5, 2),
    (lambda n: fraction(n + 1, n), STOPS),
    (lambda n: (parity_test(operator.gt, n % 3), parity_test(operator.gt, 1)), 2),
    (lambda n: math.floor(n * 2.0**-13), STOPS),
    (lambda n, m: (n * m // m, (n * m + m) // (n + 1), (n * n - m * m) // (n + m), 2 * n * m % (2 * m), n * m > 0), 1),
    (lambda n, m: divmod(n, m), 7),
    (lambda n, m: (3 * n + 1) // (2 * m), 10),
    (lambda n, m: (n == m, n < m), 3),
    (lambda n, m: (n > m, n + 1 > m, 2 * n > 2 * m + 1, n > m - 3), 4),
    (lambda n, m: (n * m >= 12, n * m >= 3, n > 3), 5),
    (lambda n, m: n <= 3 and m <= 2 and (n * m <= 6, n * m <= 5, n + m > 5), 4),
    (lambda n, m: (n % 2, m % 2) == (0, 0) and (n // 2) * (m // 2) * 4 == n * m, 3),
    (lambda n, m: (n // 2) * (m // 3) * 6 <= n * m, 1),
    (lambda n, m: parity_test(operator.gt, n - m), 2),
]


def at(value, point):
    if isinstance(value, tuple | list):
        return [at(own, point) for own in value]
    if isinstance(value, FloatSize):
        return at(value.numerator, point) / value.denominator
    return value.polynomial.at(point) if isinstance(value, Size) else value


def cases_of(operation):
    """How many it takes to cover the points, each of which is checked."""
    shape = LINE if operation.__code__.co_argcount == 1 else PLANE
    left, count = POINTS[len(shape.variables)], 0
    while left:
        case = run_case(shape, shape.universe, left[len(left) // 2], lambda sides: operation(*sides))
        if isinstance(case.outcome, Stop):
            return STOPS
        assert case.example in case.region
        for point in filter(case.region.__contains__, POINTS[len(shape.variables)]):
            assert at(case.outcome, point) == at(operation(*point), point), point
        left, count = [point for point in left if point not in case.region], count + 1
    return count


@pytest.mark.parametrize(("operation", "cases"), OPERATIONS)
def test_an_operation_is_right_throughout_each_case(operation, cases):
    assert cases_of(operation) == cases


def case_at(n, compute):
    return run_case(LINE, LINE.universe, (n,), lambda sides: compute(*sides))


def test_asking_what_is_sure_splits_no_case():
    def ask(n):
        return (
            [surely_nonnegative(own) for own in (n - 1, n - 2, 0, -1, sp.Symbol("k"))],
            [surely_zero(own) for own in (n // 2 + (n + 1) // 2 - n, n % 2, -(n % 2), 0, 1)],
            [structure([n, 1]) == structure(own) for own in ([n + 0, 1], [n + 1, 1])],
            [at_example(own) for own in (n + 1, n / 2, 4)],
            [steady_ratio(*own) for own in ((n, 2), (2, n))],
            [Slice.of(n + 9, -7, None, 3).last - n, all_equal([n, n, n + 1]), all_equal([n, n])],
            sp.sympify((n + 1) // 2).subs(sp.sympify(n), 4).doit(),
        )

    case = case_at(6, ask)
    signs, zeros = [True, False, True, False, False], [True, False, False, True, False]
    assert case.outcome == (signs, zeros, [True, False], [7, 3, 4], [None, None], [8, False, True], 2)
    assert (1,) in case.region and (7,) in case.region and not surely_nonnegative(LINE.sides[0])


def with_recovery(n):
    current_run().may_recover = lambda: True
    arithmetic.assume_wide(n - 3)


@pytest.mark.parametrize(
    ("assume", "left_out", "why"),
    [
        (lambda n: arithmetic.assume_wide(n - 3), [1, 2, 3, 4], Exemption.NARROW),
        (with_recovery, [4], Exemption.NARROW),
        (lambda n: arithmetic.assume_wide_or_empty(n - 3), [4], Exemption.NARROW),
        (lambda n: arithmetic.begin_trace(1, [n, 1], str), [1], Exemption.NARROW),
        (lambda n: [arithmetic.assume_wide(own) for own in (n + 1, n % 3, 9 - n, n * n, 1, sp.Symbol("k"))], [], None),
        (
            lambda n: [arithmetic.assume_exact(own, 2**15) for own in (n + 2**15 - 9, 2**16)],
            [10, 11],
            Exemption.ROUNDING,
        ),
        (lambda n: arithmetic.assume_exact(n, 2 * limits.SIDE), [], None),
        (lambda n: FloatSize.of(n + 2**SINGLE - 9, SINGLE), [10, 11], Exemption.ROUNDING),
        (lambda n: FloatSize.of(9 - 2**SINGLE - n, SINGLE), [10, 11], Exemption.ROUNDING),
        (lambda n: math.floor(FloatSize.of(n + 2**23 - 10, SINGLE) / 3), [10, 11], Exemption.ROUNDING),
        (lambda n: FloatSize.of(n + 2**22 - 13, SINGLE) / 3 + 1 > 0, [10, 11], Exemption.ROUNDING),
    ],
)
def test_the_sizes_that_an_assumption_leaves_out(assume, left_out, why):
    case = case_at(6, assume)
    assert [n for n in range(1, 12) if any((n,) in own.region for own in case.exempt)] == left_out
    assert exemptions(LINE, [case]) == ([why] if why else []) and not isinstance(case.outcome, Stop)
    assert all(isinstance(case_at(n, assume).outcome, LeftOut) for n in left_out)


@pytest.mark.parametrize(
    ("compute", "stops"),
    [
        (lambda n: arithmetic.assume_exact(n, 5), True),
        (lambda n: arithmetic.assume_exact(n, 6), False),
        (lambda n: arithmetic.assume_wide(sp.sympify(n) + 1), True),
        (lambda n: arithmetic.refuse_large_constant(limits.EXAMPLE_VALUES + 1), True),
        (lambda n: arithmetic.refuse_large_constant(limits.EXAMPLE_VALUES + 1, [limits.EXAMPLE_VALUES + 1]), False),
        (lambda n: n % (limits.SIZE_PERIOD + 1) > 3, True),
        (lambda n: FloatSize.of(few(n), SINGLE) * 0.1, True),
        (lambda n: float(FloatSize.of(few(n), SINGLE) / 3), True),
        (lambda n: float(FloatSize.of(few(n), SINGLE) / 2), False),
        (lambda n: FloatSize.of(few(n), SINGLE) + n / 2, True),
        (lambda n: FloatSize.of(few(n), SINGLE) + (2**SINGLE + 1), True),
    ],
)
def test_what_cannot_be_followed_stops_the_run(compute, stops):
    assert isinstance(case_at(6, compute).outcome, Unfollowed) == stops


def test_a_model_that_catches_the_stop_is_still_stopped():
    def catching(n):
        try:
            return int(n)
        except BaseException:
            return 0

    assert isinstance(case_at(6, catching).outcome, Unfollowed)


def test_only_a_crop_that_leaves_nothing_of_a_short_side_is_an_empty_map():
    def cropped(count):
        def has_empty_map(n):
            arithmetic.assume_wide_or_empty(count(n))
            return current_run().has_empty_map

        return has_empty_map

    counts = {(3, lambda n: n - 3): True, (6, lambda n: n - 3): False, (6, lambda n: 2 * (n % 2)): False}
    assert [case_at(n, cropped(count)).outcome for n, count in counts] == list(counts.values())


def test_a_pinned_or_equated_side_needs_no_symbol_of_its_own():
    n, m = (side.polynomial for side in PLANE.sides)
    pinned, equal = PLANE.universe.within(0, Lengths.between(5, 5)), PLANE.universe.where(n - m).where(m - n)
    assert run_case(PLANE, pinned, (5, 7), lambda sides: list(range(sides[0]))).outcome == [0, 1, 2, 3, 4]
    assert run_case(PLANE, equal, (7, 7), lambda sides: type(sides[0] - sides[1])).outcome is int
    with pytest.raises(SymconvError, match="not among the sizes"):
        run_case(PLANE, equal, (5, 7), tuple)
    with pytest.raises(OpenChannels):
        case_at(6, lambda n: arithmetic.begin_trace(n, [], str))


def test_what_a_region_implies_holds_at_its_points():
    draw, (n, m), implied = random.Random(0), (side.polynomial for side in PLANE.sides), 0
    atoms = [n, m, n * m, n // 2, (n + 1) // 3, m // 2, (n // 2) * (m // 2), n * (m // 3), (n * m) // 2, n // 2 * 2 - n]
    lengths = [Lengths.between(*ends) for ends in ((1,), (3,), (2, 2), (2, 5))] + [Lengths([Piece(2, b"\1\0")])]
    grid = np.indices((12, 12)).reshape(2, -1) + 1
    for _ in range(400):
        region = SizeRegion(
            tuple(draw.choices(lengths, k=2)), frozenset(draw.sample([n - m, m - n - 1], draw.randrange(2)))
        )
        polynomial = sum(
            (atom * draw.choice([1, 1, 2, 4, -1, -2]) for atom in draw.sample(atoms, 2)), n * 0 + draw.randint(-3, 6)
        )
        if region.implies(polynomial):
            assert not any(tuple(point) in region for point in grid.T[polynomial.at(grid) < 0].tolist()), polynomial
            implied += 1
    assert implied >= 229


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda n: (n + 1) // 2 // 2, lambda n: (n + 1) // 4),
        (lambda n: -(-n // 3), lambda n: (n + 2) // 3),
        (lambda n: (2 * n + 1) // 4, lambda n: n // 2),
        (lambda n: 2 * n // n * n, lambda n: n + n),
    ],
)
def test_equal_sizes_are_written_alike(first, second):
    assert case_at(6, lambda n: repr(first(n)) == repr(second(n))).outcome is True


def test_what_is_remembered_is_reused_only_where_it_holds_and_narrows_the_run():
    memory, calls = Memory(), []

    def recalled(key, example, shape=LINE):
        def parity():
            calls.append((key, example))
            return shape.sides[0] % 2 == 0

        return run_case(shape, shape.universe, example, lambda _: memory.get(key, parity))

    cases = [
        recalled("a", (6,)),
        recalled("a", (8,)),
        recalled("a", (7,)),
        recalled("b", (8,)),
        recalled("a", (6, 6), PLANE),
    ]
    assert [case.outcome for case in cases] == [True, True, False, True, True] and ("a", (8,)) not in calls
    assert len(calls) == 4 and (10,) in cases[1].region and (9,) not in cases[1].region


def test_sizes_outside_a_run_are_compared_as_they_are_written():
    (n,) = LINE.sides
    assert (n == n + 0, n == 3, len({n, n + 0, n + 1}), f"{(n + 1) // 2 - n // 3}") == (
        True,
        False,
        2,
        "(n + 1)//2 - n//3",
    )
    arithmetic.begin_trace(1, [n, sp.sympify(n)], str)
    arithmetic.assume_wide_or_empty(0)
    arithmetic.refuse_large_constant(limits.EXAMPLE_VALUES + 1)


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.lt, operator.truediv, lambda a, b: b / a])
@pytest.mark.parametrize("size", [few, lambda n: few(n) / 2])
def test_a_size_does_not_compute_with_text(operation, size):
    with pytest.raises(TypeError):
        case_at(6, lambda n: operation(size(n), "2"))


def test_a_stop_in_a_remembered_computation_stops_the_run_that_asked():
    def catching(n):
        with contextlib.suppress(BaseException):
            Memory().get("key", lambda: int(n))

    assert isinstance(case_at(6, catching).outcome, Unfollowed)


def test_what_lies_outside_a_tie_starts_right_beside_it():
    n, m = (side.polynomial for side in PLANE.sides)
    parts = list(PLANE.universe.without(PLANE.universe.where(2 * n - 2 * m - 1)))
    assert [any(point in part for part in parts) for point in ((4, 5), (5, 5), (6, 5))] == [True, True, False]
    assert PLANE.universe.where(2 * n - 2 * m - 1) == PLANE.universe.where(n - m - 1)


@pytest.mark.parametrize(
    ("layer", "symmetry", "side", "end"),
    [
        (sc.Conv(weights=[[1, 1]]), FLIPS, 5, Ending.PROVED),
        (sc.Conv(weights=[[1, 1]]), FLIPS, 3, Ending.EXCUSED),
        (sc.Conv(weights=[[1, 2]]), FLIPS, 3, Ending.UNPROVED),
        (sc.Conv(weights=[[1, 2]]), sc.Flip(), 3, Ending.UNPROVED),
    ],
)
def test_a_case_with_nothing_to_compare_is_excused_only_if_no_relation_has_a_fault(layer, symmetry, side, end):
    question = Question.of(layer, sc.Equivariance(symmetry, margin=1), (5, 5))
    assert (
        ending(run_case(PLANE, PLANE.universe, (5, side), lambda shape: settle(question._replace(shape=shape)))) is end
    )
