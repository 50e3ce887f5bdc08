"""Tells whether a model formats a size only to show it, as in ``raise ValueError(f"{height} is odd")``."""

import dis
from functools import lru_cache
from types import CodeType, FrameType

_SHOW = frozenset({"_assert", "_check", "print", "warn", "warning", "warning_once", "info", "debug"})
_NAMING = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FAST", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD", "PUSH_NULL")


def only_reports(frame: FrameType) -> bool:
    """Whether the value that ``frame`` is computing ends, with no branch on the way, in an exception or a message."""
    return _only_reports(frame.f_code, frame.f_lasti)


def _ends_a_statement(instruction: dis.Instruction) -> bool:
    name = instruction.opname
    return instruction.opcode in dis.hasjrel or name.startswith(("STORE_", "RETURN_", "RAISE_", "YIELD_", "POP_TOP"))


@lru_cache(maxsize=256)
def _only_reports(code: CodeType, offset: int) -> bool:
    instructions = list(dis.get_instructions(code))
    before = [own for own in instructions if own.offset < offset]
    end = next(own.opname for own in instructions[len(before) :] if _ends_a_statement(own))
    if end != "POP_TOP":
        return end == "RAISE_VARARGS"
    # A call whose result is dropped. The statement starts with the dotted name of what it calls.
    start = max((place + 1 for place, own in enumerate(before) if _ends_a_statement(own)), default=0)
    loads = [own for own in before[start:] if own.opname not in ("RESUME", "NOP", "PUSH_NULL", "COPY_FREE_VARS")]
    if not loads or not loads[0].opname.startswith(_NAMING):
        return False
    last = next((place for place, own in enumerate(loads[1:]) if own.opname not in ("LOAD_ATTR", "LOAD_METHOD")), 0)
    return loads[last].argval in _SHOW
