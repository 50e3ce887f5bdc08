"""The channel rule of a product of matrices, a softmax and attention, whose channels are laid out along named axes.

A flip reorders the pixels of each attention window, and so the rows and the columns of its scores. Such a function
does not notice, as long as each axis is reordered in one way in all the operands that have it.
"""

import numpy as np

from symconv.graph.functions import Mix
from symconv.graph.primitives import Pointwise
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import ChannelMap, Permutation, permutation, same_map
from symconv.proofs.checker.faults import FaultKind


def mixed(step: Application, op: Pointwise) -> ChannelMap:
    """For a function that mixes channels, some of which have changed places."""
    if not isinstance(mix := op.function, Mix) or mix.subscripts is None:
        step.require(False, FaultKind.CHANNELS)
        return None
    *operands, result = mix.subscripts
    orders = _guessed_orders(mix.shapes, operands, [fact.channels for fact in step.inputs])

    def reordered(names: tuple[str, ...], shape: tuple[int, ...]) -> ChannelMap:
        along = (orders[name] if size > 1 else np.arange(1) for name, size in zip(names, shape, strict=True))
        return permutation(np.ravel_multi_index(np.ix_(*along), shape).ravel())

    wanted = list(map(reordered, operands, mix.shapes))
    fits = all(same_map(fact.channels, own) for fact, own in zip(step.inputs, wanted, strict=False))
    if not step.require(fits, FaultKind.CHANNELS):
        return None
    step.compare_parameters(op, wanted[len(step.inputs) :])
    return reordered(result, tuple(len(orders[name]) for name in result))


def _guessed_orders(
    shapes: tuple[tuple[int, ...], ...], operands: list[tuple[str, ...]], maps: list[ChannelMap]
) -> dict[str, np.ndarray]:
    """For each axis, how some input reorders its first line along it. The caller checks that all the others agree."""
    sizes = sorted((size, name) for own in zip(shapes, operands, strict=True) for size, name in zip(*own, strict=True))
    orders = {name: np.arange(size) for size, name in sizes}  # an axis of one entry is broadcast, so the longest counts
    for shape, names, channels in zip(shapes, operands, maps, strict=False):
        if isinstance(channels, Permutation):
            places = np.unravel_index(channels.source.reshape(shape), shape)
            for axis in np.flatnonzero(np.array(shape) > 1):
                orders[names[axis]] = np.moveaxis(places[axis], axis, 0).reshape(shape[axis], -1)[:, 0]
    return orders
