"""A search is a guest in the user's process: it shows no warnings, and leaves the random state as it was."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import numpy as np

from symconv.randomness import RandomState

_thread = threading.local()


class SharedChange:
    """A change to the whole process, made by the first thread that enters, and undone by the last that leaves."""

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change, self._lock, self._count, self._undo = change, threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._count:
                self._undo.enter_context(self._change())
            self._count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._count -= 1
            if not self._count:
                self._undo.close()


class _OfASearch(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return getattr(_thread, "searches", 0) > 0


class _SearchWarning(Warning, metaclass=_OfASearch):
    """As the category of a filter, it matches every warning of a thread that searches, and none of other threads."""


_silence = SharedChange(lambda: warnings.catch_warnings(action="ignore", category=_SearchWarning))


@contextmanager
def as_guest() -> Iterator[ExitStack]:
    """Gives a stack for whatever else has to be undone when the search ends."""
    with _silence, np.errstate(all="ignore"), ExitStack() as stack:
        stack.callback(RandomState().restore)
        _thread.searches = getattr(_thread, "searches", 0) + 1
        stack.callback(setattr, _thread, "searches", _thread.searches - 1)
        yield stack
