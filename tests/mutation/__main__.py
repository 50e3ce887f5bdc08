"""Breaks the trusted code in memory, one place at a time, and sees a test of ``tests/proofs`` fail.

``python -m tests.mutation [WORD ...]`` tries the mutants whose names hold any of the words, or all. It needs ``fork``.
"""

import gc
import multiprocessing
import os
import signal
import sys
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import pytest

from tests.mutation.equivalent import EQUIVALENT
from tests.mutation.mutants import TRUSTED, mutants

MOST_SECONDS = 60  # of processor time, after which a mutant counts as caught in a loop
FORK = multiprocessing.get_context("fork")


def collected():
    """The tests that run without fixtures, as plain calls. Those ``by_search`` judge only the tables."""
    tests = []

    class Collector:
        def pytest_collection_finish(self, session):
            for item in session.items:
                arguments = item.callspec.params if hasattr(item, "callspec") else {}
                if set(item.fixturenames) <= set(arguments) and "by_search" not in item.name:
                    tests.append(partial(item.obj, **arguments))

    folder = Path(__file__).parents[1] / "proofs"
    if pytest.main([str(folder), "--collect-only", "-p", "no:terminal", "-p", "no:cacheprovider"], [Collector()]):
        sys.exit("The tests could not be collected.")
    return tests


def lines_run(test, files):
    lines = set()

    def note(frame, event, argument):
        if frame.f_code.co_filename in files:
            lines.add((frame.f_code.co_filename, frame.f_lineno))
            return note
        return None

    sys.settrace(note)
    try:
        test()
    finally:
        sys.settrace(None)
    return lines


def caches(mutant):
    """Those that may hide the mutant. The lemmas remember what the algebra told them."""
    users = [mutant.module, *[sys.modules["symconv.proofs.checker.lemmas"]] * mutant.name.startswith("algebra")]
    return [value for module in users for value in vars(module).values() if hasattr(value, "cache_clear")]


def first_to_fail(mutant, tests, order):
    """The number of the test that catches the mutant, or ``None``."""
    current = FORK.Value("i", -1)

    def run():
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
        mutant.plant()
        for cache in caches(mutant):
            cache.cache_clear()
        try:
            for current.value in order:
                tests[current.value]()
        except BaseException:
            os._exit(1)

    process = FORK.Process(target=run)
    process.start()
    process.join()
    if process.exitcode and current.value < 0:
        sys.exit(f"Could not plant {mutant.name}")
    return current.value if process.exitcode else None


def main(words):
    chosen = [mutant for mutant in mutants() if not words or any(word in mutant.name for word in words)]
    tests, files = collected(), {sys.modules[name].__file__ for name in TRUSTED}
    reaching, seconds = defaultdict(set), {}
    for number, test in enumerate(tests):
        start = time.process_time()
        for line in lines_run(test, files):
            reaching[line].add(number)
        seconds[number] = time.process_time() - start
    gc.freeze()
    excused = sum(map(Counter, EQUIVALENT.values()), Counter())
    catches, survivors = defaultdict(Counter), Counter()
    for mutant in chosen:
        near, lucky = reaching[mutant.module.__file__, mutant.line], catches[mutant.tree]
        order = sorted(seconds if caches(mutant) else near, key=lambda n: (-lucky[n], n not in near, seconds[n]))
        catcher = first_to_fail(mutant, tests, order)
        lucky[catcher] += 1
        if catcher is None:
            survivors[mutant.name.partition(":")[0]] += 1
            print(f"survived: {mutant.name}", flush=True)
    unexcused = survivors - excused
    print(
        f"{len(chosen)} mutants and {len(tests)} tests: {len(chosen) - survivors.total()} caught, "
        f"{(survivors & excused).total()} equivalent, {unexcused.total()} not excused {dict(unexcused)}"
    )
    return bool(unexcused)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
