"""Runs tests on mutants, in forked processes."""

import gc
import mmap
import os
import resource
import signal
from collections import Counter, defaultdict

from tests.mutation.mutants import install
from tests.mutation.survey import BEHIND_LEMMAS, forget

NOT_REACHED, SURVIVED = -2, -1  # any other outcome is the number of the test that failed
MOST_BYTES = 3 * 2**30


class Trials:
    """Tries mutants on tests that take so many ``seconds``. One that passes ``most_seconds`` of them survives."""

    def __init__(self, seconds, most_seconds):
        self._seconds, self._most_seconds = seconds, most_seconds
        self._catches = defaultdict(Counter)  # by each test, in each function and in each module
        gc.collect()
        gc.freeze()  # or each child would copy the pages that the collector visits

    def caught(self, jobs):
        """For each mutant of one function, with the tests that reach it, whether one of them fails or runs on and on.

        A fork costs more than most tests, so the mutants share a process until one of them kills it.
        """
        if not any(tests for _, tests in jobs):
            return [False] * len(jobs)
        outcomes = memoryview(mmap.mmap(-1, 8 * len(jobs))).cast("q")
        for number in range(len(jobs)):
            outcomes[number] = NOT_REACHED
        if not (child := os.fork()):
            try:
                os._exit(0 if self._tried_cleanly(jobs, outcomes) else 1)
            finally:
                os._exit(1)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) > 0:
            if len(jobs) == 1:
                print(f"{jobs[0][0]} counts as surviving: it cannot be planted, or its test fails without it too.")
                return [False]
            return [self.caught([job])[0] for job in jobs]
        done = [outcome for outcome in outcomes if outcome != NOT_REACHED]
        for (mutant, tests), outcome in zip(jobs, done, strict=False):
            if outcome != SURVIVED:
                self._note(mutant, tests[outcome])
        return [outcome != SURVIVED for outcome in done] + self.caught(jobs[len(done) :])

    def _tried_cleanly(self, jobs, outcomes):
        """Fill in the outcomes. False if a test that has caught a mutant still fails once that is gone."""
        most = MOST_BYTES + 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # the parent grows with each part
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        catchers, lemmas = set(), jobs[0][0].function.startswith(BEHIND_LEMMAS)
        for number, (mutant, tests) in enumerate(jobs):
            mutant.plant()
            forget(lemmas=lemmas)
            for outcomes[number] in self._order(mutant, tests):
                if not self._passes(test := tests[outcomes[number]]):
                    catchers.add(test)
                    self._note(mutant, test)
                    break
            else:
                outcomes[number] = SURVIVED
            install(mutant.module, mutant.tree)
        forget(lemmas=lemmas)
        return all(map(self._passes, catchers))

    def _passes(self, test):
        signal.setitimer(signal.ITIMER_PROF, 1 + 4 * self._seconds[test])  # which kills the process
        try:
            test.run()
        except BaseException:
            return False
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return True

    def _note(self, mutant, test):
        for place in (mutant.tree, mutant.module):
            self._catches[place][test] += 1

    def _order(self, mutant, tests):
        """The numbers of the tests, the quickest first, unless others have caught the mutant's neighbours."""
        near, far, spent = self._catches[mutant.tree], self._catches[mutant.module], 0
        costs = [(self._seconds[test] + 0.002) / (1 + 30 * near[test] + 5 * far[test]) for test in tests]
        for number in sorted(range(len(tests)), key=costs.__getitem__):
            if spent < self._most_seconds:
                spent += self._seconds[tests[number]]
                yield number
