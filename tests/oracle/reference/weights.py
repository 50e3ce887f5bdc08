"""Weights for a placed architecture: its own numbers, generic ones, or those of a witness."""

from math import ceil, log2, prod

import numpy as np

from tests.oracle.cases import WEIGHTED
from tests.oracle.reference import turns
from tests.oracle.reference.placing import every_node, orientations

# Exact in float32, and mostly positive so that few ReLUs are dead.
NUMBERS = np.array([k for k in range(-15, 33) if k]) / 16


def kernel_shape(node):
    layer, channels = node.layer, node.source.channels
    count = orientations(layer, len(layer.size))
    if layer.kind == "transposed":
        return channels, layer.filters, *layer.size
    if layer.kind == "group_conv":
        return layer.filters, channels // count, count, *layer.size
    positions = node.target.sides if layer.kind == "local" else ()
    return layer.filters * layer.groups, channels // layer.groups, *layer.size, *positions


def orbits(node):
    """A number for each tap, equal where taps are tied."""
    shape = kernel_shape(node)
    labels = np.arange(prod(shape)).reshape(shape)
    if node.layer.tied:
        labels = np.min([turns.turned(labels, g) for g in turns.closure(node.layer.tied, len(node.layer.size))], 0)
    if node.layer.flaw == "untied":
        labels.flat[-1] = labels.size
    return labels


def symbol_name(node, orbit):
    return f"w{node.name.replace('.', '_')}_{orbit}"


def drawn(node, rng=None):
    """The kernel and the bias: the layer's own numbers, or generic ones from ``rng``."""
    layer, labels = node.layer, orbits(node)
    count, biases = labels.size + 1, layer.filters * layer.groups
    if rng:
        scale = rng.choice([1, 0.4])  # the smaller one keeps sigmoids from saturating
        values, bias = scale * rng.normal(rng.choice([0, 0.7]), size=count), scale * rng.normal(size=biases)
    else:
        own = np.random.default_rng(layer.seed)
        values, bias = own.choice(NUMBERS, count), own.choice(NUMBERS, biases) / 2
        if layer.flaw == "sparse":
            values[own.permutation(np.unique(labels))[1::2]] = 0
    kernel = values[labels]
    if layer.flaw == "odd":
        kernel = kernel * np.sign(np.arange(layer.size[-1]) * 2 + 1 - layer.size[-1])
    fan_in = prod(layer.size) * node.source.channels // layer.groups
    return kernel / 2 ** ceil(0.7 * log2(fan_in)), bias * layer.bias


def norm_numbers(node):
    """For each channel: a scale and a bias, and a batch norm's mean and variance. Without ``bias`` all are alike."""
    count = node.source.channels
    values = np.random.default_rng(node.layer.seed).choice(NUMBERS, (4, count if node.layer.bias else 1))
    scale, bias, mean, spread = np.broadcast_to(values, (4, count))
    return scale, bias, mean, abs(spread)


def norm_groups(node):
    """Into how many groups a norm over all positions divides the channels."""
    return node.source.channels if node.layer.op == "instance" else node.layer.groups


def weighted(nodes):
    return [node for node in every_node(nodes) if node.layer.kind in WEIGHTED]


def draw_weights(nodes, rng=None):
    """Weights by layer name. The unknown ones come from ``rng``, if there is one."""
    return {node.name: drawn(node, rng if node.layer.unknown else None) for node in weighted(nodes)}


def witness_weights(nodes, given):
    weights = draw_weights(nodes)
    for node in weighted(nodes):
        if node.layer.unknown:
            kernel, bias = weights[node.name]
            if node.layer.tied:
                values = [given[symbol_name(node, orbit)] for orbit in orbits(node).flat]
            else:
                values = given[f"{node.name}.weight"]
            if node.layer.bias:
                bias = np.array(given[f"{node.name}.bias"], float).ravel()
            weights[node.name] = np.array(values, float).reshape(kernel.shape), bias
    return weights


def plain(node, kernel, bias):
    """The kernel and bias of the cross-correlation that the layer amounts to."""
    layer, ndim = node.layer, len(node.layer.size)
    if layer.flip:
        return turns.turned(kernel, -np.eye(ndim, dtype=int)), bias
    if not layer.group:
        return kernel, bias
    group = turns.closure(layer.group, ndim)
    copies = [turns.turned(kernel, g) for g in group]
    if layer.kind == "group_conv":
        index = {g.tobytes(): i for i, g in enumerate(group)}
        copies = [
            copy[:, :, [index[(g.T @ h).tobytes()] for h in group]] for g, copy in zip(group, copies, strict=True)
        ]
    return np.stack(copies, 1).reshape(node.target.channels, -1, *layer.size), np.repeat(bias, len(group))
