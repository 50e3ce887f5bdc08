"""Random cases. Most are built to satisfy their claim, and about half of those then get one parameter wrong."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod
from random import Random

import numpy as np
from hypothesis import strategies as st

from tests.oracle.cases import BANDED, WEIGHTED, Case, Claim, Layer, depth, every_layer, rebuilt
from tests.oracle.reference import bands, geometry, turns
from tests.oracle.reference.evaluation import boxes_along, spoiled
from tests.oracle.reference.maps import ACTIVATIONS, FORMULAS
from tests.oracle.reference.placing import Misfit, entrance, every_node, padding, place, place_chain, trunk
from tests.oracle.reference.truth import Reference, close, random_images
from tests.oracle.reference.weights import draw_weights as numbers_for
from tests.oracle.styles import restyled

FRONT_ENDS = ("layers", "pytorch", "onnx")
MODES = ("zeros", "reflect", "replicate", "circular")
KINDS = {
    "conv": 8, "activation": 5, "max": 2, "avg": 2, "transposed": 1.5, "upsample": 1.5, "formula": 1.5,
    "lift": 1, "group_conv": 1, "group_pool": 1, "coords": 0.3, "local": 0.3,
}  # fmt: skip
# A case for PyTorch or ONNX may draw from one of these too. symconv's own layers have none of them.
FURTHER_KINDS = (
    {},
    {"norm": 6, "slice": 1.5},
    {"norm": 1, "slice": 1.5, "windows": 4, "max": 4, "avg": 4},
    {"scan": 5, "attention": 6, "spectrum": 1.5, "gate": 1.5},
)
# What brute force can afford, by the number of axes.
LARGEST_SIDE = {1: 48, 2: 22, 3: 9}
LARGEST_MAP = {1: 2000, 2: 8000, 3: 12000}
WIDEST_REACH = {1: 120, 2: 36, 3: 13}
ATTEMPTS = 12
FURTHER = (*BANDED, "norm", "slice", "spectrum")


@dataclass
class Draft:
    """What is fixed before the layers are drawn."""

    rng: Random
    case: Case  # with a finite size even for the infinite grid, so that branches fit together
    infinite: bool
    careful: bool
    unknown_share: float
    further_kinds: Mapping = field(default_factory=dict)
    nesting: int = 0

    def chance(self, probability):
        return self.rng.random() > 1 - probability

    def pick(self, *options):
        return self.rng.choice(options)

    @property
    def turn(self):
        return "" if self.case.claim.slides else self.case.claim.symmetry

    @property
    def formulas(self):
        """Most symmetric first. Terms that cancel are a test of how a Formula is simplified, and of nothing else.

        On the infinite grid, the definitions do not say where a checkerboard lies against the centre of a turn.
        """
        left_out = {"cancelled": self.case.front_end != "layers", "checker": self.infinite and self.turn}
        return [name for name in FORMULAS if not left_out.get(name)]

    def each_axis(self, *options):
        same = (self.careful and self.turn and turns.swaps_axes(self.turn)) or self.chance(0.5)
        first = self.pick(*options)
        return (first, *(first if same else self.pick(*options) for _ in self.case.sides[1:]))

    def some_turn(self):
        return self.pick(*(name for name in turns.GENERATORS if turns.rank(name) <= self.case.ndim))


def draw_padding(draft, layer):
    claim, axes = draft.case.claim, range(draft.case.ndim)
    if layer.kind == "transposed":
        even = draft.careful or draft.chance(0.6)
        return draft.pick(
            "valid", draft.each_axis(*[(1, 1)] * 3, (0, 0), (2, 2), *[(0, 1), (1, 0), (2, 1)] * (not even))
        )
    centred = tuple((layer.span(axis) // 2,) * 2 for axis in axes)
    loose = draft.each_axis((0, 0), (1, 1), (1, 1), (2, 2), (0, 1), (1, 0), (2, 0), (1, 2), (0, 3))
    if draft.careful and claim.symmetry == "shift" and not draft.infinite:
        if claim.invariance:
            return "full"
        if not (claim.interior or claim.margin):
            return "valid"
    return draft.pick("same", "same", centred, centred, "valid", "valid", "full", loose, loose)


def draw_window(draft, layer, keep_size):
    claim, sizes = draft.case.claim, (3, 3, 3, 2, 2, 1, 4, 5)[: 6 if draft.case.ndim == 3 else 8]
    layer = layer.but(size=draft.each_axis(*sizes))
    if not keep_size and draft.chance(0.25 if layer.kind in ("conv", "formula", "lift", "group_conv") else 0.6):
        layer = layer.but(stride=layer.size if draft.chance(0.3) else draft.each_axis(2, 2, 2, 3, 1))
    if layer.kind == "formula":
        return layer.but(start=draft.pick(0, -1, -1, -2, 1))
    if draft.chance(0.15):
        layer = layer.but(dilation=draft.each_axis(2, 2, 3, 1))
    layer = layer.but(padding="same" if keep_size and layer.kind != "transposed" else draw_padding(draft, layer))
    if layer.kind == "transposed" or layer.padding == "valid":
        return layer
    if draft.careful and claim.symmetry == "roll" and not claim.interior:
        return layer.but(mode="circular")
    if draft.careful and claim.symmetry == "shift" and claim.invariance:
        return layer
    return layer.but(mode=draft.pick(*MODES, *["ignore"] * 4 if layer.kind == "max" else ["zeros"] * 2))


def draw_weights(draft, layer, channels):
    layer = layer.but(filters=draft.pick(1, 2, 2, 3), bias=draft.chance(0.4), seed=draft.rng.randrange(100))
    if layer.kind == "conv":
        layer = layer.but(flip=draft.chance(0.15))
        if draft.chance(0.25):
            layer = layer.but(groups=draft.pick(channels, 2), filters=draft.pick(1, 1, 2))
    if layer.group:
        layer = layer.but(filters=draft.pick(1, 1, 2))
    elif layer.kind != "local" and draft.turn and (draft.careful or draft.chance(0.5)):
        layer = layer.but(tied=draft.turn)
    if draft.chance(draft.unknown_share):
        return layer.but(unknown=True)
    if layer.kind == "conv" and layer.tied and layer.size[-1] > 1 and draft.chance(0.06):
        return layer.but(flaw="odd", bias=False)
    return layer.but(flaw="sparse") if draft.chance(0.04) else layer


def draw_further(draft, kind, lifted=""):
    """A layer that only PyTorch and ONNX have."""
    ndim, is_torch = draft.case.ndim, draft.case.front_end == "pytorch"
    layer = Layer(kind, seed=draft.rng.randrange(100))
    axis = draft.pick(-1, *range(-ndim, 0))
    match kind:
        case "norm":
            op = draft.pick("batch", "layer", "instance", "group")
            groups = draft.pick(1, 2) if op == "group" and not lifted else 1
            return layer.but(op=op, groups=groups, bias=not (lifted and draft.careful) and draft.chance(0.7))
        case "slice":
            cuts = draft.each_axis((-1, -1), (-1, -1), (-2, -2), (0, 0), (-1, 0), (0, -1), (-1, -2))
            return Layer(kind, size=(1,) * ndim, stride=draft.each_axis(1, 1, 2), padding=cuts)
        case "windows":
            return layer.but(op=draft.pick("fused", "filled"), block=draft.pick(2, 2, 3))
        case "attention":
            band = draft.pick(
                (None, 0), (None, 0), (2, 0), (1, 1), (1, 1), (2, 2), (0, 0), (3, 1), (0, None), (None, 1)
            )
            op, block = draft.pick("fused", "filled", "biased", "linear"), draft.pick(1, 1, 2, 3)
            return layer.but(op=op, axis=axis, band=band, block=max(block, 2) if band == (0, 0) else block)
        case "scan":
            op = draft.pick(*bands.GATES, "cumsum", *["logcumsumexp", "cummax"] if is_torch else ["cumsum"])
            band = draft.pick((None, 0), (None, 0), (None, 0), (0, None), (None, None if op in bands.GATES else 0))
            return layer.but(op=op, axis=axis, band=band, filters=draft.pick(1, 2) if op in bands.GATES else 1)
        case "gate" if is_torch:
            return layer.but(op=draft.pick("hann", "hamming"), block=draft.pick(1, 2))
        case "spectrum" if is_torch or ndim == 1:
            others = (1,) * (ndim - 1)
            layer = Layer(kind, "hamming", size=(*others, 4), stride=(*others, draft.pick(1, 2, 4)))
            centred = layer.but(padding=(*[(0, 0)] * (ndim - 1), (2, 2)), mode=draft.pick("zeros", "reflect"))
            return draft.pick(layer, centred)
    return Layer("activation", "tanh")


def with_ceil_mode(draft, layer):
    """A pool as PyTorch's and ONNX's own options have it."""
    amounts = tuple((k // 2 * draft.pick(0, 1),) * 2 for k in layer.size[:1]) * draft.case.ndim
    return layer.but(ceil=True, padding=amounts, dilation=(), mode="ignore" if layer.kind == "max" else "zeros")


def draw_parallel(draft, nodes, lifted, room):
    """A residual block, the two arms of a U, a gate by a global pool, or branches of any kind."""
    style = draft.pick("residual", "residual", "arms", "arms", "free", "free", "gate")
    layer = Layer("parallel", draft.pick("add", "concat", "multiply", "add", "concat"), crop=draft.chance(0.35))

    def branch(length, start=(), keep_size=True):
        return extend(
            replace(draft, nesting=draft.nesting + 1),
            nodes,
            start,
            min(length, room),
            lifted,
            keep_size and not layer.crop,
        )

    if style == "gate":
        pool = (Layer("global", draft.pick("mean", "max")), Layer("activation", "sigmoid"))
        return Layer("parallel", "multiply", branches=((), pool[: min(room, 2)]))
    if style == "arms" and room > 1:
        two = (2,) * draft.case.ndim
        down = Layer(draft.pick("max", "avg"), size=two, stride=two)
        up = Layer("upsample", draft.pick("nearest", "linear"), stride=two)
        if not lifted and draft.chance(0.4):
            up = draw_weights(draft, Layer("transposed", size=two, stride=two), 1)
        return layer.but(branches=((), (*branch(min(draft.pick(1, 2, 3), room - 1), (down,)), up)))
    if style == "free":
        count = draft.pick(2, 2, 3)
        return layer.but(branches=tuple(branch(draft.pick(1, 2), keep_size=draft.chance(0.6)) for _ in range(count)))
    return layer.but(branches=((), branch(draft.pick(1, 2, 3))))


def draw_layer(draft, nodes, lifted, room, keep_size):
    kinds = KINDS | draft.further_kinds | {"parallel": (3, 0.7, 0)[draft.nesting]}
    if not lifted:
        kinds["group_conv"] = kinds["group_pool"] = 0
        kinds["lift"] = 2.5 if draft.turn else 0.3
    elif draft.careful and draft.turn:
        kinds |= {"group_conv": 8, "group_pool": 2, "conv": 0, "transposed": 0, "lift": 0}
    if draft.careful:
        kinds["coords"] = kinds["local"] = 0
    kind = draft.rng.choices(list(kinds), list(kinds.values()))[0]
    if kind == "parallel":
        return draw_parallel(draft, nodes, lifted, room)
    if kind == "activation":
        return Layer(kind, draft.pick("relu", "relu", *ACTIVATIONS))
    if kind == "upsample":
        return Layer(kind, draft.pick("nearest", "linear"), stride=draft.each_axis(2, 2, 3))
    if kind == "group_pool":
        return Layer(kind, draft.pick("max", "mean", "sum"), group=lifted)
    if kind == "coords":
        return Layer(kind)
    if kind in FURTHER:
        return draw_further(draft, kind, lifted)
    layer = draw_window(draft, Layer(kind), keep_size)
    if kind in ("max", "avg") and layer.stride and draft.further_kinds and draft.chance(0.5):
        return with_ceil_mode(draft, layer)
    if kind == "formula":
        fitting = draft.formulas[: (1 if draft.case.ndim > 1 else 5) if draft.turn else -2]
        return layer.but(op=draft.pick(*fitting if draft.careful else draft.formulas))
    if kind in ("lift", "group_conv"):
        layer = layer.but(group=lifted or (draft.turn if draft.careful else "") or draft.some_turn())
    channels = nodes[-1].target.channels if nodes else draft.case.channels
    return draw_weights(draft, layer, channels) if kind in WEIGHTED else layer


def keeps_claim_along_band(draft, layer):
    claim, ndim = draft.case.claim, draft.case.ndim
    if layer.kind == "windows":
        return bool(draft.turn or claim.offsets)
    if draft.turn:
        stays = all(g[layer.axis, layer.axis] == 1 for g in turns.claimed(draft.turn, ndim))
        is_even = layer.kind == "attention" and layer.band[0] == layer.band[1] and layer.op != "biased"
        return stays or (is_even and not turns.swaps_axes(draft.turn)) or draft.chance(0.15)
    is_bounded = None not in layer.band and bool(claim.interior or claim.margin)
    return is_bounded or (ndim > 1 and bool(claim.offsets)) or draft.chance(0.15)


def keeps_claim(draft, node):
    """A rule of thumb, good enough to make true claims common. Brute force has the last word."""
    layer, claim = node.layer, draft.case.claim
    if layer.is_global:
        return claim.symmetry != "shift" and not claim.interior
    if layer.kind in (*BANDED, "spectrum") and not keeps_claim_along_band(draft, layer):
        return False
    if claim.symmetry == "shift":
        return bool(claim.offsets) or max(node.target.stride) <= 1
    if claim.symmetry == "roll":
        rolls = all(
            m * s == n for m, s, n in zip(node.target.sides, node.target.stride, draft.case.sides, strict=False)
        )
        clamps = layer.kind == "transposed" or layer.op == "linear"
        return (claim.interior or (rolls and not clamps)) and (bool(claim.offsets) or max(node.target.stride) <= 1)
    if draft.infinite or not layer.size or layer.kind == "transposed":
        return True
    for axis, (n, m) in enumerate(zip(node.source.sides, node.target.sides, strict=True)):
        before, _ = padding(layer, axis, n)
        if (m - 1) * layer.step(axis) + layer.span(axis) - before - n != before:
            return False
    return True


def affordable(case, nodes):
    maps = [node.target for node in every_node(nodes)]
    if max(end.channels for end in maps) > 24 or max(geometry.lattice(nodes, axis) for axis in range(case.ndim)) > 24:
        return False
    if not nodes[0].source.infinite:
        return all(end.channels * prod(end.sides) <= LARGEST_MAP[case.ndim] for end in maps)
    reach = boxes_along(nodes, (range(1),) * case.ndim)[0]
    finest = [min(1, *strides) for strides in zip(*(end.stride for end in maps), strict=True)]
    widths = [(len(r) + geometry.lattice(nodes, axis)) / finest[axis] for axis, r in enumerate(reach)]
    return max(widths) <= WIDEST_REACH[case.ndim]


def placed(draft, layers):
    """The nodes, or nothing if the layers do not run on every shape that the claim needs, or cost too much."""
    case = draft.case
    shapes = {case.sides}
    if draft.turn:
        shapes |= {tuple(abs(g) @ case.sides) for g in turns.claimed(draft.turn, case.ndim)}
    if len(shapes) > 1 and any(layer.kind == "local" for layer in every_layer(layers)):
        return ()
    try:
        nodes = place_chain(layers, entrance(case.channels, case.sides))
        for sides in shapes - {case.sides}:
            place_chain(layers, entrance(case.channels, tuple(map(int, sides))))
        judged = place_chain(layers, entrance(case.channels, (None,) * case.ndim)) if draft.infinite else nodes
    except Misfit:
        return ()
    return nodes if affordable(case, trunk(judged) or judged) else ()


def lifted_after(layers, lifted=""):
    for layer in layers:
        if layer.branches:
            lifted = lifted_after(layer.branches[-1], lifted)
        elif layer.kind in (*WEIGHTED, "group_pool", "coords"):
            lifted = layer.group if layer.kind in WEIGHTED else ""
    return lifted


def separated(draft, layer, room):
    """The layer or, now and then, a blur along each axis in its place. Only all of those together keep a turn."""
    ndim = draft.case.ndim
    is_plain = (
        layer.kind == "conv" and layer.tied and len(set(layer.size)) == 1 and not (layer.stride or layer.dilation)
    )
    if not (is_plain and 1 < ndim < room and isinstance(layer.padding, str) and draft.chance(0.15)):
        return [layer]
    sizes = [tuple(layer.size[0] if k == axis else 1 for k in range(ndim)) for axis in range(ndim)]
    mixing = layer.but(size=(1,) * ndim, padding="valid", mode="zeros", flaw="")
    return [*(Layer("avg", size=size, padding=layer.padding, mode=layer.mode) for size in sizes), mixing]


def extend(draft, before, layers, length, lifted="", keep_size=False):
    """``layers`` with more drawn after them, up to the depth ``length``. They follow the nodes ``before``."""
    prefix, claim = tuple(node.layer for node in before), draft.case.claim
    nodes = placed(draft, prefix + layers) if layers else before
    while depth(layers) < length:
        chosen = Layer("activation", "tanh")
        for _ in range(ATTEMPTS if nodes or not layers else 0):
            layer = draw_layer(draft, nodes, lifted_after(layers, lifted), length - depth(layers), keep_size)
            longer = placed(draft, (*prefix, *layers, layer))
            if not longer or (draft.careful and not all(keeps_claim(draft, n) for n in every_node(longer[-1:]))):
                continue
            shrunk = min(longer[-1].target.sides) <= 1 + 2 * claim.margin < min(longer[-1].source.sides)
            if (shrunk or (claim.interior and spoiled(longer, draft.case.sides).mean() > 0.9)) and draft.chance(0.9):
                continue
            if any(map(geometry.is_cramped, every_node(longer[-1:]))) and draft.chance(0.9):
                continue
            chosen = layer
            break
        layers = (*layers, *separated(draft, chosen, length - depth(layers)))
        nodes = placed(draft, prefix + layers)
    return layers


def with_one_change(draft, layers):
    """The layers with one parameter of one of them drawn again, carelessly."""
    at = draft.rng.randrange(len(layers))
    layer = layers[at]
    if any(layer.branches):
        i = draft.pick(*(i for i, branch in enumerate(layer.branches) if branch))
        branches = (*layer.branches[:i], with_one_change(draft, layer.branches[i]), *layer.branches[i + 1 :])
        layer = layer.but(branches=branches)
    elif layer.kind == "activation" and draft.chance(0.15):
        layer = draft.pick(Layer("coords"), Layer("formula", draft.pick(*draft.formulas[-2:]), (1,) * draft.case.ndim))
    elif layer.kind == "formula" and draft.chance(0.6):
        layer = layer.but(op=draft.pick(*draft.formulas))
    elif layer.kind == "upsample":
        layer = layer.but(op="linear") if draft.chance(0.5) else layer.but(stride=draft.each_axis(1, 2, 3))
    elif layer.tied and draft.chance(0.5):
        layer = draft.pick(layer.but(flaw="untied"), layer.but(tied=draft.some_turn()), layer.but(tied=""))
    elif layer.kind in FURTHER:
        layer = draw_further(draft, layer.kind)
    elif layer.size:
        other = draw_window(draft, Layer(layer.kind), keep_size=False)
        name = draft.pick("size", "stride", "dilation", "padding", "padding", "mode")
        layer = layer.but(ceil=False, **{name: getattr(other, name)})
    return (*layers[:at], layer.but(style=""), *layers[at + 1 :])


def in_chunks(draft, layer):
    """The layer, perhaps computed chunk by chunk. That changes nothing, unless the first chunk is negated."""
    if layer.kind not in ("conv", "max", "avg", "activation") or layer.ceil or layer.style or not draft.chance(0.4):
        return layer
    flawed = layer.kind == "activation" and not draft.careful
    return layer.but(chunks=draft.pick(2, 2, 3, 4), flaw="negated" if flawed else layer.flaw)


def draw_claim(draft, infinite):
    family = draft.pick("shift", "shift", "turn", "turn", "turn", *["roll"] * (not infinite))
    claim = Claim(draft.some_turn() if family == "turn" else family)
    if claim.slides and not draft.chance(0.25):
        claim = claim.but(offsets=(1,) * draft.case.ndim)  # until the period is known
    if draft.chance(0.2):
        return claim.but(invariance=True)
    if not infinite and draft.chance(0.6 if family == "shift" else 0.2):
        claim = claim.but(interior=True) if draft.chance(0.6) else claim.but(margin=draft.pick(1, 2, 3))
    return claim.but(any_channels=draft.chance(0.2 if family == "turn" else 0.03))


def draw_sides(draft, length):
    largest = LARGEST_SIDE[draft.case.ndim]
    if draft.chance(0.12) and not draft.infinite:
        sides = range(1, 5)
    else:
        sides = range(min(4 + length // 2, largest - 3), largest + 1)
    first, square = draft.pick(*sides), draft.chance(0.5)
    found = [first, *(first if square else draft.pick(*sides) for _ in draft.case.sides[1:])]
    if "windows" in draft.further_kinds and draft.chance(0.7):
        found = [side + side % 2 for side in found]
    if found[1:] and not draft.infinite and draft.chance(0.06):
        found[draft.rng.randrange(len(found))] = 1
    return tuple(found)


def finished_claim(draft, layers, exact):
    """The claim with offsets near the period, and a margin near the spoiled rim."""
    case = draft.case.but(layers=layers)
    claim, nodes = case.claim, trunk(place(case))
    if claim.offsets:
        offsets = [geometry.lattice(nodes, axis) * draft.pick(1, 1, -1, 2, 0) for axis in range(case.ndim)]
        axis = draft.rng.randrange(case.ndim)
        if not any(offsets):
            offsets[axis] = geometry.lattice(nodes, axis)
        unbounded = [k for k in range(case.ndim) if any(geometry.endless_sides(nodes, k))]
        if any(d for k, d in enumerate(offsets) if k not in unbounded):
            offsets = [0 if k in unbounded else d for k, d in enumerate(offsets)]
        if not exact:
            offsets[axis] = draft.pick(offsets[axis] + 1, offsets[axis] // 2, 1) or 1
        claim = claim.but(offsets=tuple(offsets))
    if claim.margin and claim.slides:
        clean = (~spoiled(nodes, case.sides)).nonzero()
        if clean[0].size:
            rim = max(max(at.min(), n - 1 - at.max()) for at, n in zip(clean, nodes[-1].target.sides, strict=True))
            claim = claim.but(margin=max(1, int(rim) - (not exact)))
    return (
        claim.but(any_channels=True)
        if draft.turn and lifted_after(layers) and not claim.invariance and exact
        else claim
    )


def draw_head(draft, layers):
    """The pools that end a classifier."""
    reductions = ["max", "sum"] if draft.infinite else ["max", "sum", "mean"]
    if draft.infinite and any(x.bias or x.op == "sigmoid" for x in every_layer(layers)):
        reductions = ["max"]  # a sum over the plane would diverge
    return Layer("global", draft.pick(*reductions))


def draw_dtype(draft):
    if draft.case.front_end == "onnx":
        return "float32"
    has_half = draft.case.ndim < 3 and "spectrum" not in draft.further_kinds  # as PyTorch's kernels for the CPU go
    return draft.pick(*["float64"] * 5, *["float32"] * 4, "float16" if has_half else "float32")


def is_dead(case):
    """Whether the output ignores the input, as behind a ReLU that never opens. Such a model shows nothing."""
    if case.infinite:
        return False
    rng, model = np.random.default_rng(0), Reference(case, numbers_for(place(case)))
    outputs = model(np.concatenate([random_images(rng, case.channels, case.sides) for _ in range(2)]))
    return close(outputs[1:], outputs[:-1])


def draw_case(rng, front_ends=FRONT_ENDS):
    for _ in range(ATTEMPTS):
        if not is_dead(case := draw_any_case(rng, front_ends)):
            break
    return case


def draw_any_case(rng, front_ends):
    front_end = rng.choice([name for name in ("layers", *FRONT_ENDS) if name in front_ends])
    ndim, length = rng.choice([1, 1, 1, 2, 2, 2, 2, 3]), rng.randint(1, 12)
    own = front_end == "layers"
    infinite = own and rng.random() > 0.7  # there, no shape tells a model of more channels than one
    case = Case((), Claim("shift"), (1,) * ndim, 1 if infinite else rng.choice([1, 1, 2, 3]), front_end)
    plan = rng.choice(["true", "true", "near miss", "near miss", "near miss", "wild"])
    draft = Draft(rng, case, infinite, plan != "wild", rng.choice([0, 0.5, 1]) * own)
    if not own:
        draft.further_kinds = rng.choice(FURTHER_KINDS)
        case = case.but(batch=rng.choice([1, 1, 1, 2, 3]), dtype=draw_dtype(draft))
    draft.case = case.but(claim=draw_claim(draft, draft.infinite))
    draft.case = draft.case.but(sides=draw_sides(draft, length))
    pooled = draft.case.claim.invariance and (draft.infinite or draft.chance(0.9))
    layers = extend(draft, (), (), length - pooled)
    if pooled and draft.careful and lifted_after(layers) and length < 12:
        layers = (*layers, Layer("group_pool", "max", group=lifted_after(layers)))
        layers = layers if placed(draft, layers) else layers[:-1]
    exact = plan != "near miss" or not draft.chance(0.4 if draft.case.claim.slides else 0.1)
    if plan == "near miss" and exact and layers:
        changes = (with_one_change(replace(draft, careful=False), layers) for _ in range(ATTEMPTS))
        layers = next((changed for changed in changes if changed != layers and placed(draft, changed)), layers)
    if front_end == "pytorch" and not any(x.is_global for x in every_layer(layers)) and draft.chance(0.2):
        layers = rebuilt(layers, lambda layer: in_chunks(replace(draft, careful=draft.chance(0.7)), layer))
    if not own and draft.chance(0.4):
        layers = rebuilt(layers, lambda layer: restyled(layer, front_end, rng))
    if pooled:
        layers = (*layers, draw_head(draft, layers))
    case = draft.case.but(layers=layers, claim=finished_claim(draft, layers, exact))
    if own and not any(layer.size or layer.stride for layer in every_layer(layers)):
        case = case.but(channels=1)  # nothing in such a model tells channels from a spatial axis
    if draft.infinite and not (pooled and geometry.reads_position(place(case), ndim - 1)):
        return case.but(sides=(None,) * ndim)  # a pool over all coordinates would be unbounded
    return case


def cases(front_ends=FRONT_ENDS):
    """The Hypothesis strategy. ``draw_case(Random(seed))`` draws from the same cases by seed."""
    return st.randoms(use_true_random=False).map(lambda rng: draw_case(rng, front_ends))
