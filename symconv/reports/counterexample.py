"""A counterexample in words, and as plain data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import assert_never

import numpy as np

from symconv import display
from symconv.arguments import shape_text
from symconv.counterexamples.options import Image
from symconv.counterexamples.witness.counterexample import Counterexample, WitnessInput, WitnessKind
from symconv.reports.data import fields, plain
from symconv.wording import joined, plural

_LISTED = 3  # values that are named one by one


@display.as_text.register(Counterexample)
def describe(found: Counterexample) -> str:
    text_of = _pair_text if found.kind is WitnessKind.LEAK else _input_text
    inputs = [f"{given.name}: {text_of(given)}" if given.name else text_of(given) for given in found.inputs()]
    values = [f"{name} = {value}" for name, value in found.sizes.items()] + _weights_words(found.weights)
    given = "; ".join(inputs) + (f", with {joined(values)}" if values else "")
    return f"{given}; {_gap_text(found)}{f', and {found.remark}' if found.remark else ''}."


@display.as_data.register(Counterexample)
def as_data(found: Counterexample) -> dict[str, object]:
    return {
        "description": describe(found),
        "image": _sparse(found.image),
        "moved": _sparse(found.moved),
        "kind": str(found.kind),
        "symmetry": found.symmetry and repr(found.symmetry),
        "weights": _sparse(found.weights),
        "sizes": dict(found.sizes),
        **fields(found, "position", "expected", "actual"),
    }


def _input_text(given: WitnessInput) -> str:
    _, image, moved, spatial = given
    size = shape_text(image.shape)
    frame = f"{size} {'signal' if len(spatial) == 1 else 'image'}" if image.ndim > 1 else f"signal of length {size}"
    if not image.any():
        return f"a blank {frame}" + (f", after {_marked_text(moved, 0, spatial)} moved in" if moved.any() else "")
    frame = f"{'an' if re.match(r'8|1[18]x', frame) else 'a'} {frame}"
    values, counts = np.unique(image, return_counts=True)
    ground = values[counts.argmax()].item()
    if len(values) == 1 and image.size > 1:
        return f"{frame} filled with {_number_text(ground)}"
    if ground and image.size - counts.max() <= _LISTED < np.count_nonzero(image):
        return f"{_marked_text(image, ground, spatial)} in {frame} that is otherwise {_number_text(ground)}"
    return f"{_marked_text(image, 0, spatial)} in {frame}"


def _pair_text(given: WitnessInput) -> str:
    """An input, and what is changed later in it."""
    first = _input_text(given._replace(moved=given.image))
    if not (changed := given.image != given.moved).any():
        return first
    later = np.where(changed, given.moved, 0)
    return f"{first}, and the same with {_marked_text(later, 0, given.spatial)} added"


def _gap_text(found: Counterexample) -> str:
    outputs = found.moved_output, found.expected_output
    if found.position is None:
        actual, expected = (shape_text(own.shape) or "()" for own in outputs)
        if found.kind is WitnessKind.DISAGREEMENT:
            return f"the output has the shape {actual}, and the other model's {expected}"
        return f"the output has the shape {actual} where {expected} was expected"
    values = [own[found.position].item() for own in outputs]
    digits = next((n for n in range(3, 17) if _number_text(values[0], n) != _number_text(values[1], n)), 17)
    actual, expected = (_number_text(value, digits) for value in values)
    place = _place_text(found.position, found.moved_output.shape, found.output_spatial)
    output = f"output {place}" if place else "the output"
    match found.kind:
        case WitnessKind.ASYMMETRY:
            return f"{output} is {actual} where {expected} was expected"
        case WitnessKind.LEAK:
            return f"{output} may not read that, yet goes from {expected} to {actual}"
        case WitnessKind.DISAGREEMENT:
            return f"{output} is {actual} where the other model gives {expected}"
    assert_never(found.kind)


def _number_text(value: complex, digits: int = 3) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e9:
        return str(int(value))
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"


def _place_text(index: tuple[int, ...], shape: tuple[int, ...], spatial: tuple[int, ...]) -> str:
    """An index in words, without the axes that are neither spatial nor longer than 1."""

    def listed(numbers: list[int]) -> str:
        return str(tuple(numbers)) if len(numbers) > 1 else "".join(map(str, numbers))

    place = listed([index[axis] for axis in spatial])
    channel = listed([at for axis, at in enumerate(index) if axis not in spatial and shape[axis] > 1])
    return f"{place} of channel {channel}" if place and channel else place or channel


def _marked_text(image: np.ndarray, ground: complex, spatial: tuple[int, ...]) -> str:
    marked, unit = image != ground, "sample" if len(spatial) == 1 else "pixel"
    count = int(np.count_nonzero(marked))
    if count > _LISTED:
        return f"{count:,} non-zero {unit}s"
    values = [_number_text(value) for value in image[marked].tolist()]
    places = [_place_text(tuple(index), image.shape, spatial) for index in np.argwhere(marked).tolist()]
    amounts = "" if set(values) <= {"1", "True"} else f" of {joined(values if len(set(values)) > 1 else values[:1])}"
    return f"{('one', 'two', 'three')[count - 1]} {plural(unit, count)}{amounts} at {joined(places)}"


def _weights_words(weights: Mapping[str, np.ndarray]) -> list[str]:
    count = sum(np.count_nonzero(array != 0) for array in weights.values())
    if count > _LISTED:
        return [f"{count:,} non-zero weights"]
    entries = [
        f"{name}{index or ''} = {_number_text(array[tuple(index)].item())}"
        for name, array in weights.items()
        for index in np.argwhere(array).tolist()
    ]
    if len(entries) < sum(array.size for array in weights.values()):
        entries.append(f"{'the other' if entries else 'all'} weights 0")
    return entries


def _sparse(array: Image) -> dict[str, object]:
    if isinstance(array, Mapping):
        return {name: _sparse(part) for name, part in array.items()}
    return {
        "shape": list(array.shape),
        "dtype": array.dtype.name,
        "indices": np.argwhere(array).tolist(),
        "values": plain(array[array != 0]),
    }
