"""An architecture and a claim about it, as plain data whose ``repr`` can be pasted back."""

from dataclasses import dataclass, fields, replace

WEIGHTED = ("conv", "transposed", "local", "lift", "group_conv")
WINDOWED = (*WEIGHTED, "max", "avg", "formula", "upsample", "slice", "spectrum")
BANDED = ("scan", "attention", "windows", "gate")  # each output reads one run of input, and the size stays


class Record:
    def __repr__(self):
        given = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"

    def but(self, **changes):
        return replace(self, **changes)


@dataclass(frozen=True, repr=False)
class Layer(Record):
    kind: str  # one of WINDOWED or BANDED, or "activation", "norm", "coords", "group_pool", "global" or "parallel"
    op: str = ""  # which activation, formula, reduction, interpolation, merge, norm, cell, mask or window function
    size: tuple = ()
    stride: tuple = ()  # or the factor of an upsampling; empty means ones
    dilation: tuple = ()
    padding: object = "valid"  # or "same", "full", or (before, after) for each axis
    mode: str = "zeros"  # "ignore" leaves a maximum's padding out
    ceil: bool = False  # a pool's ceil_mode
    axis: int = -1  # along which a band lies
    band: tuple = ()  # how many blocks it reads (before, after) its own; None is all
    block: int = 1  # the side of a mask's blocks or of attention's windows, or a gate's hop
    start: int = 0  # a formula's least offset
    filters: int = 1  # output channels, for each group and without orientations
    groups: int = 1
    flip: bool = False
    bias: bool = False
    group: str = ""  # of the orientations
    unknown: bool = False  # whether claims are about all weights
    tied: str = ""  # the group that leaves the kernel as it is
    # "untied" frees a tap from the group, "sparse" zeroes half of them, "odd" has a flip negate the kernel,
    # and "negated" is of the first chunk
    flaw: str = ""
    style: str = ""  # another way to write the same layer, where the front end has it
    seed: int = 0
    branches: tuple = ()
    crop: bool = False
    chunks: int = 1  # the output is computed in parts along the last axis, each from its own slice, and joined

    @property
    def is_global(self):
        return self.kind == "global" or (self.kind == "norm" and self.op in ("instance", "group"))

    def step(self, axis):
        return self.stride[axis] if self.stride else 1

    def gap(self, axis):
        return self.dilation[axis] if self.dilation else 1

    def cuts(self, side):
        """The outputs of each chunk, some of which may have none."""
        return [range(side * k // self.chunks, side * (k + 1) // self.chunks) for k in range(self.chunks)]

    def span(self, axis):
        return self.gap(axis) * (self.size[axis] - 1) + 1


@dataclass(frozen=True, repr=False)
class Claim(Record):
    symmetry: str  # "shift", "roll", or a name in reference.turns
    offsets: tuple = ()  # empty means every one
    invariance: bool = False
    interior: bool = False
    margin: int = 0
    any_channels: bool = False
    any_signs: bool = False  # channels may be negated too; only the reference asks this, of parts of a model

    @property
    def slides(self):
        return self.symmetry in ("shift", "roll")


@dataclass(frozen=True, repr=False)
class Case(Record):
    layers: tuple
    claim: Claim
    sides: tuple  # None for each axis of the infinite grid
    channels: int = 1
    front_end: str = "layers"
    batch: int = 1
    dtype: str = "float64"

    @property
    def ndim(self):
        return len(self.sides)

    @property
    def infinite(self):
        return self.sides[0] is None


def depth(layers):
    """The number of layers on the longest path."""
    return sum(max(1, *map(depth, layer.branches)) if layer.branches else 1 for layer in layers)


def every_layer(layers):
    for layer in layers:
        yield layer
        for branch in layer.branches:
            yield from every_layer(branch)


def traits(case):
    """What a case is made of, for the tally of what was drawn."""
    found = {case.dtype, case.claim.symmetry if case.claim.slides else "turn"}
    for layer in every_layer(case.layers):
        found.add(f"{layer.op} norm" if layer.kind == "norm" else layer.kind)
        found |= {layer.style, "ceil_mode" if layer.ceil else "", "chunks" if layer.chunks > 1 else ""}
    return (found | {"batch" if case.batch > 1 else "", "axis of one pixel" if 1 in case.sides else ""}) - {""}


def rebuilt(layers, change):
    return tuple(change(x.but(branches=tuple(rebuilt(b, change) for b in x.branches))) for x in layers)
