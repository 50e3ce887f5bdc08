"""What the model's compiled code tells about the steps that it may take next."""

import dis
import inspect
from collections.abc import Iterator
from functools import lru_cache
from itertools import starmap
from types import CodeType, FrameType

_SHOW = frozenset({"_assert", "_check", "print", "warn", "warning", "warning_once", "info", "debug"})
_NAMING = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FAST", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD", "PUSH_NULL")
_RAISING = ("RAISE_VARARGS", "RERAISE")
_CALLER = "symconv.frontends.pytorch.open_sizes.witness"  # whose ``source`` calls the model


def is_of_the_model(frame: FrameType) -> bool:
    """Whether its code is neither PyTorch's nor ours. Those are written for symbolic sizes, and pass errors on."""
    return not f"{frame.f_globals.get('__name__')}.".startswith(("torch.", "symconv."))


def frames_of_the_model() -> Iterator[FrameType]:
    """Those that are running in a trace at open sizes, the innermost first."""
    frame = inspect.currentframe()
    found: list[FrameType] = []
    while frame is not None:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == (_CALLER, "source"):
            return iter(found)
        if is_of_the_model(frame):
            found.append(frame)
        frame = frame.f_back
    return iter(())


def may_catch() -> bool:
    """Whether the model is inside a ``try`` or a ``with``, and so might go on after an error."""
    return any(_handlers(frame.f_code, frame.f_lasti) for frame in frames_of_the_model())


@lru_cache(maxsize=4096)
def _handlers(code: CodeType, offset: int) -> list[int]:
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [entry.target for entry in entries if entry.start <= offset < entry.end]


def only_reports(frame: FrameType) -> bool:
    """Whether the value that ``frame`` is computing is only for people, as in ``raise ValueError(f"{n} is odd")``."""
    if _is_shown(frame.f_code, frame.f_lasti):
        return True
    handlers = ((own.f_code, at) for own in frames_of_the_model() for at in _handlers(own.f_code, own.f_lasti))
    return _must_raise(frame.f_code, frame.f_lasti) and all(starmap(_must_raise, handlers))


def _ends_a_statement(instruction: dis.Instruction) -> bool:
    name = instruction.opname
    return instruction.opcode in dis.hasjrel or name.startswith(("STORE_", "RETURN_", "RAISE_", "YIELD_", "POP_TOP"))


@lru_cache(maxsize=256)
def _is_shown(code: CodeType, offset: int) -> bool:
    """Whether the statement, with no branch on the way, calls something that only shows its arguments."""
    instructions = list(dis.get_instructions(code))
    before = [own for own in instructions if own.offset < offset]
    end = next(own.opname for own in instructions[len(before) :] if _ends_a_statement(own))
    if end != "POP_TOP":
        return False
    # A call whose result is dropped. The statement starts with the dotted name of what it calls.
    start = max((place + 1 for place, own in enumerate(before) if _ends_a_statement(own)), default=0)
    loads = [own for own in before[start:] if own.opname not in ("RESUME", "NOP", "PUSH_NULL", "COPY_FREE_VARS")]
    if not loads or not loads[0].opname.startswith(_NAMING):
        return False
    last = next((place for place, own in enumerate(loads[1:]) if own.opname not in ("LOAD_ATTR", "LOAD_METHOD")), 0)
    return loads[last].argval in _SHOW


@lru_cache(maxsize=256)
def _must_raise(code: CodeType, offset: int) -> bool:
    """Whether every path from here leaves the function by an exception, unless a ``with`` drops that unread."""
    instructions = list(dis.get_instructions(code))
    places = {own.offset: place for place, own in enumerate(instructions)}
    pending = [max(place for start, place in places.items() if start <= offset)]
    seen = set(pending)
    while pending:
        own = instructions[place := pending.pop()]
        if own.opname.startswith(("RETURN_", "YIELD_")):
            return False
        following = {places[target] for target in _handlers(code, own.offset)}
        drops_it = any(earlier.opname == "WITH_EXCEPT_START" for earlier in instructions[max(place - 2, 0) : place])
        if own.opcode in dis.hasjrel and not drops_it:
            following.add(places[own.argval])
        if own.opname not in _RAISING and not own.opname.startswith(("JUMP_FORWARD", "JUMP_BACKWARD")):
            following.add(place + 1)
        pending += following - seen
        seen |= following
    return True
