"""Runs Hypothesis as a guest: it leaves no files, and touches neither the user's profile nor the random state."""

from __future__ import annotations

import os
import random
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import hypothesis
import numpy as np
from hypothesis import configuration
from hypothesis import strategies as st

from symconv.errors import SymconvError

_BIT = st.booleans()
_SETTINGS: dict[str, Any] = {
    "backend": "hypothesis",
    "database": None,
    "deadline": None,
    "derandomize": False,
    "phases": (hypothesis.Phase.generate, hypothesis.Phase.shrink),
    "print_blob": False,
    "report_multiple_bugs": False,
    "suppress_health_check": tuple(hypothesis.HealthCheck),
    "verbosity": hypothesis.Verbosity.quiet,
}

# given() refuses to be called within the user's own test, which another thread is never in.
with ThreadPoolExecutor(1) as _pool:
    _given_data = _pool.submit(hypothesis.given, st.data()).result()


def draw_number(draw: Callable[[Any], Any], count: int) -> int:
    """A number below ``count`` that shrinks to 0.

    It is drawn bit by bit. For integers, Hypothesis mixes in the constants of whatever modules are imported, so the
    same seed would draw other numbers in the same program a moment later.
    """
    number = 0
    for _ in range((count - 1).bit_length()):
        number = 2 * number + draw(_BIT)
    return number % count


_thread = threading.local()


class _OfASearch(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return getattr(_thread, "searches", 0) > 0


class _SearchWarning(Warning, metaclass=_OfASearch):
    """As the category of a filter, it matches every warning of a thread that searches, and none of other threads."""


class _Guests:
    """Process-wide state is put aside by the first search that starts, and put back by the last that ends."""

    def __init__(self) -> None:
        self._lock, self._count, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._count += 1
            if self._count == 1:
                self._undo.callback(random.setstate, random.getstate())
                self._undo.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
                self._undo.enter_context(warnings.catch_warnings(action="ignore", category=_SearchWarning))
        _thread.searches = getattr(_thread, "searches", 0) + 1
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            _thread.searches -= 1
            with self._lock:
                self._count -= 1
                if not self._count:
                    self._undo.close()

    def write_nothing(self) -> None:
        """A user's own strategy makes Hypothesis cache constants, which it does without if it cannot."""
        with self._lock:
            home = configuration.storage_directory(intent_to_write=False).home_directory
            self._undo.callback(configuration.set_hypothesis_home_dir, home)
            configuration.set_hypothesis_home_dir(os.devnull)


as_guest = _Guests()


class _Escape(BaseException):
    """Carries an exception past Hypothesis, which would take it for a failure to shrink and replay."""


class _Failure(Exception):
    pass


def explore(strategy: st.SearchStrategy, fails: Callable[[Any], bool], *, seed: int, examples: int) -> None:
    """Draw up to ``examples`` values, and shrink the first that ``fails``. Any exception ends the run at once."""

    def test(data: st.DataObject) -> None:
        value = data.draw(strategy)
        try:
            failed = fails(value)
        except Exception as error:
            raise _Escape(error) from None
        if failed:
            raise _Failure

    run = hypothesis.seed(seed)(hypothesis.settings(max_examples=examples, **_SETTINGS)(_given_data(test)))
    try:
        run()
    except _Escape as escape:
        error = escape.args[0]
    except (_Failure, hypothesis.errors.Flaky):
        return
    except hypothesis.errors.HypothesisException as cause:
        raise SymconvError(f"Hypothesis cannot draw from images=: {cause} Give another strategy.") from cause
    else:
        return
    raise error
