"""Compare symconv with brute force on random architectures, one for each seed.

A run uses every core, and Ctrl-C or SIGTERM ends it with the tally so far. With ``--log`` it resumes where it stopped,
and the logs of separate ranges of seeds add up:

    python -m tests.oracle --architectures 5000 --log first.jsonl
    python -m tests.oracle --architectures 5000 --log second.jsonl --seed 1000000
    python -m tests.oracle --report first.jsonl second.jsonl
"""

import argparse
import json
import os
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path

from tqdm import tqdm

from tests.oracle.examination import installed_front_ends
from tests.oracle.tally import is_counted, report, repro, shortcomings
from tests.oracle.workers import records_from


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.is_file() else []


def run(options):
    records = read(options.log)
    first, done = records[-1]["seed"] + 1 if records else options.seed, sum(map(is_counted, records))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        options.log.open("a") as log,
        tqdm(total=options.architectures, initial=done, disable=None) as bar,
        closing(records_from(first, options.front_ends, options.workers, options.patience)) as coming,
    ):
        while done < options.architectures:
            records.append(record := next(coming))
            log.write(json.dumps(record) + "\n")
            log.flush()
            for kind in record["faults"]:
                bar.write(repro(record, kind))
            done += is_counted(record)
            bar.update(is_counted(record))
    return records


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--architectures", type=int, default=500, help="how many, without those of empty claims")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--front-ends", nargs="+", choices=installed_front_ends(), default=installed_front_ends())
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument("--patience", type=float, default=180, help="seconds after which a seed counts as hung")
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="a file with a line for each seed")
    parser.add_argument("--report", type=Path, nargs="+", help="sum up these logs, and run nothing")
    options = parser.parse_args()
    records = [record for path in options.report for record in read(path)] if options.report else run(options)
    if not (records := list({record["seed"]: record for record in records}.values())):
        return "No seed was examined."
    print(report(records))
    return "\n".join(shortcomings(records)) or 0


if __name__ == "__main__":
    sys.exit(main())
