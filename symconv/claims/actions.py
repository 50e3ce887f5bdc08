"""How a symmetry acts on channels, when the user states it."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

import numpy as np

from symconv.claims.groups import Group, embedded
from symconv.claims.symmetries import Orthogonal, Symmetry
from symconv.errors import SymconvError

Matrix = tuple[tuple[Fraction, ...], ...]


def channel_matrices(action: object, symmetry: Symmetry, name: str) -> tuple[Matrix, ...]:
    """One exact matrix for each of ``symmetry.elements()``, from any form that ``channels=`` takes."""
    elements = symmetry.elements()
    if isinstance(action, str):
        if action != "vector" or not _vector_matrices(symmetry):
            raise SymconvError(
                f"{name}={action!r} is not allowed here; use a matrix, a mapping from elements to matrices, "
                "'vector' (for flips and turns) or, for the output, 'any'."
            )
        return tuple(_exact(matrix, name) for matrix in _vector_matrices(symmetry))
    if callable(action):
        return tuple(_exact(action(element), name) for element in elements)
    if not isinstance(action, Mapping):
        if isinstance(symmetry, Group) and len(symmetry.generators) > 1:
            raise SymconvError(
                f"{name} is one matrix, but {symmetry!r} has several generators. "
                "Give a mapping such as {Rot90(): ..., Flip(): ...}."
            )
        action = {elements[0]: action}
    given = {element: _exact(matrix, name) for element, matrix in action.items()}
    if isinstance(symmetry, Group):
        return _extended(given, symmetry, name)
    if elements[0] not in given:
        raise SymconvError(f"{name} has no matrix for {elements[0]!r}; add one.")
    return (given[elements[0]],)


def _vector_matrices(symmetry: Symmetry) -> list[np.ndarray]:
    """Those of its flips and turns."""
    if isinstance(symmetry, Group):
        return list(symmetry.matrices[1:] or symmetry.matrices)
    return [element.matrix for element in symmetry.elements() if isinstance(element, Orthogonal)]


def _exact(matrix: object, name: str) -> Matrix:
    """A square matrix, or a permutation given as a list of source channels, in rationals."""
    try:
        array = np.asarray(matrix, dtype=object)
        if array.ndim == 1 and sorted(array) == list(range(len(array))):
            array = np.eye(len(array), dtype=int)[array.astype(int)].astype(object)
        if array.ndim == 2 and 0 < len(array) == array.shape[1]:
            return tuple(tuple(Fraction(entry) for entry in row) for row in array.tolist())
    except (TypeError, ValueError, OverflowError):
        pass
    raise SymconvError(f"{name} holds {matrix!r}; use a square matrix of real numbers, or a permutation of 0..n-1.")


def _extended(given: Mapping[Symmetry, Matrix], group: Group, name: str) -> tuple[Matrix, ...]:
    """The matrices of all members, as products of those that were given."""
    axes = group.axes or tuple(range(-group.rank, 0))
    if len({len(matrix) for matrix in given.values()}) != 1:
        raise SymconvError(f"{name} needs matrices of one size, for the generators of {group!r} at least.")
    steps = []
    with suppress(ValueError):  # it acts on other axes
        steps = [(embedded(key, axes), np.array(given[key])) for key in given if isinstance(key, Orthogonal)]
    if len(steps) < len(given):
        raise SymconvError(f"{name} has the keys {list(given)}; use elements of {group!r}.")
    reached = [(group.matrices[0], np.eye(len(steps[0][1]), dtype=int).astype(object))]
    known = {reached[0][0].tobytes(): reached[0][1]}
    for member, action in reached:
        for turn, matrix in steps:
            product, combined = turn @ member, matrix @ action
            if product.tobytes() not in known:
                known[product.tobytes()] = combined
                reached.append((product, combined))
            elif not np.array_equal(known[product.tobytes()], combined):
                raise SymconvError(
                    f"the matrices in {name} do not multiply as the elements of {group!r} do. Check their "
                    "directions, and write their entries exactly (a computed cos(90 degrees) is not 0)."
                )
    if set(known) != {matrix.tobytes() for matrix in group.matrices}:
        raise SymconvError(f"the keys of {name}, {list(given)}, do not generate {group!r}; give its generators.")
    return tuple(_exact(known[matrix.tobytes()], name) for matrix in _vector_matrices(group))
