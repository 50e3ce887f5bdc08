"""What a scan computes, against loops over the published equations."""

import itertools
import math
import operator

import numpy as np
import pytest

from symconv.graph.functions import Recurrence, Recurrent, Running

STEPS = {"sum": operator.add, "prod": operator.mul, "max": max, "min": min, "logsumexp": np.logaddexp}


@pytest.mark.parametrize("op", STEPS)
@pytest.mark.parametrize("terms", [[3, -2, 5, 1], [0.5, -2.25, 3.0], [2**61, 2**61 + 1, 2**61, 2**61, 2**61]])
def test_a_running_total_is_exact_and_starts_from_a_neutral_carry(op, terms):
    cell, x = Running(op), np.reshape(terms, (-1, 1, 1))
    expected = list(itertools.accumulate(terms, STEPS[op]))
    totals, last = cell.numpy(x, None)
    assert totals.ravel().tolist() == expected and last.item() == expected[-1]
    assert cell.numpy(x[1:], x[0])[0].ravel().tolist() == expected[1:]
    assert STEPS[op](cell.start, terms[1]) == pytest.approx(terms[1])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def step(cell, x, carry, from_input, from_state, input_bias, state_bias, projection=None):
    """The next carry of one sequence."""
    h = carry[: from_state.shape[1]]
    a, b = (own.reshape(-1, cell.hidden) for own in (from_input @ x + input_bias, from_state @ h + state_bias))
    if cell.kind == "lstm":
        i, f, g, o = a + b
        c = sigmoid(f) * carry[len(h) :] + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        return np.append(h if projection is None else projection @ h, c)
    if cell.kind == "gru":
        r, z, _ = sigmoid(a + b)
        old = (from_state @ (r * h) + state_bias).reshape(3, -1)[2] if cell.resets_first else r * b[2]
        return (1 - z) * np.tanh(a[2] + old) + z * h
    return np.tanh(a + b)[0] if cell.kind == "rnn_tanh" else (a + b).clip(0)[0]


@pytest.mark.parametrize(
    ("cell", "outputs", "carry"),
    [
        (Recurrent("rnn_tanh", 2, 3), 3, 3),
        (Recurrent("rnn_relu", 2, 3), 3, 3),
        (Recurrent("gru", 2, 3), 3, 3),
        (Recurrent("gru", 2, 3, resets_first=True), 3, 3),
        (Recurrent("lstm", 2, 3), 3, 6),
        (Recurrent("lstm", 2, 3, projection=2), 2, 5),
    ],
)
def test_a_recurrent_cell_follows_its_equations(cell, outputs, carry):
    random = np.random.default_rng(1)
    x, first, *weights = (random.normal(size=shape) for shape in ((4, 2), carry, *cell.weight_shapes))
    for has_carry, reverse, final in itertools.product([False, True], repeat=3):
        state, expected = first * has_carry, np.zeros((4, outputs))
        for number in range(4)[:: -1 if reverse else 1]:
            state = step(cell, x[number], state, *weights)
            expected[number] = state[:outputs]
        expected = state if final else expected.ravel()
        operands = [x[None], *[first[None]] * has_carry, *weights]
        mix = Recurrence(
            tuple(own.shape for own in operands), math.prod(expected.shape), cell, has_carry, reverse, final
        )
        np.testing.assert_allclose(mix.numpy(*operands)[0], expected, atol=1e-12)
        assert expected.any()
