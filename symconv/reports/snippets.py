"""A counterexample as NumPy code."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterable, Mapping
from typing import assert_never

import numpy as np

from symconv import display
from symconv.claims.motions import Edge, Motion
from symconv.counterexamples.witness.counterexample import Counterexample, WitnessKind

_WRITTEN_OUT = 64  # the most entries of an array that are listed


@display.as_code.register(Counterexample)
def snippet(found: Counterexample) -> str:
    """Code that builds the witness, and ends in an assertion that fails as long as ``f`` has the fault."""
    lines = _inputs(found)
    if found.weights or found.sizes:
        lines.append("# Give the model these values.")
    if found.sizes:
        lines.append(f"sizes = {dict(found.sizes)!r}")
    if found.weights:
        lines += _assignment("weights", found.weights)
    lines += ["", *_runs(found), *_assertion(found)]
    imports = ["import base64", "import zlib", ""] if any("b85decode" in line for line in lines) else []
    return "\n".join([*imports, "import numpy as np", "", *lines, ""])


def _runs(found: Counterexample) -> list[str]:
    call = "{}(**{{name: x.copy() for name, x in {}.items()}})" if isinstance(found.image, Mapping) else "{}({}.copy())"
    if found.kind is WitnessKind.DISAGREEMENT:
        comment, runs = "f and other are the two models, as functions", [("other", "image"), ("f", "image")]
    else:
        comment, runs = "f is the model, as a function", [("f", "image"), ("f", "moved")]
    plain, moved = (call.format(*run) for run in runs)
    return [f"# {comment} of NumPy arrays.", f"output = np.array({plain})", f"moved_output = np.array({moved})"]


def _assertion(found: Counterexample) -> list[str]:
    if found.position is None:
        sides = ", ".join(f"output.shape[{axis}]" for axis in found.source_axes)
        expected = "output.shape" if list(found.source_axes) == sorted(found.source_axes) else f"({sides})"
        return [f"assert moved_output.shape == {expected}  # {found.actual} is not {found.expected}"]
    terms = [f"{'' if share == 1 else f'{share!r} * '}output[{_index(at)}]" for share, at in found.sources]
    gap = abs(found.moved_output[found.position].item() - found.expected_output[found.position].item())
    return [
        f"actual, expected = moved_output[{_index(found.position)}], {' + '.join(terms) or _literal(found.expected)}",
        f"np.testing.assert_allclose(actual, expected, rtol=0, atol={gap / 2 if np.isfinite(gap) else 0:.2g})",
    ]


def _inputs(found: Counterexample) -> list[str]:
    lines = _assignment("image", found.image)
    match found.kind:
        case WitnessKind.ASYMMETRY:
            return lines + _after_the_symmetry(found)
        case WitnessKind.LEAK:
            comment = "# The same, but for what the output below may not read."
            return [*lines, comment, *_assignment("moved", found.moved)]
        case WitnessKind.DISAGREEMENT:
            return lines
    assert_never(found.kind)


def _after_the_symmetry(found: Counterexample) -> list[str]:
    assert found.symmetry is not None
    if isinstance(found.image, np.ndarray) and isinstance(motion := found.symmetry.movement(found.image.ndim), Motion):
        is_rearranged = motion.edge in (None, Edge.TORUS)
        if is_rearranged and np.array_equal(found.symmetry(found.image), found.moved):  # type: ignore[operator, arg-type]
            return [f"moved = {_move_code(motion)}.copy()"]
    return [f"# The same scene after {found.symmetry.describe()}.", *_assignment("moved", found.moved)]


def _move_code(motion: Motion) -> str:
    if motion.edge is Edge.TORUS:
        return f"np.roll(image, {tuple(motion.offsets[axis] for axis in motion.axes)}, {motion.axes})"
    swapped = [axis for axis, source in enumerate(motion.source) if source != axis]
    flipped = [axis for axis, sign in enumerate(motion.signs) if sign < 0]
    if len(swapped) == 2 and len(flipped) == 1 and flipped[0] in swapped:
        return f"np.rot90(image, {1 if flipped[0] == swapped[0] else 3}, {tuple(swapped)})"
    turned = f"np.transpose(image, {motion.source})" if swapped else "image"
    axes = tuple(axis - len(motion.signs) for axis in flipped)
    return f"np.flip({turned}, {axes if len(axes) > 1 else axes[0]})" if axes else turned


def _index(position: Iterable[int]) -> str:
    return ", ".join(map(str, position)) or "()"


def _literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    value = (complex(value) if np.iscomplexobj(value) else float(value)) if isinstance(value, np.inexact) else value
    if isinstance(value, float | complex) and not np.isfinite(value):
        return f"{type(value).__name__}({str(value)!r})"
    return repr(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e9 else value)


def _assignment(name: str, array: np.ndarray | Mapping[str, np.ndarray]) -> list[str]:
    if isinstance(array, Mapping):
        return [
            f"{name} = {{}}",
            *(line for key, part in array.items() for line in _assignment(f"{name}[{key!r}]", part)),
        ]
    dtype = "bool" if array.dtype.kind == "b" else f"np.{array.dtype.name}"
    values, counts = np.unique(array, return_counts=True)
    background = values[counts.argmax()].item() if counts.max() > array.size - np.count_nonzero(array) + 8 else 0
    marked = array != background
    if array.size <= min(_WRITTEN_OUT, 8 * int(marked.sum())):
        return [f"{name} = np.array({_literal(array.tolist())}, {dtype})"]
    if np.count_nonzero(marked) <= _WRITTEN_OUT:
        start = f"full({array.shape}, {_literal(background)}, " if background else f"zeros({array.shape}, "
        entries = zip(np.argwhere(marked).tolist(), array[marked].tolist(), strict=True)
        return [f"{name} = np.{start}{dtype})", *(f"{name}[{_index(at)}] = {_literal(value)}" for at, value in entries)]
    packed = base64.b85encode(zlib.compress(array.tobytes())).decode()
    return [
        "packed = base64.b85decode(",
        *(f"    {packed[at : at + 100]!r}" for at in range(0, len(packed), 100)),
        ")",
        f"{name} = np.frombuffer(zlib.decompress(packed), {array.dtype.str!r}).reshape({array.shape}).copy()",
    ]
