"""A search is a guest in the user's process: it shows no warnings, and leaves the random state as it was."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from symconv.randomness import RandomState
from symconv.silence import silenced


@contextmanager
def as_guest() -> Iterator[ExitStack]:
    """Gives a stack for whatever else has to be undone when the search ends."""
    with silenced(), np.errstate(all="ignore"), ExitStack() as stack:
        stack.callback(RandomState().restore)
        yield stack
