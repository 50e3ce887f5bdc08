"""Follows code that may tell a size from an int, by ``type(n) is int`` or by naming ``SymInt``, step by step.

No disguise passes those tests. So such code must take the same steps with sizes as with numbers.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType

from symconv.frontends.pytorch.open_sizes.bytecode import is_of_the_model


@lru_cache(maxsize=4096)
def may_tell_sizes_apart(code: CodeType) -> bool:
    names = set(code.co_names)
    return bool(names & {"SymInt", "SymFloat"} or ("type" in names and names & {"int", "float"}))


class TypeChecks:
    """Notes in ``steps`` each instruction that such code runs while it is :meth:`watching`."""

    def __init__(self, steps: list[object]) -> None:
        self._steps, self._outer = steps, sys.gettrace()

    def _entered(self, frame: FrameType, event: str, _: object) -> Callable | None:
        if not may_tell_sizes_apart(frame.f_code) or not is_of_the_model(frame):
            return None
        frame.f_trace_opcodes = True
        return self._stepped

    def _stepped(self, frame: FrameType, event: str, _: object) -> Callable | None:
        self._steps.append((frame.f_code, frame.f_lasti))
        return self._stepped

    @contextmanager
    def watching(self, is_on: bool = True) -> Iterator[None]:
        """While it is off, a debugger or a measure of coverage has its turn again."""
        before = sys.gettrace()
        sys._getframe().f_trace_opcodes = True  # or Python 3.12 reports no instructions
        sys.settrace(self._entered if is_on else self._outer)
        try:
            yield
        finally:
            sys.settrace(before)
