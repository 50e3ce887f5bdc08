"""A case as a PyTorch module, with the built-in options wherever they say the same."""

from dataclasses import replace
from functools import reduce
from itertools import accumulate, product
from math import prod
from types import SimpleNamespace

import torch
from torch import nn

from tests.modules import Lambda
from tests.oracle.cases import BANDED
from tests.oracle.reference.maps import EPSILON, FORMULAS, SLOPE, formula_first, formula_taps
from tests.oracle.reference.placing import padding, place
from tests.oracle.reference.weights import drawn, norm_groups, norm_numbers, plain
from tests.oracle.renderings.pytorch_bands import Banded, spectrum

TORCH = SimpleNamespace(abs=torch.abs, maximum=torch.maximum, alternating=lambda j: 1 - 2 * (j % 2))
MERGES = {"add": torch.add, "multiply": torch.mul, "concat": lambda a, b: torch.cat([a, b], 1)}
REDUCTIONS = {"max": torch.amax, "mean": torch.mean, "sum": torch.sum}


class Branches(nn.ModuleList):
    def __init__(self, node):
        super().__init__(chain(nodes, keep_axes=True) for nodes, _ in node.branches)
        self.merge, self.crop = MERGES[node.layer.op], node.layer.crop
        if node.layer.style == "in place" and node.layer.op == "add":
            self.merge = lambda a, b: a.expand(torch.broadcast_shapes(a.shape, b.shape)).clone().add_(b)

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
    if layer.style == "in place" and layer.mode == "zeros" and sign > 0:
        inside = list(zip(amounts[-2::-2], x.shape[2:], amounts[::-2], strict=True))
        frame = x.new_zeros(*x.shape[:2], *map(sum, inside))
        frame[..., *(slice(before, before + side) for before, side, _ in inside)] = x
        return frame
    if layer.mode in ("zeros", "ignore"):
        return nn.functional.pad(x, amounts, value=0 if layer.mode == "zeros" else -torch.inf)
    return nn.functional.pad(x, amounts, layer.mode)


def even_padding(layer):
    """The padding as PyTorch's layers take it, if it is the same on both sides at every size."""
    pairs = [padding(layer, axis) for axis in axes_of(layer)]
    fixed = (layer.padding != "same" or set(layer.stride) <= {1}) and layer.style != "in place"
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

    def forward(x):
        pixels = torch.stack(pixels_at(node.layer, x, every_tap(node.layer)), 2)
        return (pixels[:, None] * kernel.to(x)).sum((2, 3)) + bias.to(x)

    return Lambda(forward)


def unfolded(layer, x):
    """The windows as (batch, channels, taps, *positions)."""
    x, ndim = padded(layer, x), len(layer.size)
    if ndim == 2:
        sides = [(x.shape[2 + axis] - layer.span(axis)) // layer.step(axis) + 1 for axis in range(ndim)]
        columns = nn.functional.unfold(x, layer.size, layer.dilation or 1, 0, layer.stride or 1)
        return columns.unflatten(2, sides).unflatten(1, (x.shape[1], -1))
    for axis in range(ndim):
        x = x.unfold(2 + axis, layer.span(axis), layer.step(axis))[..., :: layer.gap(axis)]
    return x.flatten(-ndim).movedim(-1, 2)


def shuffled(x, factors):
    """Channels to space, as ``pixel_shuffle`` does."""
    if len(factors) == 2 and factors[0] == factors[1]:
        return nn.functional.pixel_shuffle(x, factors[0])
    ndim, sides = len(factors), [n * k for n, k in zip(x.shape[2:], factors, strict=True)]
    order = [place for axis in range(ndim) for place in (2 + ndim + axis, 2 + axis)]
    return x.unflatten(1, (-1, *factors)).permute(0, 1, *order).reshape(len(x), -1, *sides)


def unshuffled(x, factors):
    """Space to channels, of as many whole blocks as fit."""
    x = x[..., *(slice(n // k * k) for n, k in zip(x.shape[2:], factors, strict=True))]
    if len(factors) == 2 and factors[0] == factors[1]:
        return nn.functional.pixel_unshuffle(x, factors[0])
    for axis, factor in enumerate(factors):
        x = x.unflatten(2 + 2 * axis, (-1, factor))
    return x.permute(0, 1, *range(3, x.ndim, 2), *range(2, x.ndim, 2)).flatten(1, 1 + len(factors))


def with_weights(module, kernel, bias):
    module.weight = nn.Parameter(torch.tensor(kernel.copy()))
    module.bias = None if bias is None else nn.Parameter(torch.tensor(bias.copy()))
    return module


def restyled_convolution(node):
    """As one product at each pixel, with the window's taps among the channels."""
    layer, ndim = node.layer, len(node.layer.size)
    kernel, bias = plain(node, *drawn(node))
    if layer.kind == "transposed":
        kernel, bias = kernel.reshape(len(kernel), -1).T, bias.repeat(prod(layer.size))
    rows, bias = kernel.reshape(len(kernel), -1), bias if layer.bias else None
    if layer.style == "einsum":
        dense = with_weights(nn.Linear(1, 1, device="meta"), rows, bias)

        def forward(x, dense):
            y = torch.einsum("dk,bk...->bd...", dense.weight, unfolded(layer, x).flatten(1, 2))
            return y if bias is None else y + dense.bias.reshape(-1, *[1] * ndim)

        return Lambda(forward, dense)
    mixing = getattr(nn, f"Conv{ndim}d")(*rows.shape[::-1], 1, device="meta")
    mixing = with_weights(mixing, rows.reshape(*rows.shape, *[1] * ndim), bias)
    if layer.kind == "transposed":
        return Lambda(lambda x, mixing: padded(layer, shuffled(mixing(x), layer.size), -1), mixing)
    return Lambda(lambda x, mixing: mixing(unshuffled(padded(layer, x), layer.size)), mixing)


def convolution(node):
    layer, even = node.layer, even_padding(node.layer)
    options = {"stride": layer.stride or 1, "dilation": layer.dilation or 1, "groups": layer.groups, "bias": layer.bias}
    if even:
        options |= {"padding": even, "padding_mode": layer.mode}
    kind = getattr(nn, f"Conv{'Transpose' * (layer.kind == 'transposed')}{len(layer.size)}d")
    module = kind(node.source.channels, node.target.channels, layer.size, device="meta", **options)
    kernel, bias = plain(node, *drawn(node))
    module = with_weights(module, kernel, bias if layer.bias else None)
    if even:
        return module
    if layer.kind == "transposed":
        return nn.Sequential(module, Lambda(lambda x: padded(layer, x, -1)))
    return nn.Sequential(Lambda(lambda x: padded(layer, x)), module)


def pool(node):
    layer = node.layer
    ndim, even = len(layer.size), even_padding(layer)
    if layer.style == "unfold":
        return Lambda(lambda x: REDUCTIONS["max" if layer.kind == "max" else "mean"](unfolded(layer, x), 2))
    if layer.kind == "avg" and layer.dilation:  # which PyTorch's average pools lack
        box = torch.ones(node.source.channels, 1, *layer.size, dtype=torch.float64)
        options = {"stride": layer.stride or 1, "dilation": layer.dilation, "groups": len(box)}
        return Lambda(lambda x: getattr(torch, f"conv{ndim}d")(padded(layer, x), box.to(x), **options) / box[0].numel())
    kind = getattr(nn, f"{layer.kind.title()}Pool{ndim}d")
    options = {"stride": layer.stride or 1} | ({"dilation": layer.dilation or 1} if layer.kind == "max" else {})
    if layer.ceil:
        return kind(layer.size, padding=tuple(even), ceil_mode=True, **options)
    native = layer.mode == ("ignore" if layer.kind == "max" else "zeros") and (layer.kind, ndim) != ("avg", 3)
    if even and ((native and all(2 * p <= k for p, k in zip(even, layer.size, strict=True))) or not any(even)):
        return kind(layer.size, padding=tuple(even), **options)
    return nn.Sequential(Lambda(lambda x: padded(layer, x)), kind(layer.size, **options))


def norm(node):
    channels, ndim = node.source.channels, len(node.source.sides)
    scale, bias, mean, variance = norm_numbers(node)
    match node.layer.op:
        case "layer":
            over_channels = with_weights(nn.LayerNorm(channels, EPSILON), scale, bias)
            return Lambda(lambda x, norm: norm(x.movedim(1, -1)).movedim(-1, 1), over_channels)
        case "group":
            module = nn.GroupNorm(norm_groups(node), channels, EPSILON)
        case "instance":
            module = getattr(nn, f"InstanceNorm{ndim}d")(channels, EPSILON, affine=True)
        case "batch":
            module = getattr(nn, f"BatchNorm{ndim}d")(channels, EPSILON)
            module.running_mean, module.running_var = torch.tensor(mean.copy()), torch.tensor(variance)
    return with_weights(module, scale, bias)


def sliced(layer, x):
    cuts = [padding(layer, axis) for axis in axes_of(layer)]
    return x[..., *(slice(-before, after or None, layer.step(axis)) for axis, (before, after) in enumerate(cuts))]


def rectified_in_place(x):
    y = torch.empty_like(x)
    y[:] = x
    y[...].relu_()
    return y


def with_coordinates(x):
    grids = torch.meshgrid(*(torch.arange(n, dtype=x.dtype) for n in x.shape[2:]), indexing="ij")
    return torch.cat([x, torch.stack(grids).expand(len(x), -1, *x.shape[2:])], 1)


def one_module(node, keep_axes):
    layer, ndim = node.layer, len(node.source.stride)
    match layer.kind:
        case "activation" if (layer.op, layer.style) == ("relu", "in place"):
            return Lambda(rectified_in_place)
        case "activation":
            modules = {"relu": nn.ReLU, "leaky": lambda: nn.LeakyReLU(SLOPE), "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
            return modules.get(layer.op, lambda: Lambda(getattr(torch, layer.op)))()
        case "formula":
            return Lambda(lambda x: formula(layer, x))
        case "local":
            return locally_connected(node)
        case "max" | "avg":
            return pool(node)
        case "slice":
            return Lambda(lambda x: sliced(layer, x))
        case "norm":
            return norm(node)
        case "spectrum":
            return Lambda(lambda x: spectrum(layer, x))
        case kind if kind in BANDED:
            return Banded(node)
        case "upsample" if layer.style == "shuffle":
            return Lambda(lambda x: shuffled(x.repeat_interleave(prod(layer.stride), 1), layer.stride))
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
    return restyled_convolution(node) if layer.style in ("einsum", "shuffle") else convolution(node)


def chain(nodes, keep_axes=False):
    return nn.Sequential(*(Chunked(node) if node.layer.chunks > 1 else one_module(node, keep_axes) for node in nodes))


def render(case):
    model = chain(place(case))
    model.register_buffer("tells_the_dtype", torch.zeros(()))
    return model.to(getattr(torch, case.dtype)).eval()


class Ports(nn.Module):
    """Two inputs that are joined, and as outputs both the map after ``count`` layers and the last."""

    def __init__(self, layers, count):
        super().__init__()
        self.count = count
        for name, layer in layers.named_children():
            self.add_module(name, layer)
        self.register_buffer("tells_the_dtype", layers.tells_the_dtype)

    def forward(self, first, rest):
        maps = list(accumulate(self.children(), lambda x, layer: layer(x), initial=torch.cat([first, rest], 1)))
        return {"early": maps[self.count], "late": maps[-1]}


def render_with_ports(case, count):
    return Ports(render(case), count).eval()


def run(model, x):
    with torch.no_grad():
        return model(torch.tensor(x.copy())).numpy()
