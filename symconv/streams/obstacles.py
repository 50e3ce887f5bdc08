"""The layers whose early outputs cannot be known before a signal ends."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import assert_never

from symconv.errors import SymconvError
from symconv.graph.nodes import Node, Origin
from symconv.graph.primitives import (
    Attend,
    Broadcast,
    Combine,
    Input,
    Join,
    Opaque,
    Pad,
    Pointwise,
    Position,
    Reduce,
    Resample,
    Scan,
    Spread,
    Window,
)
from symconv.graph.weights import Coordinates
from symconv.tiling.obstacles import layers_and_reasons


class StreamObstacle(Enum):
    """Why a layer cannot stream, as the words that follow its name."""

    READS_ALL = "reads the whole signal"
    READS_FUTURE = "reads from the end of the signal backwards"
    READS_END = "needs the last samples of the signal for its first outputs"
    WRAPS = "pads circularly, so its first outputs read the end of the signal"
    READS_LENGTH = "computes something that depends on the signal's total length"
    JOINS = "lays one signal after another that has not ended"


class CannotStream(SymconvError):
    """A model cannot stream. Its argument is a clause that says why."""

    def __str__(self) -> str:
        return (
            f"the model cannot stream: {self.args[0]}. Stream the part of it before that, or use plan_tiles, which "
            "runs a whole recording in bounded memory."
        )


def refusal(reasons: Iterable[tuple[Origin, str]]) -> CannotStream:
    """The error that names each layer with its reason."""
    return CannotStream(layers_and_reasons(reasons))


def refuse_obstacles(nodes: Iterable[Node], outputs: Mapping[str, Node], axis: int) -> None:
    """Raise, naming them all, if some layers keep a graph from streaming along a spatial axis.

    A side that grows with the signal is anything but a number.
    """
    if reasons := [(node.origin, reason) for node in nodes if (reason := _reason(node, axis))]:
        raise refusal(reasons)
    for name, node in outputs.items():
        if not _grows(node, axis):
            if name:
                raise SymconvError(f"the output {name!r} does not grow with the signal; pick others with output=.")
            raise SymconvError("the output does not grow with the signal; give axis= if another is time.")


def _grows(node: Node, axis: int) -> bool:
    return not isinstance(node.sides[axis], int)


def _reason(node: Node, axis: int) -> str | None:
    reads_signal = any(_grows(source, axis) for source in node.inputs)
    match op := node.op:
        case Opaque():
            return op.reason
        case Reduce():
            return StreamObstacle.READS_ALL.value if axis in op.axes and reads_signal else None
        case Scan() | Attend():
            band = op.band(axis)
            if band is None or band.last is not None or not any(_grows(node.inputs[k], axis) for k in op.banded):
                return None
            return (StreamObstacle.READS_ALL if band.first is None else StreamObstacle.READS_FUTURE).value
        case Pad():
            wraps = op.mode == "circular" and isinstance(op.before[axis], int) and op.before[axis] > 0
            return StreamObstacle.WRAPS.value if wraps and reads_signal else None
        case Resample():
            return StreamObstacle.READS_LENGTH.value if op.tables[axis] is not None and reads_signal else None
        case Position():
            return (
                StreamObstacle.READS_LENGTH.value
                if _grows(node, axis) and not isinstance(op.values, Coordinates)
                else None
            )
        case Join():
            return (
                StreamObstacle.JOINS.value
                if op.axis == axis and sum(_grows(x, axis) for x in node.inputs) > 1
                else None
            )
        case Input() | Spread() | Window() | Pointwise() | Combine() | Broadcast():
            return None
        case _:
            assert_never(op)
