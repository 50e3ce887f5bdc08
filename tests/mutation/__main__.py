"""Breaks the trusted code in memory, one place at a time, and sees a test fail. It needs ``fork``.

Each mutant meets only the tests that reach it, in a forked process, until the first fails. Outcomes are recorded,
so a later run tries only the mutants of functions that have changed, and the survivors on test files that have.
"""

import argparse
import json
import math
import sys
import time
import warnings
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

from tests.mutation.equivalent import EQUIVALENT
from tests.mutation.mutants import mutants_of
from tests.mutation.survey import collected, survey
from tests.mutation.trials import Trials
from tests.mutation.trusted import PARTS

TESTS = Path(__file__).parents[1]
CAUGHT = "caught"  # the record of a survivor lists the versions of the test files that it has met


def parsed():
    parser = argparse.ArgumentParser(prog="python -m tests.mutation", description=__doc__)
    parser.add_argument("words", nargs="*", help="only functions whose names hold one, such as checker.lags")
    parser.add_argument("--tests", nargs="+", type=Path, help="files or folders, in place of each part's own")
    parser.add_argument("--seconds", type=float, default=math.inf, help="of tests, after which a mutant has survived")
    parser.add_argument("--record", type=Path, default=TESTS.parent / ".tox" / "mutation.json")
    parser.add_argument("--report", action="store_true", help="run nothing, and print what is on record")
    return parser.parse_args()


def hunt(mutants, tests, record, most_seconds):
    """Yields after each function, once the outcomes of its mutants are in ``record``."""
    pending = [mutant for mutant in mutants if record.get(mutant.key) != CAUGHT]
    met = {mutant.key: set(record.get(mutant.key, ())) for mutant in pending}
    versions = {test: f"{test.version} {most_seconds}" for test in tests}
    new = {version for version in set(versions.values()) if any(version not in own for own in met.values())}
    seconds, touched = survey([test for test in tests if versions[test] in new], pending)
    trials = Trials(seconds, most_seconds)
    for _, batch in groupby(pending, lambda mutant: mutant.tree):
        jobs = [(own, [test for test in touched[own.key] if versions[test] not in met[own.key]]) for own in batch]
        for (mutant, _), is_caught in zip(jobs, trials.caught(jobs), strict=True):
            record[mutant.key] = CAUGHT if is_caught else sorted(met[mutant.key] | new)
        yield


def report(part, mutants, record):
    """Print the survivors and the counts. Gives the number that are neither caught nor excused."""
    excuses, survivors = sum(map(Counter, EQUIVALENT.values()), Counter()), defaultdict(list)
    run = [mutant for mutant in mutants if mutant.key in record]
    for mutant in run:
        if record[mutant.key] != CAUGHT:
            survivors[mutant.function].append(mutant)
    counts = Counter({function: len(own) for function, own in survivors.items()})
    for function in counts - excuses:
        print(*(f"survived: {mutant}" for mutant in survivors[function]), sep="\n")
    for function in {mutant.function for mutant in run} & set(excuses - counts):
        print(f"more excuses than survivors: {function}")
    caught, excused = len(run) - counts.total(), (counts & excuses).total()
    print(
        f"{part}: {len(mutants)} mutants, {len(run)} run: {caught} caught, {excused} excused, "
        f"{counts.total() - excused} surviving; {len(mutants) - len(run)} not run"
    )
    return len(mutants) - caught - excused


def main(options):
    warnings.simplefilter("ignore")
    record, left = json.loads(options.record.read_text()) if options.record.exists() else {}, 0
    options.record.parent.mkdir(exist_ok=True)
    for name, part in PARTS.items():
        mutants = [mutant for module in part.modules() for mutant in mutants_of(module)]
        mutants = [mutant for mutant in mutants if any(word in mutant.function for word in options.words or [""])]
        if mutants and not options.report:
            tests, saved = collected(options.tests or [TESTS / folder for folder in part.tests]), time.monotonic()
            for _ in hunt(mutants, tests, record, options.seconds):
                if time.monotonic() > saved + 10:
                    options.record.write_text(json.dumps(record))
                    saved = time.monotonic()
            options.record.write_text(json.dumps(record))
        left += report(name, mutants, record) if mutants else 0
    return left > 0


if __name__ == "__main__":
    sys.exit(main(parsed()))
