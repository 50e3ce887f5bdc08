"""Compare symconv with brute force on random architectures, one for each seed.

Runs over separate ranges of seeds are independent. With ``--log``, a run resumes where it stopped, and shards add up:

    python -m tests.oracle --architectures 5000 --log first.jsonl
    python -m tests.oracle --architectures 5000 --log second.jsonl --seed 1000000
    python -m tests.oracle --report first.jsonl second.jsonl
"""

import argparse
import json
import os
import sys
from itertools import count
from pathlib import Path

from tqdm import tqdm

from tests.oracle.examination import installed_front_ends
from tests.oracle.tally import is_counted, record_of, report, repro, shortcomings


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.is_file() else []


def run(options):
    records = read(options.log)
    seeds = count(records[-1]["seed"] + 1 if records else options.seed)
    done = sum(map(is_counted, records))
    with options.log.open("a") as log, tqdm(total=options.architectures, initial=done, disable=None) as bar:
        while done < options.architectures:
            record = record_of(next(seeds), options.front_ends)
            records.append(record)
            print(json.dumps(record), file=log, flush=True)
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
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="a file with a line for each seed")
    parser.add_argument("--report", type=Path, nargs="+", help="sum up these logs, and run nothing")
    options = parser.parse_args()
    records = [record for path in options.report for record in read(path)] if options.report else run(options)
    print(report(records))
    return "\n".join(shortcomings(records)) or 0


if __name__ == "__main__":
    sys.exit(main())
