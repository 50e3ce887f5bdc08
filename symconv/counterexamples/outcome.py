"""What a search or a single trial found."""

from collections.abc import Callable
from dataclasses import dataclass

from symconv.counterexamples.witness.counterexample import Counterexample


@dataclass(frozen=True)
class Outcome:
    """A counterexample or none, and the ``reason`` in a sentence. It is ``empty`` if nothing was put to the test.

    ``permutes_channels`` tells that the witness would pass with ``channels="any"``. Should the graph be proved to
    keep the claim, ``graph_explains()`` tells whether its own rounding may have made the witness all the same.
    For a function, ``seen`` holds sentences on where the gap lies.
    """

    counterexample: Counterexample | None
    reason: str
    empty: bool = False
    permutes_channels: bool = False
    graph_explains: Callable[[], bool] = bool
    seen: tuple[str, ...] = ()
