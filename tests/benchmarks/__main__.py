"""Runs the benchmarks and prints one table: `python -m tests.benchmarks [TOPIC ...] [--write]`."""

import csv
import os
import platform
import time
from argparse import ArgumentParser
from importlib.metadata import distributions
from pathlib import Path

from tests.benchmarks.measuring import measure_apart

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
HEADER = ("Topic", "Work", "symconv", "Beside", "Its time", "Ratio", "Note", "Aim")
DOCS = Path(__file__).parents[2] / "docs"
LIBRARIES = ("numpy", "sympy", "hypothesis", "torch", "onnxruntime", "monai")


def figure(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def duration(seconds):
    if seconds is None:
        return ""
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1e3)} ms"


def cells(topic, row):
    ratio = None if row.theirs is None else row.theirs / row.ours
    aim = "" if row.floor is None else f"{row.floor:.3g}x{' (missed)' if ratio and ratio < row.floor else ''}"
    if row.most is not None:
        aim = f"under {row.most} s{' (missed)' if row.ours > row.most else ''}"
    ratio_text = "" if ratio is None else f"{figure(ratio)}x"
    return topic, row.work, duration(row.ours), row.beside, duration(row.theirs), ratio_text, row.note, aim


def machine():
    installed = {package.name.lower(): package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in LIBRARIES if name in installed)
    return (
        f"Measured on {time.strftime('%Y-%m-%d')} on {os.cpu_count()} {platform.machine()} cores, with "
        f"Python {platform.python_version()}, {versions}. The ratio is the alternative's time over symconv's."
    )


def as_text(table):
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)


def write(rows):
    """The manual gets the figures without our aims."""
    path, topics = DOCS / "speed.csv", {row[0] for row in rows}
    with path.open(encoding="utf-8", newline="") as file:
        kept = [row for row in list(csv.reader(file))[1:] if row[0] not in topics]
    table = [HEADER, *sorted(kept + rows, key=lambda row: row[0])]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(row[: HEADER.index("Aim")] for row in table)
    (DOCS / "speed.inc").write_text(f"{machine()}\n", encoding="utf-8")


def main():
    parser = ArgumentParser(prog="python -m tests.benchmarks", description="Time symconv beside the alternatives.")
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; all by default")
    parser.add_argument("--write", action="store_true", help="also replace these topics in the manual's speed.csv")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"there is no benchmark called {min(unknown)}; use any of {', '.join(TOPICS)}")
    table = [HEADER, *(cells(topic, row) for topic in options.topics or TOPICS for row in measure_apart(topic))]
    print(f"{as_text(table)}\n\n{machine()}")
    if options.write:
        write(table[1:])


if __name__ == "__main__":
    main()
