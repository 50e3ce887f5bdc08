"""What attention computes, against a loop over its queries, and what it takes for granted."""

import itertools
import math

import numpy as np
import pytest

import symconv as sc
from symconv.graph.attention import VAST, assumptions, pair_table
from symconv.graph.bands import PAST, Band, Bound
from symconv.graph.functions import Softmax
from symconv.graph.patterns import Entry, Index, applied
from symconv.graph.primitives import Attend, Space
from symconv.graph.weights import Free, Known, Unknown
from tests.proofs.building import fixed, pick

HEAD, QUERY, KEY, ID = Index(-3), Index(-2), Index(-1), sc.Identity()
EARLIER, BLOCKS = Band(Bound(-2), Bound(-1)), Band(Bound(-2, 2), Bound(1, 2))


@pytest.mark.parametrize("softmax", [True, False])
@pytest.mark.parametrize("has_bias", [True, False])
def test_each_query_weighs_the_values_in_its_band(softmax, has_bias):
    bias = applied("add", applied("sub", QUERY, KEY), applied("mul", HEAD, KEY)) if has_bias else None
    op, x = Attend((EARLIER,), 2, 1, 1, softmax=softmax, bias=bias), np.random.default_rng(0).normal(size=(6, 5))
    model, expected = fixed(op, *(pick([[n], [n + 1]]) for n in (0, 2, 4)), rank=1), np.zeros((2, 5))
    for head, i in itertools.product(range(2), range(1, 5)):  # the first query sees no key
        (queries, keys, values), seen = x[head::2], np.arange(max(0, i - 2), i)
        scores, own = queries[i] * keys[seen], i - seen + head * seen if has_bias else 1
        weights = np.exp(scores + own) / np.exp(scores + own).sum() if softmax else scores * own
        expected[head, i] = weights @ values[seen]
    np.testing.assert_allclose(model(x), expected)


@pytest.mark.parametrize(("softmax", "seen", "hidden"), [(True, 0, -math.inf), (False, 1, 0)])
def test_the_table_of_pairs_is_added_before_a_softmax_and_else_multiplies(softmax, seen, hidden):
    assert table_of(Attend((None, PAST, None), 1, 1, 1, softmax=softmax), 2).tolist() == [[seen, hidden], [seen, seen]]


def test_a_softmax_of_large_scores_does_not_overflow():
    assert Softmax(((2,),), 2).numpy(np.array([900.0, 900.0])).tolist() == [0.5, 0.5]


def table_of(op, side):
    space = Space(1, (1, side, 1), (True,) * 3)
    return pair_table(op, space, space)[0]


@pytest.mark.parametrize(
    ("bias", "period"),
    [
        (None, 2),
        (applied("sub", QUERY, KEY), 2),
        (Entry(Known.of(np.array([5.0, 7, 9])), (applied("remainder", KEY, 3),)), 6),
        (applied("mul", QUERY, applied("add", KEY, 1)), None),
    ],
)
def test_moved_attention_has_a_part_of_the_table_of_pairs(bias, period):
    op = Attend((None, BLOCKS, None), 1, 1, 1, bias=bias)
    whole = table_of(op, 20)
    assert op.period(1) == period and op.moved(0, 3, 1) == op
    for query, key in itertools.product([0, 3, 7, 8], [0, 1, 6, 7]):
        moved = op.moved(1, query, key)
        assert moved.axes == (1,) and len(moved.bands) == 3
        assert np.array_equal(table_of(moved, 6), whole[query : query + 6, key : key + 6])
    assert (op.moved(1, 7, 2) == op.moved(1, 13, 8)) == (period is not None)


def test_the_table_of_a_bias_is_among_the_unknowns():
    unknown = Unknown("table", (3,))
    bias = applied("neg", Entry(Free((3,), unknown, None), (KEY,)))
    assert fixed(Attend((PAST,), 1, 1, 1, bias=bias), ID, ID, ID, rank=1).graph((3,)).unknowns == (unknown,)


@pytest.mark.parametrize(("hiding", "condition"), [(-math.inf, None), (VAST, "no score passes"), (-1e4, "are bounded")])
def test_a_finite_score_for_hidden_keys_is_an_assumption(hiding, condition):
    found = assumptions(fixed(Attend((PAST,), 1, 1, 1, hiding=hiding), ID, ID, ID, rank=1).graph((3,)))
    assert [condition in sentence for sentence in found] == [True] if condition else not found
