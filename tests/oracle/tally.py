"""A record for each seed, and the figures of a run."""

import time
from collections import Counter
from random import Random

from tests.oracle.cases import depth, traits
from tests.oracle.examination import ERRORS, examine
from tests.oracle.strategy import draw_case

VERDICTS = ("proved", "refuted", "unknown")
COLUMNS = {
    "unproved": "unknown: true",
    "unrefuted": "unknown: false",
    "geometry": "wrong geometry",
    "false proof": "false proof",
    "false refut.": "false refutation",
    "sizes": "wrong sizes",
    "blame": "wrong blame",
    "tiles": "wrong tiles",
    "streams": "wrong stream",
    "crashes": "crash",
    "any error": ERRORS,
}
MOST_UNKNOWN = 0.005
LEAST_OF_EACH = 0.25


def record_of(seed, front_ends):
    start, counts = time.process_time(), Counter()
    case = draw_case(Random(seed), front_ends)
    faults = examine(case, counts)
    return _record(seed, case, counts, faults, time.process_time() - start)


def record_of_hung(seed, front_ends, seconds):
    faults = {"crash: no answer": ("all", f"its process hung for {seconds} s, or ended")}
    return _record(seed, draw_case(Random(seed), front_ends), {}, faults, 0)


def _record(seed, case, counts, faults, seconds):
    facts = {"seed": seed, "case": repr(case), "depth": depth(case.layers), "front end": case.front_end}
    return facts | {"drawn": sorted(traits(case)), "counts": counts, "faults": faults, "seconds": seconds}


def is_counted(record):
    return "empty" not in record["counts"]


def repro(record, kind):
    part, detail = record["faults"][kind]
    return (
        f"# seed {record['seed']}: {kind}: {' '.join(detail.split())}\n"
        "from tests.oracle.cases import Case, Claim, Layer; from tests.oracle.examination import shrink\n"
        f"print(*shrink({record['case']}, {kind!r}, {part!r}))\n"
    )


def having(records, start):
    return sum(any(kind.startswith(start) for kind in record["faults"]) for record in records)


def total(records):
    return sum((Counter(record["counts"]) for record in records), Counter())


def row(title, cells):
    return f"{title:<16}" + "".join(f"{cell:>13}" for cell in cells)


def figures(title, records):
    counts = total(records)
    verdicts = [counts[verdict] for verdict in VERDICTS]
    return row(
        title, [sum(map(is_counted, records)), *verdicts, *(having(records, start) for start in COLUMNS.values())]
    )


def report(records):
    lines = [row("", ["claims", *VERDICTS, *COLUMNS]), figures("all", records)]
    for key in ("front end", "depth"):
        for value in sorted({record[key] for record in records}):
            lines.append(figures(f"{key} {value}".removeprefix("front end "), [r for r in records if r[key] == value]))
    kinds = Counter(kind for record in records for kind in record["faults"])
    drawn = Counter(trait for record in records for trait in record["drawn"])
    lines += ["", "Drawn: " + ", ".join(f"{n} {name}" for name, n in sorted(drawn.items()))]
    lines += ["", "Compared: " + ", ".join(f"{n} {name}" for name, n in sorted(total(records).items()))]
    lines += [f"{n:>6}  {kind}" for kind, n in sorted(kinds.items())]
    seeds, seconds = [record["seed"] for record in records], sum(record["seconds"] for record in records)
    lines.append(f"{len(seeds)} seeds from {min(seeds)} to {max(seeds)}, at {seconds / len(seeds):.3f} CPU s each")
    return "\n".join(lines)


def shortcomings(records, most_unknown=MOST_UNKNOWN, least_of_each=LEAST_OF_EACH):
    """Why the run fails, if it does."""
    counts, claims = total(records), sum(map(is_counted, records))
    if errors := having(records, ERRORS):
        yield f"{errors} architectures show an error."
    if counts["unknown"] and counts["unknown"] >= most_unknown * claims:
        yield f"{counts['unknown'] / claims:.2%} of the claims are unknown."
    for verdict in ("proved", "refuted"):
        if counts[verdict] < least_of_each * claims:
            yield f"Only {counts[verdict] / claims:.1%} of the claims are {verdict}."
