"""A constant operand in the graph: a number, a parameter for each channel, or a map of the positions."""

import math
from collections.abc import Sequence

import numpy as np

from symconv.frontends.tensors.layout import along, picked
from symconv.frontends.tensors.values import Constant, InputBuilder, Parts, Traced, channel_shape
from symconv.graph import lowerings
from symconv.graph.functions import FUNCTIONS, Call, Slot
from symconv.graph.nodes import Node
from symconv.graph.primitives import Broadcast, Pointwise, Position, Space
from symconv.graph.weights import Known, Weights, repeated


def placed(constant: Constant, axes: Sequence[Parts], beside: Traced) -> Weights | Node | float:
    """``constant``, broadcast to ``axes``, as an operand ``beside`` a traced one."""
    shape = (1,) * (len(axes) - constant.ndim) + constant.shape
    wanted = channel_shape(axes)
    if math.prod(shape) == 1 and not constant.learned:
        return constant.load().item()
    if all(size in (1, own) for size, own in zip(shape, wanted, strict=True)):
        return _parameter(constant.reshape(shape), wanted)
    by_pixel, runs = _by_pixel(constant.reshape(shape), axes, len(beside.node.sides))
    values, sides = by_pixel.load(), by_pixel.shape[len(runs) :]
    if values.size == 1 and not constant.learned:
        return values.item()
    if math.prod(sides) == 1:
        return _parameter(by_pixel.reshape(values.shape[: len(runs)]), runs)
    if _is_seam_mask(values, sides, beside.node):
        # Training could break the pattern, and with it this lowering.
        beside.graph.reads_weights |= constant.learned
        return _by_ends(beside.graph, by_pixel, runs, beside.node)
    return _position(beside.graph, by_pixel, runs if values.size > math.prod(sides) else (1,) * len(runs))


def as_traced(constant: Constant, axes: Sequence[Parts], graph: InputBuilder) -> Traced:
    """``constant`` laid out as ``axes``, where an operation needs a node. It reads nothing of the input."""
    node = _position(graph, *_by_pixel(constant, axes, len(graph.input.sides)))
    sides = {part.axis: part.size for parts in axes for part in parts}
    op = Broadcast(
        tuple(sides.get(k, 1) for k in range(len(node.sides))), tuple(k in sides for k in range(len(node.sides)))
    )
    return Traced(graph, node if node.grid == op.grid else graph.add(op, node), axes)


def _by_pixel(constant: Constant, axes: Sequence[Parts], ndim: int) -> tuple[Constant, tuple[int, ...]]:
    """``constant`` as (*channels, *sides) without its repeats, and the full runs of channels in ``axes``."""
    flat = [part for parts in axes for part in parts]
    fine = [part.size if size > 1 else 1 for size, parts in zip(constant.shape, axes, strict=True) for part in parts]
    order = sorted(range(len(flat)), key=lambda n: flat[n].order)
    values = constant.reshape(fine).transpose(order).compact()
    varies = {flat[n].axis: size for n, size in zip(order, values.shape, strict=True)}
    runs = tuple(part.size for part in flat if part.axis is None)
    shape = (*values.shape[: len(runs)], *(varies.get(k, 1) for k in range(ndim)))
    return Constant.of(values.reshape(shape), learned=constant.learned), runs


def _parameter(constant: Constant, runs: tuple[int, ...]) -> Weights:
    """One number for each channel, from a constant that broadcasts to their ``runs``."""
    alike = next((n for n, size in enumerate(constant.shape) if size > 1), len(runs))
    own = constant.moved(runs[alike:], lambda x: np.broadcast_to(x.reshape(constant.shape[alike:]), runs[alike:]))
    unit = Known((math.prod(runs[alike:]),), own.load, constant.learned)
    return repeated(unit, math.prod(runs[:alike]))


def _position(graph: InputBuilder, constant: Constant, runs: tuple[int, ...]) -> Node:
    """A constant of shape (*channels, *sides) whose channels broadcast to ``runs``. A side of 1 has no grid."""
    count, sides = math.prod(runs), constant.shape[len(runs) :]
    known = Known((count, *sides), lambda: np.broadcast_to(constant.load(), runs + sides), constant.learned)
    return graph.add(Position(Space(count, sides, tuple(side > 1 for side in sides)), known))


def _is_seam_mask(values: np.ndarray, sides: tuple[int, ...], beside: Node) -> bool:
    """Whether only the last pixel along each axis differs from the others, as in the mask of shifted windows.

    That is an effect of the boundary: the model does not otherwise know where it is.
    """
    varying = [k for k, side in enumerate(sides) if side > 1]
    if values.size == math.prod(sides) or any(not 2 < sides[k] == beside.sides[k] for k in varying):
        return False
    lines = (np.moveaxis(values, k - len(sides), 0) for k in varying)
    return all((line[1:-1] == line[0]).all() for line in lines)


def _by_ends(graph: InputBuilder, mask: Constant, runs: tuple[int, ...], beside: Node) -> Node:
    """A seam mask as a choice between parameters, by whether a pixel is the last along each axis."""
    ones = lowerings.ones_like(graph, picked(graph, beside, np.zeros(1, int)))
    idle, is_inner = (0,) * len(beside.sides), {}
    for k, side in enumerate(mask.shape[len(runs) :]):
        if side > 1:
            cropped = lowerings.pad(graph, ones, idle, along(ones, k, -1, 0))
            flags = lowerings.pad(graph, cropped, idle, along(ones, k, 1, 0))
            is_inner[k] = picked(graph, flags, np.broadcast_to(0, math.prod(runs)))

    def chosen(values: np.ndarray, k: int) -> Node | Weights:
        """For ``values`` that still have the spatial axes up to ``k``."""
        if k < 0:
            return _parameter(Constant.of(values.copy(), learned=mask.learned), runs)
        if k not in is_inner:
            return chosen(values[..., 0], k - 1)
        options = [chosen(values[..., end], k - 1) for end in (0, -1)]
        nodes = [option for option in options if isinstance(option, Node)]
        slot = Slot.INPUT if nodes else Slot.PARAMETER
        parameters = tuple(option for option in options if isinstance(option, Weights))
        return graph.add(Pointwise(Call(FUNCTIONS["where"], (Slot.INPUT, slot, slot)), parameters), is_inner[k], *nodes)

    result = chosen(mask.load(), len(beside.sides) - 1)
    assert isinstance(result, Node)
    return result
