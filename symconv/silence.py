"""Silences the warnings of one thread, though the filters belong to the whole process."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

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


class _WhileSilenced(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return getattr(_thread, "depth", 0) > 0


class _SilencedWarning(Warning, metaclass=_WhileSilenced):
    """As the category of a filter, it matches every warning of a thread that is silenced, and none of other threads."""


_filter = SharedChange(lambda: warnings.catch_warnings(action="ignore", category=_SilencedWarning))


@contextmanager
def silenced() -> Iterator[None]:
    """Ignore the warnings of this thread, and of no other."""
    _thread.depth = getattr(_thread, "depth", 0) + 1
    try:
        with _filter:
            yield
    finally:
        _thread.depth -= 1
