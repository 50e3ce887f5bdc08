"""What a search has tried, and what is left of its budget."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

from symconv.arguments import shape_text
from symconv.counterexamples.alignment import Shape
from symconv.counterexamples.options import SearchOptions

DEFAULT_SECONDS = 15
_LEAST_EXAMPLES = 12  # that the default time limit lets through
_HOPELESS = 200  # inputs tried, of which none could be compared


class Spent(Exception):
    """The budget is used up."""


@dataclass
class Tally:
    """``default_examples`` and :data:`DEFAULT_SECONDS` hold if the options set no budget."""

    options: SearchOptions
    default_examples: int
    tried: int = 0
    compared: int = 0
    rejected: int = 0
    rounded: int = 0
    smallest: Shape = ()
    largest: Shape = ()
    error: BaseException | None = None
    why_empty: str = ""
    started: float = field(default_factory=time.monotonic)

    @property
    def examples(self) -> int | None:
        return self.default_examples if self._is_default else self.options.max_examples

    @property
    def _is_default(self) -> bool:
        return self.options.max_examples is None and self.options.max_seconds is None

    def is_late(self, *, shrinking: bool = False) -> bool:
        """Shrinking gets time of its own under the default, and a tenth more than ``max_seconds``."""
        if self._is_default:
            limit = DEFAULT_SECONDS * (1 + shrinking) if shrinking or self.tried >= _LEAST_EXAMPLES else math.inf
        else:
            limit = (self.options.max_seconds or math.inf) * (1.1 if shrinking else 1)
        return time.monotonic() - self.started > limit

    def spend(self) -> None:
        """Count one more input, or raise if there is no room for it."""
        hopeless = not self.compared and self.tried >= _HOPELESS
        if hopeless or self.tried == self.examples or (self.tried and self.is_late()):
            raise Spent
        self.tried += 1

    def note_compared(self, shape: Shape) -> None:
        self.compared += 1
        self.smallest = min(self.smallest or shape, shape, key=math.prod)
        self.largest = max(self.largest or shape, shape, key=math.prod)

    def describe(self, what: str) -> str:
        """The search in a sentence or three; ``what`` names its inputs."""
        if not self.compared:
            return f"Nothing could be compared: {self.why_empty}."
        sizes = " to ".join(dict.fromkeys(map(shape_text, (self.smallest, self.largest))))
        text = f"No counterexample among {self.compared:,} {what} of size {sizes} (seed {self.options.seed}); "
        text += f"the model rejected {f'{self.rejected:,} more' if self.rejected else 'none'}"
        text += f", the first with {error_text(self.error)}." if self.error else "."
        if self.rounded:
            text += f" On {self.rounded:,} the outputs differed, but only through rounding."
        if self._is_default and self.tried < self.default_examples and self.is_late():
            text += f" The search stopped after {DEFAULT_SECONDS} s; max_examples= or max_seconds= lets it go on."
        return text


def error_text(error: BaseException) -> str:
    message = " ".join(str(error).split()).rstrip(".")
    return f"{type(error).__name__}: {message[:200]}{'...' * (len(message) > 200)}".removesuffix(": ")
