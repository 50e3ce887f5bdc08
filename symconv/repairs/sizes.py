"""Proposes the nearest input sizes."""

from collections.abc import Iterator

from symconv.arguments import shape_text
from symconv.claims.symmetries import Orthogonal, Roll
from symconv.geometry.analysis import geometry_of
from symconv.proofs.attempt import Failure
from symconv.proofs.checker.facts import Setting
from symconv.proofs.question import Question
from symconv.repairs.changes import Change, moving_axes, periods

_AT_ANY_SIZE = {"weights", "parameters", "formula", "signs", "anisotropy", "position"}


def nearest_sizes(question: Question, setting: Setting, kinds: set[str], failure: Failure) -> Iterator[Change]:
    element, graph = setting.case.element, setting.plain
    if graph.infinite or kinds & _AT_ANY_SIZE or not isinstance(element, Orthogonal | Roll):
        return
    nearest: list[tuple[int, ...]] = [(side,) for side in graph.input.sides]
    if isinstance(element, Roll):
        for axis, period in enumerate(periods(setting)):
            (side,) = nearest[axis]
            if period and side % period and axis in moving_axes(question, setting):
                nearest[axis] = tuple(filter(None, (side - side % period, side + -side % period)))
    else:
        sizes = geometry_of(question.model, question.shape).mirror_sizes
        for axis in moving_axes(question, setting):
            if (working := sizes[axis]) is not None:
                nearest[axis] = working.nearest() or nearest[axis]
    for sides in dict.fromkeys(tuple(options[end] for options in nearest) for end in (0, -1)):
        if sides != graph.input.sides:
            shape = graph.input_layout.resized(sides)
            yield Change("size", f"at {shape_text(shape)}", question._replace(shape=shape))
