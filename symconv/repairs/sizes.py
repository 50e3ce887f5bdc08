"""Proposes the nearest input sizes that work."""

from bisect import bisect_left
from collections.abc import Iterator

from symconv.arguments import shape_text
from symconv.geometry.analysis import geometry_of
from symconv.geometry.axes import measured
from symconv.graph.primitives import Attend, Reduce
from symconv.graph.reach import reaches
from symconv.proofs.blame.failure import Failure
from symconv.proofs.blame.offences import AT_ANY_SIZE
from symconv.proofs.question import Question
from symconv.repairs.changes import Change, Unproved

_MOST_DOUBLINGS = 16
_MOST_EXPLORED = 100  # operations of a model whose mirror sizes are found; past that, its offset tells the likeliest


def nearest_sizes(unproved: Unproved) -> Iterator[Change]:
    graph, is_roll = unproved.goal.plain, unproved.goal.relation.wraps
    if (
        graph.infinite
        or unproved.failure.rounded
        or unproved.fails_by(*AT_ANY_SIZE)
        or not (unproved.is_turn or is_roll)
    ):
        return
    nearest: list[tuple[int, ...]] = [(side,) for side in graph.input.sides]
    for axis, sides in (_whole_periods if is_roll else _mirror_sizes)(unproved):
        nearest[axis] = sides or nearest[axis]
    for sides in dict.fromkeys(tuple(options[end] for options in nearest) for end in (0, -1)):
        if sides != graph.input.sides:
            yield _at(unproved.question._replace(shape=graph.input_layout.resized(sides)))


def _at(question: Question) -> Change:
    return Change("size", f"at {shape_text(question.users_shape or ())}", question)


def _around(side: int, working: int, period: int) -> tuple[int, ...]:
    """The nearest sides that are a whole number of periods from a ``working`` one."""
    return tuple(size for size in (side - (side - working) % period, side + (working - side) % period) if size > 0)


def _whole_periods(unproved: Unproved) -> Iterator[tuple[int, tuple[int, ...]]]:
    periods = unproved.periods()
    for axis in unproved.moving_axes():
        yield axis, _around(unproved.goal.plain.input.sides[axis], 0, periods[axis] or 1)


def _mirror_sizes(unproved: Unproved) -> Iterator[tuple[int, tuple[int, ...]]]:
    graph, question = unproved.goal.plain, unproved.question
    geometry = geometry_of(question.per_output().get(unproved.failure.output, question).model, question.shape)
    for axis in unproved.moving_axes():
        side, period, offset = graph.input.sides[axis], geometry.period[axis], geometry.mirror_offset[axis]
        stride = geometry.stride[axis]
        if period and stride and offset is not None and len(graph.nodes) > _MOST_EXPLORED:
            yield axis, _around(side, side - int(offset * stride), period)
        elif (sizes := geometry.mirror_sizes[axis]) is not None:
            unproved.effort.spend((period or 8).bit_length() * len(graph.nodes))
            yield axis, sizes.nearest()


def large_enough(unproved: Unproved) -> Iterator[Change]:
    if unproved.failure.empty and not unproved.failure.kinds and (roomy := with_room(unproved, unproved.question)):
        yield _at(roomy)


def with_room(unproved: Unproved, question: Question) -> Question | None:
    """The question with the fewest periods added to each side that leave its claim something to compare."""
    graph, periods = unproved.goal.plain, unproved.periods()
    if graph.infinite or None in periods or any(isinstance(node.op, Reduce) for node in graph.nodes):
        return None
    if any(measured(reach).receptive_field is None for reach in reaches(graph)[graph.output]):
        return None  # behind a scan or a causal mask, no size has an interior
    # A trace holds an entry of an attention mask for each pair of positions.
    doublings = _MOST_DOUBLINGS // 2 if any(isinstance(node.op, Attend) for node in graph.nodes) else _MOST_DOUBLINGS

    def grown(count: int) -> Question:
        sides = tuple(side + count * (period or 0) for side, period in zip(graph.input.sides, periods, strict=True))
        return question._replace(shape=graph.input_layout.resized(sides))

    def has_room(count: int) -> bool:
        outcome = unproved.tried(grown(count))
        return not (isinstance(outcome, Failure) and outcome.empty)

    enough = next((2**power for power in range(doublings) if has_room(2**power)), None)
    return None if enough is None else grown(bisect_left(range(enough), True, enough // 2, key=has_room))
