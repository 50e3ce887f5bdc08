"""Lists and amounts in sentences."""

from collections.abc import Sequence


def joined(words: Sequence[str]) -> str:
    """The words as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def listed(names: Sequence[str], most: int = 3) -> str:
    """Names of layers, of which about ``most`` are spelled out."""
    words = [name or "the model" for name in names]
    if len(words) > most + 1:
        words[most:] = [f"{len(names) - most} more"]
    return f"{plural('layer', len(names))} {joined(words)}" if names[0][:1].isdigit() else joined(words)


def plural(noun: str, count: int) -> str:
    """The ``noun`` as it stands after ``count``."""
    return noun if abs(count) == 1 else f"{noun}s"


def bytes_text(count: int) -> str:
    """Such as "1.5 GB". It is rounded up, so that a budget of that size is enough."""
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{-(-10 * count // 1000**power) / 10:g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def milliseconds(samples: float, rate: float) -> str:
    """How long some samples last at ``rate`` a second, without the unit."""
    return f"{round(1000 * samples / rate, 3):.10g}"


def samples_text(count: int, rate: float | None = None, *, ndim: int = 1) -> str:
    """Such as "80 samples (5 ms)" or, along one of ``ndim`` axes that are several, "1 pixel"."""
    amount = f"{count:,} {plural('sample' if ndim == 1 else 'pixel', count)}"
    return amount if rate is None else f"{amount} ({milliseconds(count, rate)} ms)"
