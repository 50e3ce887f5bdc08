"""What the benchmarks share: a timer, and a row of results."""

import time
from typing import NamedTuple


class Row(NamedTuple):
    """Seconds for symconv and for the alternative; `floor` is the least ratio that we aim for."""

    work: str
    ours: float
    beside: str = ""
    theirs: float | None = None
    floor: float | None = None
    note: str = ""


def best_time(function, repeats=5, setup=tuple):
    """The least wall time of `function(*setup())`, which is the one that other load disturbs least."""
    times = []
    for _ in range(repeats):
        arguments = setup()
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)
