"""The search leaves its host as it found it."""

import gc
import itertools
import os
import random
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import symconv as sc
from tests.counterexamples.witnessing import FLIP, lopsided, witness


def inputs_seen(**options):
    seen = []
    sc.search(lambda x: seen.append(x.tobytes()) or x, FLIP, **{"max_examples": 100, **options})
    return seen


def test_the_seed_decides_the_inputs():
    assert inputs_seen(seed=3) == inputs_seen(seed=3) != inputs_seen(seed=4)


def test_the_users_profile_is_ignored_and_kept(capsys):
    usual, name = inputs_seen(), settings.get_current_profile_name()
    settings.register_profile("odd", max_examples=1, deadline=1, phases=[Phase.explicit], verbosity="debug")
    settings.load_profile("odd")
    try:
        assert inputs_seen() == usual
        assert settings().max_examples == 1
    finally:
        settings.load_profile(name)
    assert capsys.readouterr() == ("", "")


def test_threads_get_the_same_witness_and_leave_global_state_alone():
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), list(warnings.filters), np.geterr()  # noqa: NPY002

    def found(seed):
        return witness(lambda x: lopsided(x) if x.shape[1] > 30 else x, FLIP, seed=seed).image.tolist()

    alone, before = [found(seed) for seed in range(6)], state()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(found, range(6))) == alone
    assert state() == before


@pytest.mark.filterwarnings("error")
def test_only_the_warnings_of_the_searching_thread_are_silenced():
    raised = []

    def noisy(x):
        warnings.warn("from the model", stacklevel=1)
        raised.append(pool.submit(warnings.warn, "from elsewhere").exception())
        return x

    with ThreadPoolExecutor(1) as pool:
        assert "rejected none" in sc.search(noisy, FLIP, max_examples=2).reason
    assert raised and all(isinstance(error, UserWarning) for error in raised)


@settings(max_examples=2, deadline=None, database=None, derandomize=True)
@given(st.booleans())
def test_inside_the_users_own_test(transposed):
    witness(lopsided, sc.Equivariance(sc.Transpose()) if transposed else FLIP)


def test_no_files_are_left_even_by_the_users_strategy(tmp_path):
    (tmp_path / "mine.py").write_text("def f(x):\n    return x * 1234\n")
    code = (
        "import mine, symconv as sc\n"
        "for images in (None, sc.strategies.images()):\n"
        "    sc.assert_holds(mine.f, sc.Equivariance(sc.Flip()), images=images, max_examples=60)"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("HYPOTHESIS")}
    env["PYTHONPATH"] = str(Path(sc.__file__).parent.parent)
    env["HYPOTHESIS_EXPERIMENTAL_OBSERVABILITY"] = "1"
    subprocess.run([sys.executable, "-B", "-c", code], cwd=tmp_path, env=env, check=True)
    assert os.listdir(tmp_path) == ["mine.py"]


def interrupted_at(call, *, again):
    calls = itertools.count()

    def function(x):
        if (number := next(calls)) == call or (again and number > call):
            raise KeyboardInterrupt
        return lopsided(x) if (x > 0).sum() > 40 else x

    return function


@pytest.mark.parametrize("again", [False, True])
def test_an_interrupt_while_shrinking_keeps_the_witness(again):
    result = sc.search(interrupted_at(80, again=again), FLIP, (20, 20))
    assert result.verdict == "refuted" and (result.counterexample.image > 0).sum() > 41


def test_an_interrupt_before_any_witness_is_passed_on():
    with pytest.raises(KeyboardInterrupt):
        sc.search(interrupted_at(6, again=False), FLIP, (4, 4))


def test_budgets():
    assert "among 37 " in sc.search(np.abs, FLIP, max_examples=37).reason
    assert "among 1 " in sc.search(np.abs, FLIP, max_seconds=1e-9).reason


@pytest.mark.parametrize(("dtype", "most"), [(float, 24), (bool, 36)])
def test_a_confirmation_is_cut_short_when_the_time_is_up(dtype, most):
    calls = []
    result = sc.search(lambda x: calls.append(x) or lopsided(x).astype(dtype), FLIP, max_seconds=1e-9)
    assert result.verdict == "refuted" and len(calls) <= most


def test_memory_does_not_grow_with_the_budget():
    calls, blocks = itertools.count(1), []

    def weigh(x):
        if next(calls) % 4800 == 1000:
            gc.collect()
            blocks.append(sys.getallocatedblocks())
        return x

    sc.search(weigh, FLIP, (8, 8), max_examples=8000)
    assert len(blocks) == 4 and blocks[-1] - blocks[0] < 2000


def test_progress_shows_only_when_asked_or_on_a_terminal(capsys):
    sc.search(np.abs, FLIP, max_examples=20)
    assert not capsys.readouterr().err
    sc.search(np.abs, FLIP, max_examples=20, progress=True)
    assert "/20" in capsys.readouterr().err


@pytest.mark.parametrize("images", [None, sc.strategies.images()])
def test_another_thread_keeps_its_random_numbers(images):
    def draw():
        return random.random(), np.random.random()  # noqa: NPY002

    def function(x):
        draws.append(pool.submit(draw).result())
        return x

    draws = []
    with ThreadPoolExecutor(1) as pool:
        draws.append(pool.submit(draw).result())
        assert sc.search(function, FLIP, max_examples=100, images=images).verdict == "unknown"
        draws.append(pool.submit(draw).result())
    assert len({number for pair in draws for number in pair}) == 2 * len(draws) > 200


def test_a_lone_thread_gets_its_random_state_back(monkeypatch):
    monkeypatch.setattr("symconv.randomness.is_alone", lambda: True)
    before = random.getstate()
    sc.search(lambda x: x + 0 * random.random(), FLIP, max_examples=20)
    assert random.getstate() == before
