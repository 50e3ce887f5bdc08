"""Proposes the nearest input sizes that work."""

from bisect import bisect_left
from collections.abc import Iterator

from symconv.arguments import shape_text
from symconv.claims.symmetries import Orthogonal, Roll
from symconv.geometry.analysis import geometry_of
from symconv.graph.primitives import Reduce
from symconv.proofs.attempt import Failure, attempt
from symconv.proofs.checker.facts import Setting
from symconv.proofs.question import Question
from symconv.repairs.changes import Change, moving_axes, periods

_AT_ANY_SIZE = {"weights", "parameters", "formula", "signs", "anisotropy", "position"}
_MOST_DOUBLINGS = 16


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


def large_enough(question: Question, setting: Setting, kinds: set[str], failure: Failure) -> Iterator[Change]:
    if failure.empty and not kinds and (roomy := with_room(question, setting)) and roomy.shape:
        yield Change("size", f"at {shape_text(roomy.shape)}", roomy)


def with_room(question: Question, setting: Setting) -> Question | None:
    """The question with the fewest periods added to each side that leave its claim something to compare."""
    graph, steps = setting.plain, periods(setting)
    if graph.infinite or None in steps or any(isinstance(node.op, Reduce) for node in graph.nodes):
        return None

    def grown(count: int) -> Question:
        sides = tuple(side + count * step for side, step in zip(graph.input.sides, steps, strict=True))  # type: ignore[operator]
        return question._replace(shape=graph.input_layout.resized(sides))

    def has_room(count: int) -> bool:
        outcome = attempt(grown(count))
        return not (isinstance(outcome, Failure) and outcome.empty)

    enough = next((2**power for power in range(_MOST_DOUBLINGS) if has_room(2**power)), None)
    return None if enough is None else grown(bisect_left(range(enough), True, enough // 2, key=has_room))
