"""A case as symconv's own layers."""

from types import SimpleNamespace

import numpy as np
import sympy as sp

import symconv as sc
from tests.oracle.cases import WEIGHTED
from tests.oracle.reference.maps import FORMULAS, SLOPE, formula_taps
from tests.oracle.reference.placing import orientations, place
from tests.oracle.reference.weights import drawn, orbits, symbol_name
from tests.oracle.renderings.claims import TURNS

SYMPY = SimpleNamespace(abs=sp.Abs, maximum=sp.Max, alternating=lambda j: (-1) ** j)
ACTIVATIONS = {
    "relu": sc.ReLU(),
    "leaky": sc.LeakyReLU(SLOPE),
    "abs": sc.Abs(),
    "tanh": sc.Tanh(),
    "sigmoid": sc.Sigmoid(),
    "square": sc.Pointwise(np.square),
}
CLASSES = {
    "conv": sc.Conv,
    "transposed": sc.ConvTranspose,
    "local": sc.LocallyConnected,
    "lift": sc.LiftConv,
    "group_conv": sc.GroupConv,
    "max": sc.MaxPool,
    "avg": sc.AvgPool,
}


def formula(layer):
    def pixel(image, *index):
        first = [layer.step(axis) * i + layer.start for axis, i in enumerate(index)]
        reads = [image[tuple(i + a for i, a in zip(first, tap, strict=True))] for tap in formula_taps(layer)]
        return FORMULAS[layer.op](reads, index[-1], SYMPY)

    return sc.Formula(pixel, ndim=len(layer.size))


def weight_options(node):
    layer = node.layer
    kernel, bias = drawn(node)
    options = {"weights": kernel, "bias": layer.bias and bias}
    if layer.unknown:
        symbols = np.frompyfunc(lambda orbit: sp.Symbol(symbol_name(node, orbit), real=True), 1, 1)
        options = {"weights": symbols(orbits(node)) if layer.tied else None, "bias": layer.bias}
    count = orientations(layer, len(layer.size)) if layer.kind == "group_conv" else 1
    options |= {"in_channels": node.source.channels // count, "out_channels": layer.filters * layer.groups}
    if layer.kind == "conv":
        options |= {"groups": layer.groups, "flip": layer.flip}
    return options | ({"group": TURNS[layer.group]} if layer.group else {})


def window(node):
    layer = node.layer
    options = {"stride": layer.stride or 1, "dilation": layer.dilation or 1, "padding": layer.padding}
    if layer.kind == "transposed":
        options["padding"] = 0 if layer.padding == "valid" else layer.padding
    else:
        options["mode"] = None if layer.mode == "ignore" else layer.mode
    if layer.kind in WEIGHTED:
        options |= weight_options(node)
    return CLASSES[layer.kind](layer.size, **options)


def one_layer(node):
    layer = node.layer
    match layer.kind:
        case "activation":
            return ACTIVATIONS[layer.op]
        case "formula":
            return formula(layer)
        case "upsample":
            return sc.Upsample(layer.stride, mode=layer.op)
        case "coords":
            return sc.AddCoords()
        case "group_pool":
            return sc.GroupPool(TURNS[layer.group], layer.op)
        case "global":
            return sc.GlobalPool(layer.op)
        case "parallel":
            return sc.Parallel(*(chain(nodes) for nodes, _ in node.branches), merge=layer.op, crop=layer.crop)
    return window(node)


def chain(nodes):
    return sc.Sequential(*map(one_layer, nodes)) if nodes else sc.Identity()


def render(case):
    return chain(place(case))


def run(model, x):
    return np.array([model(image if len(image) > 1 else image[0]) for image in x], float)
