"""Runs Hypothesis without touching the user's files, profile or random generators.

It drives Hypothesis's engine directly, which is no public interface. Every public one that runs a strategy (``@given``,
``find``, ``example``, ``fuzz_one_input``) seeds ``random`` and ``numpy.random`` before each example and rewinds them
afterwards, with no setting against it. That would hand other threads the same numbers again and again. All that rests
on the engine is in :func:`explore`.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from functools import partial
from random import Random
from typing import TypeVar

import hypothesis
from hypothesis import configuration, errors
from hypothesis import strategies as st
from hypothesis.control import BuildContext
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.engine import ConjectureRunner
from hypothesis.internal.escalation import InterestingOrigin

from symconv.errors import SymconvError
from symconv.silence import SharedChange

_Value = TypeVar("_Value")

_BIT = st.booleans()
_FAILURE = InterestingOrigin.from_exception(AssertionError())
_SETTINGS = partial(
    hypothesis.settings,
    backend="hypothesis",
    database=None,
    deadline=None,
    derandomize=False,
    observability=None,
    phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
    report_multiple_bugs=False,
    suppress_health_check=tuple(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)


class Next(Enum):
    """What Hypothesis should do after a value."""

    GO_ON = auto()
    SHRINK = auto()  # the value fails, so look for a simpler one that does
    STOP = auto()


class _Stopped(Exception):
    """Ends a run of Hypothesis."""


def draw_number(draw: st.DrawFn, count: int) -> int:
    """A number below ``count`` that shrinks to 0.

    It is drawn bit by bit. For integers, Hypothesis mixes in the constants of whatever modules are imported, so the
    same seed would draw other numbers in the same program a moment later.
    """
    number = 0
    for _ in range((count - 1).bit_length()):
        number = 2 * number + draw(_BIT)
    return number % count


@contextmanager
def _home_nowhere() -> Iterator[None]:
    home = configuration.storage_directory(intent_to_write=False).home_directory
    configuration.set_hypothesis_home_dir(os.devnull)
    try:
        yield
    finally:
        configuration.set_hypothesis_home_dir(home)


#: A user's own strategy makes Hypothesis cache constants, which it does without if it cannot.
writing_nothing = SharedChange(_home_nowhere)


def explore(strategy: st.SearchStrategy[_Value], test: Callable[[_Value], Next], *, seed: int, examples: int) -> None:
    """Draw up to ``examples`` values, and ``test`` each. Any exception ends the run at once."""

    def draw_and_test(data: ConjectureData) -> None:
        try:
            with BuildContext(data, wrapped_test=test):
                value = data.draw(strategy)
        except errors.UnsatisfiedAssumption:
            data.mark_invalid()
        match test(value):
            case Next.SHRINK:
                data.mark_interesting(_FAILURE)
            case Next.STOP:
                raise _Stopped

    runner = ConjectureRunner(draw_and_test, settings=_SETTINGS(max_examples=examples), random=Random(seed))
    try:
        with suppress(_Stopped, errors.Flaky):
            runner.run()
            if not runner.valid_test_cases and not runner.interesting_test_cases:
                raise errors.Unsatisfiable("It gave no example.")
    except errors.HypothesisException as cause:
        raise SymconvError(f"Hypothesis cannot draw from images=: {cause} Give another strategy.") from cause
