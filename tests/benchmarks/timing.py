"""What the benchmarks share: a timer, and a row of results."""

import time
from typing import NamedTuple


class Row(NamedTuple):
    """Seconds for symconv and for the alternative. We aim for a ratio of `floor`, or for at `most` some seconds."""

    work: str
    ours: float
    beside: str = ""
    theirs: float | None = None
    floor: float | None = None
    note: str = ""
    most: float | None = None


def best_time(function, repeats=5, setup=tuple):
    """The least wall time of `function(*setup())`, which is the one that other load disturbs least."""
    times = []
    for _ in range(repeats):
        arguments = setup()
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def best_times(functions, rounds, repeats=1):
    """That of each function. They take turns, so that a spell of other load meets them all."""
    times = [[best_time(function, repeats) for function in functions] for _ in range(rounds)]
    return [min(own) for own in zip(*times, strict=True)]
