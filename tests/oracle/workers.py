"""Examines seeds in other processes, so that one which hangs or ends the interpreter costs only itself."""

import gc
import multiprocessing
import os
import signal
from collections import deque
from importlib import import_module

from tests.oracle.tally import record_of, record_of_hung

AHEAD = 64  # seeds for each worker, so that the others go on while one is slow


def start_worker(front_ends):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for name in front_ends:
        import_module(f"tests.oracle.renderings.{name}")
    gc.freeze()  # or each full collection walks all of PyTorch and SymPy
    gc.set_threshold(50_000)


def records_from(seed, front_ends, workers, patience, examine=record_of):
    """The records from ``seed`` on. They come in order, so a run that is stopped has left out no slow seed."""
    os.environ["OMP_NUM_THREADS"] = "1"
    while True:
        with multiprocessing.get_context("spawn").Pool(workers, start_worker, [front_ends]) as pool:
            pool.apply(os.getpid)  # the imports are not the first seed's time
            pending = deque()
            while True:
                while len(pending) < AHEAD * workers:
                    pending.append(pool.apply_async(examine, (seed + len(pending), front_ends)))
                pending[0].wait(patience)
                if not pending[0].ready():
                    break
                yield pending.popleft().get()
                seed += 1
        yield record_of_hung(seed, front_ends, patience)
        seed += 1
