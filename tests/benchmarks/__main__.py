"""Runs the benchmarks and prints one table: `python -m tests.benchmarks [TOPIC ...] [--write docs/speed.inc]`."""

import os
import platform
import time
from argparse import ArgumentParser
from importlib.metadata import distributions
from pathlib import Path

from tests.benchmarks.measuring import measure_apart

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
HEADER = ("Work", "symconv", "Beside", "Its time", "Ratio", "Aim", "Note")
LIBRARIES = ("numpy", "sympy", "hypothesis", "torch", "onnxruntime", "monai")


def figure(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def duration(seconds):
    if seconds is None:
        return ""
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1e3)} ms"


def cells(row):
    ratio = None if row.theirs is None else row.theirs / row.ours
    aim = "" if row.floor is None else f"{row.floor:.3g}x{' (missed)' if ratio and ratio < row.floor else ''}"
    ratio_text = "" if ratio is None else f"{figure(ratio)}x"
    return row.work, duration(row.ours), row.beside, duration(row.theirs), ratio_text, aim, row.note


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


def as_restructured_text(table):
    items = [f"   {' ' if n else '*'} - {cell}".rstrip() for line in table for n, cell in enumerate(line)]
    return "\n".join([".. list-table::", "   :header-rows: 1", "", *items])


def main():
    parser = ArgumentParser(prog="python -m tests.benchmarks", description="Time symconv beside the alternatives.")
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}; all by default")
    parser.add_argument("--write", type=Path, metavar="FILE", help="also save the table as reStructuredText")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"there is no benchmark called {min(unknown)}; use any of {', '.join(TOPICS)}")
    table = [HEADER, *(cells(row) for topic in options.topics or TOPICS for row in measure_apart(topic))]
    print(f"{as_text(table)}\n\n{machine()}")
    if options.write:
        options.write.write_text(f"{as_restructured_text(table)}\n\n{machine()}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
