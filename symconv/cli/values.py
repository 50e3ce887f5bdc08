"""Reads the values of options as people type them."""

import re
from argparse import ArgumentTypeError
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from symconv.errors import SymconvError

#: Options as the keywords of a verb, which checks their values.
Keywords = dict[str, Any]

#: Each symmetry by its name on the command line: its name in the library, and how many numbers may follow.
SYMMETRIES = {
    "shift": ("Shift", None),
    "roll": ("Roll", None),
    "flip": ("Flip", 1),
    "rot90": ("Rot90", 1),
    "transpose": ("Transpose", 0),
    "rotate": ("Rotate", 1),
    "c4": ("C4", 0),
    "d4": ("D4", 0),
    "o": ("O", 0),
    "oh": ("Oh", 0),
}


class NamedSymmetry(NamedTuple):
    """A symmetry by its name in the library, and the numbers that it is called with."""

    name: str
    arguments: tuple[float, ...]


def _listed(text: str) -> str:
    return text.strip().removeprefix("torch.Size").strip("()[]'\" ").removesuffix(",").replace("−", "-").strip()


def numbers(text: str) -> tuple[float, ...]:
    """``1,3,8,8``, ``1x3x8x8``, ``(1, 3, 8, 8)`` and the like. Whole numbers come back as ints."""
    entries = re.split(r"\s*[,xX×*]\s*|\s+", _listed(text))
    if not all(re.fullmatch(r"[-+]?(\d+|\d*\.\d+)", entry) for entry in entries):
        raise ArgumentTypeError(f"{text!r} is not a list of numbers; write one like 1,3,224,224 or 256x256")
    return tuple(float(entry) if "." in entry else int(entry) for entry in entries)


def shape(text: str) -> tuple[object, ...]:
    """:func:`numbers`, among which a side may be open: ``?`` for any size, ``n``, or such as ``32n+1``."""
    listed = _listed(text)
    if not re.search(r"[?a-wyzA-WYZ]", listed):
        return numbers(text)
    entries = re.split(r"\s*,\s*" if "," in listed else r"\s*[xX×]\s*|(?<![-+*\s])\s+(?![-+*\s])", listed)
    return tuple(_side(entry, text) for entry in entries)


def _side(entry: str, text: str) -> object:
    if entry in ("?", "None") or entry.isdecimal():
        return int(entry) if entry.isdecimal() else None
    if not (found := re.fullmatch(r"(?:(\d+)\s*\*?\s*)?([A-Za-z])\s*([-+]\s*\d+)?", entry)):
        raise ArgumentTypeError(
            f"{text!r} is not a list of numbers; write one like 1,3,224,224, with ?, n or 32n+1 for an open side"
        )
    from sympy import Symbol  # which takes long to load

    scale, name, offset = found.groups()
    return int(scale or 1) * Symbol(name, integer=True, positive=True) + int("".join((offset or "0").split()))


def named_shape(text: str) -> tuple[str, tuple[object, ...]]:
    """``left=1,3,8,8``, or a shape alone, whose name is then empty."""
    name, _, sides = text.rpartition("=")
    if "=" in name:
        raise ArgumentTypeError(f"{text!r} names several inputs; give --shape once for each")
    return name.strip(), shape(sides)


def joined_shapes(shapes: Sequence[tuple[str, tuple[object, ...]]]) -> object:
    """What ``shape=`` takes for all the shapes that were given."""
    named = dict(shapes)
    if "" in named and len(named) > 1:
        raise SymconvError("one of several shapes has no name; give each as --shape NAME=1,3,224,224.")
    return named.get("", named)


def named_input(text: str) -> tuple[int | str, str]:
    """``mask=mask.npy``, or ``1=0.5`` for the argument at a position."""
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise ArgumentTypeError(f"{text!r} is not a name and a value; write one like scale=0.5 or mask=mask.npy")
    return output_key(name.strip()), value.strip()


def per_axis(text: str) -> float | tuple[float, ...]:
    """One number for all axes, or one for each."""
    entries = numbers(text)
    return entries[0] if len(entries) == 1 else entries


def factor(text: str) -> float:
    """``255``, ``1e-3`` or ``1/255``."""
    try:
        if number := float(Fraction(text.strip())):
            return number
    except (ValueError, ArithmeticError):
        pass
    raise ArgumentTypeError(f"{text!r} is not a factor; write one like 255 or 1/255")


def seed(text: str) -> int:
    """One that PyTorch takes too."""
    if not (text.isdecimal() and int(text) < 2**64):
        raise ArgumentTypeError(f"{text.strip()!r} is not a seed; use a whole number from 0 to 2**64 - 1")
    return int(text)


def path(text: str) -> Path:
    return Path(text.lstrip(" ") if re.match(r" -[\d.]", text) else text).expanduser()


def symmetry(text: str) -> NamedSymmetry:
    """``flip``, ``shift:0,4`` or ``Shift(0, 4)``."""
    word, rest = re.split(r"\s*(?:[:(]|$)", text.strip(), maxsplit=1)
    if word.lower() not in SYMMETRIES:
        raise ArgumentTypeError(f"{text!r} is not a symmetry; use one of {', '.join(SYMMETRIES)}, as in shift:0,4")
    name, most = SYMMETRIES[word.lower()]
    arguments = numbers(rest) if rest.strip(") ") else ()
    if most is not None and len(arguments) > most:
        raise ArgumentTypeError(f"{text!r} has too many numbers; {word} takes {'one at most' if most else 'none'}")
    if name == "Rotate" and not arguments:
        raise ArgumentTypeError(f"{text!r} needs an angle in degrees, as in rotate:30")
    return NamedSymmetry(name, arguments)


def output_key(text: str) -> int | str:
    """A position among a model's outputs, or the name of one. Quotes make a name of a number."""
    return int(text) if re.fullmatch(r"\s*-?\d+", text) else text.strip("'\"")
