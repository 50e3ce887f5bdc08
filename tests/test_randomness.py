"""The global random generators are rewound only where no other thread can notice."""

# ruff: noqa: NPY002

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from symconv.randomness import Generator, RandomState, watch_draws

DRAWS = [
    random.random,
    lambda: random.randrange(10**9),
    np.random.random,
    np.random.normal,
    lambda: np.random.randint(10**9),
    lambda: np.random.permutation(20).tolist(),
]


@pytest.fixture
def other_thread():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        yield lambda call: pool.submit(call).result()


def seeded():
    random.seed(0)
    np.random.seed(0)


def test_a_program_of_one_thread_is_rewound():
    program = """
import random, numpy as np
from symconv.randomness import RandomState, watch_draws
state = RandomState()
assert not state.has_moved()
first, drew = watch_draws(lambda: (random.random(), np.random.random()))
assert drew and state.has_moved()
state.restore()
assert first == (random.random(), np.random.random())
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("draw", DRAWS)
def test_another_thread_keeps_its_numbers_and_is_not_taken_for_this_one(draw, other_thread):
    seeded()
    drawn, state = [], RandomState()
    _, drew = watch_draws(lambda: drawn.append(other_thread(draw)))
    assert not drew
    assert not state.has_moved()
    state.restore()
    drawn.append(other_thread(draw))
    seeded()
    assert drawn == [draw() for _ in drawn]


@pytest.mark.parametrize("draw", DRAWS)
def test_a_draw_is_seen_beside_those_of_another_thread(draw, other_thread):
    assert watch_draws(lambda: (other_thread(draw), draw()))[1]


def test_a_private_generator_is_rewound_beside_other_threads(other_thread):
    own = np.random.default_rng(0)
    state, first = RandomState([Generator.of(own)]), own.random()
    assert state.has_moved()
    state.restore()
    assert own.random() == first
