"""A case as a float64 PyTorch module, with the built-in options wherever they say the same."""

from dataclasses import replace
from functools import reduce
from itertools import product
from types import SimpleNamespace

import torch
from torch import nn

from tests.modules import Lambda
from tests.oracle.reference.maps import FORMULAS, SLOPE, formula_first, formula_taps
from tests.oracle.reference.placing import padding, place
from tests.oracle.reference.weights import drawn, plain

TORCH = SimpleNamespace(abs=torch.abs, maximum=torch.maximum, alternating=lambda j: 1 - 2 * (j % 2))
MERGES = {"add": torch.add, "multiply": torch.mul, "concat": lambda a, b: torch.cat([a, b], 1)}
REDUCTIONS = {"max": torch.amax, "mean": torch.mean, "sum": torch.sum}


class Branches(nn.ModuleList):
    def __init__(self, node):
        super().__init__(chain(nodes, keep_axes=True) for nodes, _ in node.branches)
        self.merge, self.crop = MERGES[node.layer.op], node.layer.crop

    def forward(self, x):
        parts = [branch(x) for branch in self]
        for axis in range(2, x.ndim if self.crop else 0):
            least = min(part.shape[axis] for part in parts)
            parts = [part.narrow(axis, (part.shape[axis] - least) // 2, least) for part in parts]
        return reduce(self.merge, parts)


class Chunked(nn.Module):
    """A layer that is run on slices along the last axis, each with all that its outputs read."""

    def __init__(self, node):
        super().__init__()
        self.layer, self.part = node.layer, one_module(replace(node, layer=node.layer.but(padding="valid")), False)

    def forward(self, x):
        layer = self.layer
        x, span, step = (padded(layer, x), layer.span(-1), layer.step(-1)) if layer.size else (x, 1, 1)
        cuts = layer.cuts((x.shape[-1] - span) // step + 1)
        parts = [self.part(x[..., cut[0] * step : cut[-1] * step + span]) for cut in cuts if cut]
        return torch.cat([-parts[0] if layer.flaw == "negated" and cuts[0] else parts[0], *parts[1:]], -1)


def axes_of(layer):
    return range(len(layer.size))


def padded(layer, x, sign=1):
    amounts = [sign * p for axis in reversed(axes_of(layer)) for p in padding(layer, axis, x.shape[2 + axis])]
    if layer.mode in ("zeros", "ignore"):
        return nn.functional.pad(x, amounts, value=0 if layer.mode == "zeros" else -torch.inf)
    return nn.functional.pad(x, amounts, layer.mode)


def even_padding(layer):
    """The padding as PyTorch's layers take it, if it is the same on both sides at every size."""
    pairs = [padding(layer, axis) for axis in axes_of(layer)]
    fixed = layer.padding != "same" or set(layer.stride) <= {1}
    return [before for before, _ in pairs] if fixed and all(a == b for a, b in pairs) else None


def pixels_at(layer, x, taps):
    """For each tap, what it reads at every position of the window."""
    x = padded(layer, x)
    rooms = [x.shape[2 + axis] - layer.span(axis) + 1 for axis in axes_of(layer)]
    starts = [[layer.gap(axis) * a for axis, a in enumerate(tap)] for tap in taps]
    return [x[..., *(slice(a, a + rooms[axis], layer.step(axis)) for axis, a in enumerate(at))] for at in starts]


def every_tap(layer):
    return list(product(*map(range, layer.size)))


def formula(layer, x):
    pixels = pixels_at(layer, x, formula_taps(layer))
    j = torch.arange(pixels[0].shape[-1], dtype=x.dtype) + formula_first(layer, -1)
    return FORMULAS[layer.op](pixels, j, TORCH)


def locally_connected(node):
    kernel, bias = map(torch.tensor, drawn(node))
    kernel, bias = kernel.flatten(2, 1 + len(node.layer.size)), bias.reshape(-1, *[1] * len(node.layer.size))
    return Lambda(
        lambda x: (torch.stack(pixels_at(node.layer, x, every_tap(node.layer)), 2)[:, None] * kernel).sum((2, 3)) + bias
    )


def convolution(node):
    layer, even = node.layer, even_padding(node.layer)
    options = {"stride": layer.stride or 1, "dilation": layer.dilation or 1, "groups": layer.groups, "bias": layer.bias}
    if even:
        options |= {"padding": even, "padding_mode": layer.mode}
    kind = getattr(nn, f"Conv{'Transpose' * (layer.kind == 'transposed')}{len(layer.size)}d")
    module = kind(node.source.channels, node.target.channels, layer.size, device="meta", **options)
    kernel, bias = plain(node, *drawn(node))
    module.weight = nn.Parameter(torch.tensor(kernel.copy()))
    if layer.bias:
        module.bias = nn.Parameter(torch.tensor(bias))
    if even:
        return module
    if layer.kind == "transposed":
        return nn.Sequential(module, Lambda(lambda x: padded(layer, x, -1)))
    return nn.Sequential(Lambda(lambda x: padded(layer, x)), module)


def pool(node):
    layer = node.layer
    ndim, even = len(layer.size), even_padding(layer)
    if layer.kind == "avg" and layer.dilation:  # which PyTorch's average pools lack
        box = torch.ones(node.source.channels, 1, *layer.size, dtype=torch.float64)
        options = {"stride": layer.stride or 1, "dilation": layer.dilation, "groups": len(box)}
        return Lambda(lambda x: getattr(torch, f"conv{ndim}d")(padded(layer, x), box, **options) / box[0].numel())
    kind = getattr(nn, f"{layer.kind.title()}Pool{ndim}d")
    options = {"stride": layer.stride or 1} | ({"dilation": layer.dilation or 1} if layer.kind == "max" else {})
    native = layer.mode == ("ignore" if layer.kind == "max" else "zeros") and (layer.kind, ndim) != ("avg", 3)
    if even and ((native and all(2 * p <= k for p, k in zip(even, layer.size, strict=True))) or not any(even)):
        return kind(layer.size, padding=tuple(even), **options)
    return nn.Sequential(Lambda(lambda x: padded(layer, x)), kind(layer.size, **options))


def with_coordinates(x):
    grids = torch.meshgrid(*(torch.arange(n, dtype=x.dtype) for n in x.shape[2:]), indexing="ij")
    return torch.cat([x, torch.stack(grids).expand(len(x), -1, *x.shape[2:])], 1)


def one_module(node, keep_axes):
    layer, ndim = node.layer, len(node.source.stride)
    match layer.kind:
        case "activation":
            modules = {"relu": nn.ReLU, "leaky": lambda: nn.LeakyReLU(SLOPE), "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
            return modules.get(layer.op, lambda: Lambda(getattr(torch, layer.op)))()
        case "formula":
            return Lambda(lambda x: formula(layer, x))
        case "local":
            return locally_connected(node)
        case "max" | "avg":
            return pool(node)
        case "upsample":
            mode = "nearest" if layer.op == "nearest" else ("linear", "bilinear", "trilinear")[ndim - 1]
            return nn.Upsample(scale_factor=layer.stride, mode=mode)
        case "coords":
            return Lambda(with_coordinates)
        case "group_pool":
            return Lambda(lambda x: REDUCTIONS[layer.op](x.unflatten(1, (node.target.channels, -1)), 2))
        case "global":
            return Lambda(lambda x: REDUCTIONS[layer.op](x, tuple(range(2, 2 + ndim)), keep_axes))
        case "parallel":
            return Branches(node)
    return convolution(node)


def chain(nodes, keep_axes=False):
    return nn.Sequential(*(Chunked(node) if node.layer.chunks > 1 else one_module(node, keep_axes) for node in nodes))


def render(case):
    return chain(place(case))


def run(model, x):
    with torch.no_grad():
        return model(torch.tensor(x.copy())).numpy()
