"""Runs one benchmark. A spawned process cannot import this from a package's `__main__`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context


def measure(topic):
    """The rows of one benchmark, as far as what it needs is installed."""
    rows = []
    try:
        rows.extend(import_module(f"tests.benchmarks.bench_{topic}").run())
    except ModuleNotFoundError as error:
        if error.name.partition(".")[0] in ("symconv", "tests"):
            raise
        print(f"  skipped {'the rest' if rows else 'it'}: {error.name} is not installed", file=sys.stderr)
    return rows


def measure_apart(topic):
    """In a process of its own, so that no benchmark warms a cache for the next."""
    print(f"Timing {topic}", file=sys.stderr)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, topic).result()
