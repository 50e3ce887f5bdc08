"""How much a search may try, and what it has tried."""

from __future__ import annotations

import math
import textwrap
import time
from dataclasses import dataclass, field

from symconv.arguments import shape_text
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.options import SearchOptions

_DEFAULT_SECONDS = 15
_LEAST_EXAMPLES = 12  # that the default time limit lets through
_HOPELESS = 200  # inputs tried, of which none put the claim to the test


@dataclass(frozen=True)
class Budget:
    """The inputs that a search may try, and the seconds from its start after which it stops trying and shrinking."""

    examples: int | None
    seconds: float
    shrinking_seconds: float
    is_default: bool
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, options: SearchOptions, default_examples: int) -> Budget:
        if options.max_examples is None and options.max_seconds is None:
            return cls(default_examples, _DEFAULT_SECONDS, 2 * _DEFAULT_SECONDS, is_default=True)
        seconds = options.max_seconds or math.inf
        return cls(options.max_examples, seconds, 1.1 * seconds, is_default=False)

    def is_late(self, tried: int) -> bool:
        """Whether the time to try inputs is up. The first few are tried however long they take."""
        return tried >= (_LEAST_EXAMPLES if self.is_default else 1) and time.monotonic() - self.started > self.seconds

    def may_shrink(self) -> bool:
        return time.monotonic() - self.started <= self.shrinking_seconds


@dataclass
class Tally:
    """The running count of what became of the inputs that a search has ``tried``.

    The model ``rejected`` some, the first with ``error``. The outputs of others were ``compared``, and on some of those
    they were only ``rounded`` differently. Until one has ``tested`` the claim, ``why_empty`` says why none did.
    """

    tried: int = 0
    rejected: int = 0
    compared: int = 0
    rounded: int = 0
    tested: bool = False
    smallest: Shape = ()
    largest: Shape = ()
    error: BaseException | None = None
    why_empty: str = ""

    def has_room(self, budget: Budget) -> bool:
        is_hopeless = not self.tested and self.tried >= _HOPELESS
        return not (is_hopeless or self.tried == budget.examples or budget.is_late(self.tried))

    def note_compared(self, shape: Shape) -> None:
        self.compared += 1
        self.smallest = min(self.smallest or shape, shape, key=math.prod)
        self.largest = max(self.largest or shape, shape, key=math.prod)

    def describe(self, what: str, seed: int, budget: Budget) -> str:
        """The search in a sentence or three; ``what`` names its inputs."""
        rejections = f"the model rejected {f'{self.rejected:,} more' if self.rejected else 'none'}"
        rejections += f", the first with {error_text(self.error)}" if self.error else ""
        if not self.tested:
            return f"Nothing could be compared: {self.why_empty}{f'; {rejections}' if self.error else ''}."
        sizes = " to ".join(dict.fromkeys(map(shape_text, (self.smallest, self.largest))))
        text = f"No counterexample among {self.compared:,} {what} of size {sizes} (seed {seed}); {rejections}."
        if self.rounded:
            text += f" On {self.rounded:,} the outputs differed, but only through rounding."
        if budget.is_default and self.tried != budget.examples and budget.is_late(self.tried):
            text += f" The search stopped after {budget.seconds} s; max_examples= or max_seconds= lets it go on."
        return text


def error_text(error: BaseException) -> str:
    message = textwrap.shorten(str(error).rstrip(". \n"), 200, placeholder="...")
    return f"{type(error).__name__}: {message}".removesuffix(": ")
