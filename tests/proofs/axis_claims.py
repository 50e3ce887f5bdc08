"""True claims and near misses for the rules that follow positions."""

import numpy as np
import sympy as sp

import symconv as sc
from symconv import Conv, Flip, GlobalPool, Identity, MaxPool, ReLU, Roll, Rot90, Shift, Transpose
from symconv.graph.bands import Band, Bound
from symconv.graph.functions import Running
from symconv.graph.patterns import Index, applied
from symconv.graph.primitives import Attend, Join, Scan
from tests.proofs.building import (
    DIVIDE,
    INV,
    E,
    P,
    S,
    by_shape,
    constant,
    conv,
    crop,
    dense,
    every,
    fixed,
    gather,
    pad,
    pool,
    reverse,
    same,
    spread,
    stretch,
    table,
    two_runs,
)
from tests.proofs.cases import Claim as C

k, s = sp.symbols("k s", integer=True, positive=True)
MAX, SUM = GlobalPool("max"), GlobalPool("sum")
BLUR, SKEWED, RING = [1, 2, 1], [1, 2, 4], same([1, 2, 4], mode="circular")
BOX = np.ones((3, 3), int)
FLIP, ONE, TRANSPOSE = E(Flip()), E(Shift(1)), E(Transpose())
ID = Identity()
# A function of five pixels that no roll changes, but that minds which are neighbours.
AROUND_FIVE = S(pool("flatten"), dense(np.eye(5) - np.roll(np.eye(5), 1, 0)), sc.Abs(), dense([[1] * 5]))


def plus(bias):
    return conv([1], bias=bias)


def running(op="sum", *inputs, **options):
    return fixed(Scan(0, Running(op), **options), *inputs, rank=1)


def attending(first, last, *inputs, block=1):
    band = Band(*(None if end is None else Bound(end, block) for end in (first, last)))
    return fixed(Attend((band,), 1, 1, 1), *inputs or [ID] * 3, rank=1)


DISTANCE = applied("sub", Index(-1), Index(-2))
ROLLED, INSIDE = pad(1, -1, "circular"), E(Shift(1), interior=True)
BANDS = {
    "a scan under a flip": C(running(), FLIP, 5, "direction"),
    "a scan under a shift": C(running(), ONE, 5, "memory"),
    "a scan before a stride": C(S(running(), every(2)), ONE, 6, "memory stride fraction"),
    "a sum over a start that is not blank": C(S(plus(1), running(), MAX), INV(Shift(1)), 5, "memory global"),
    "a sum from a carry": C(S(running("sum", ID, pool("max")), MAX), INV(Shift(1)), 5, "memory global"),
    "attention to both sides": C(attending(-1, 1), FLIP, 5),
    "attention to one side": C(attending(-1, 0), FLIP, 5, "direction"),
    "attention in the interior": C(attending(-1, 0), INSIDE, 6),
    "attention within a margin": C(attending(-1, 1), E(Shift(1), margin=1), 6),
    "attention under every shift": C(attending(-1, 1), E(Shift(), margin=1), 6),
    "attention that is all edge": C(attending(-2, 2), ONE, 3, "boundary"),
    "a bias by the signed distance": C(
        fixed(Attend((Band(None, None),), 1, 1, 1, bias=DISTANCE), ID, ID, ID, rank=1), FLIP, 4, "position"
    ),
    "a join along one axis only": C(
        S(fixed(Join(0), ID, ID, rank=2), crop((1, 0), (1, 0))), TRANSPOSE, (2, 2), "anisotropy skew"
    ),
    "attention at the edge": C(attending(-1, 0), ONE, 6, "boundary"),
    "attention in blocks": C(attending(0, 1, block=2), INSIDE, 6, "blocks"),
    "attention to all that came before": C(attending(None, 0), ONE, 6, "memory boundary"),
    "attention to all that came before, inside": C(
        S(attending(None, 0), crop(0, 1)), E(Shift(1), margin=1), 6, "memory boundary"
    ),
    "a bias beside keys that move otherwise": C(
        fixed(Attend((Band(None, None),), 1, 1, 1, bias=DISTANCE), every(2), crop(0, 4), crop(0, 4), rank=1),
        E(Shift(2)),
        8,
        "position memory boundary",
    ),
    "attention around a ring": C(S(pad(1, 1, "circular"), attending(-1, 1), crop(1, 1)), E(Roll(2)), 5),
    "keys that move otherwise": C(
        attending(-1, 1, crop(0, 8), every(2), every(2)), E(Shift(2), margin=1), 16, "branches"
    ),
    "values that move otherwise": C(attending(-1, 1, ID, ID, ROLLED), FLIP, 5, "branches"),
    "attention with a fixed query": C(attending(-1, 1, S(pool("max"), stretch(5)), ID, ID), E(Roll(1), margin=1), 5),
}
GAPPED = S(same([1, 2, 3, 4, 5]), sc.ConvTranspose(weights=[1], stride=2))
WINDOWS = {
    "shift": C(Conv((3,)), ONE, 5),
    "shift by the stride": C(Conv((3,), stride=2), E(Shift(2)), 7),
    "shift within the stride": C(Conv((3,), stride=2), ONE, 7, "stride fraction"),
    "stride that upsampling hides": C(S(Conv((1,), stride=2), sc.Upsample(2)), ONE, 8, "stride"),
    "stated stride": C(conv([1], stride=2), E(Shift(2), stride=2), 8),
    "symbolic sizes": C(Conv((k,), stride=s), E(Shift(2 * s))),
    "symbolic stride under a flip": C(conv(BLUR, stride=s), FLIP),
    "symbolic stride": C(Conv((k,), stride=s), E(Shift(s + 1)), None, "stride fraction"),
    "stride named as our offset": C(
        Conv((1,), stride=sp.Symbol("delta_0", integer=True)), E(Shift()), None, "stride fraction"
    ),
    "symbolic size under a flip": C(Conv((k,)), FLIP, None, "weights"),
    "every shift": C(Conv((3,)), E(Shift()), 5),
    "every shift of one row": C(Conv((1, 3)), E(Shift()), (1, 5)),
    "every shift, padded": C(same(BLUR), E(Shift()), 5, "boundary"),
    "every shift, inside": C(same(BLUR), E(Shift(), interior=True), 5),
    "every shift, within a margin": C(same(BLUR), E(Shift(), margin=1), 5),
    "flip of a stride that fits": C(conv(BLUR, stride=2), FLIP, 7),
    "flip of a stride that does not": C(S(conv(BLUR, stride=2), MaxPool(1)), FLIP, 8, "stride"),
    "flip of a dilation": C(conv(BLUR, dilation=2), FLIP, 7),
    "flip on the infinite grid": C(S(conv([1, 1], stride=2), same(BLUR), MaxPool(2)), FLIP),
    "turn of an oblong": C(S(conv(BOX), MaxPool(2)), E(sc.D4), (4, 6)),
    "turn on the infinite grid": C(conv(BOX, padding=((2, 0), (1, 1))), E(sc.D4)),
    "unequal strides": C(conv(BOX, stride=(1, 2)), E(Transpose()), (5, 5), "anisotropy shape"),
    "unequal sizes": C(conv([[1, 1, 1]], padding="same"), E(Rot90()), (3, 3), "anisotropy"),
    "unequal sizes and weights": C(same([SKEWED]), E(Rot90()), (3, 3), "anisotropy"),
    "one symbolic size": C(Conv((k, 3)), FLIP, None, "weights"),
    "unequal dilations": C(MaxPool((2, 2), stride=1, dilation=(1, 3)), E(Transpose()), None, "anisotropy"),
    "a turn off the grid": C(conv([[1, 1]]), E(Rot90()), None, "centre anisotropy"),
    "upsampling": C(sc.Upsample((2,)), ONE, 3),
    "upsampling, flipped": C(sc.Upsample((2,)), FLIP, 3),
    "upsampling, flipped on the infinite grid": C(S(MaxPool((2,)), sc.Upsample(2, mode="linear")), FLIP),
    "zeros after each pixel": C(spread(2), FLIP, 3, "skew"),
    "unequal upsampling": C(spread(1, 2), E(Transpose()), (2, 2), "anisotropy shape"),
    "gaps across a roll": C(sc.ConvTranspose((1, 1), stride=(2, 1)), E(Roll(0, 1), interior=True), (2, 3)),
    "gaps between spoiled pixels": C(GAPPED, E(Roll(3), interior=True), 10, "skew"),
    "gaps within a margin": C(GAPPED, E(Roll(3), margin=4), 10),
    "no gaps between spoiled pixels": C(S(same(BLUR), sc.Upsample(2), crop(0, 1)), E(Roll(1), interior=True), 6),
    "interior of the infinite grid": C(same(SKEWED), E(Shift(1), interior=True)),
    "centred between two branches": C(P(pad(1, 0), pad(0, 1)), FLIP),
    "gaps": C(sc.ConvTranspose((1,), stride=2), E(Shift(1), interior=True), 4),
    "lopsided gaps": C(S(sc.ConvTranspose(weights=[1], stride=2), crop(1, 0)), E(Flip(), interior=True), 4, "skew"),
}

PADDING = {
    "padded shift": C(same(BLUR), ONE, 5, "boundary"),
    "padded before": C(conv([1, 2], padding=(1, 0)), ONE, 5, "boundary"),
    "padded after": C(conv([1, 2], padding=(0, 1)), ONE, 5, "boundary"),
    "padded shift, inside": C(same(BLUR), E(Shift(1), interior=True), 5),
    "padded shift, within a margin": C(S(same(BLUR), same(BLUR)), E(Shift(1), margin=2), 7),
    "too thin a margin": C(S(same(BLUR), same(BLUR)), E(Shift(1), margin=1), 7, "boundary"),
    "padding across the shift": C(same([SKEWED], mode="reflect"), E(Shift(1, 0)), (3, 4)),
    "padding cropped again": C(S(same(BLUR), crop(1, 1)), ONE, 6),
    "padding wider than the image": C(conv(BLUR, padding=5, mode="reflect"), FLIP, 2),
    **{f"flip, padded with {mode}": C(same(BLUR, mode=mode), FLIP, 4) for mode in ("zeros", "replicate", "circular")},
    "lopsided padding": C(conv(BLUR, padding=(2, 0)), FLIP, 4, "skew"),
    "lopsided padding, inside": C(conv(BLUR, padding=(2, 0)), E(Flip(), interior=True), 8, "skew"),
    "lopsided padding that a stride cancels": C(conv(BLUR, padding=(0, 1), stride=2), FLIP, 5),
    "padding after a lopsided crop": C(S(crop(1, 0), pad(1, 0)), FLIP, 4, "boundary"),
    "reflecting after a lopsided crop": C(S(crop(1, 0), pad(1, 0, "reflect")), FLIP, 4, "boundary"),
    "padding one axis under a turn": C(pad((1, 0), (1, 0)), E(Transpose()), (2, 2), "shape"),
    "a fill under a change of sign": C(S(conv([1, -1]), pad(1, 1, fill=1)), E(Flip(), channels=[[-1]]), 4, "boundary"),
    "zeros under a change of sign": C(S(conv([1, -1]), pad(1, 1)), E(Flip(), channels=[[-1]]), 4),
    "padding in the moved run": C(two_runs([(-1, 0), (1, 0)], [(0, 0), (0, 0)]), TRANSPOSE, (1, 3), "boundary"),
    "padding in the plain run": C(two_runs([(0, 0), (0, 0)], [(-1, 0), (1, 0)]), TRANSPOSE, (1, 3), "boundary"),
    "padding of unequal sides": C(two_runs([(0, -1), (0, 2)], [(0, 0), (0, 1)]), TRANSPOSE, (1, 3), "boundary"),
    "wrapping of unequal sides": C(
        two_runs([(0, 3, "circular"), (0, 2, "circular")], [(0, 4, "circular"), (0, 1, "circular")]),
        TRANSPOSE,
        (1, 3),
        "boundary",
    ),
    "a fill under a flip": C(pad(1, 1, fill=1), FLIP, 3),
    "wrapping what is unknown": C(S(crop(1, 0), pad(1, 0), pad(4, 4, "circular"), crop(0, 8)), FLIP, 4, "skew"),
}

ROLLS = {
    "roll": C(RING, E(Roll(1)), 4),
    "every roll": C(RING, E(Roll()), 4),
    "every roll of one row": C(same([SKEWED], mode="circular"), E(Roll()), (1, 4)),
    "roll of one pixel along": C(same(BOX, mode="circular"), E(Roll(1, 1)), (1, 3)),
    "roll by the side": C(same(SKEWED), E(Roll(8)), 4),
    "roll, padded with zeros": C(same(SKEWED), E(Roll(1)), 4, "boundary"),
    "every roll, padded with zeros": C(same(SKEWED), E(Roll()), 4, "boundary"),
    "roll, reflected": C(same(SKEWED, mode="reflect"), E(Roll(1)), 4, "boundary"),
    "roll, inside": C(same(SKEWED), E(Roll(1), interior=True), 6),
    "roll, cropped": C(conv(SKEWED), E(Roll(1)), 6, "skew"),
    "every roll, cropped": C(conv(SKEWED), E(Roll()), 6, "skew"),
    "roll with a stride": C(S(RING, MaxPool(2), RING), E(Roll(2)), 6),
    "roll with a stride that does not fit": C(S(conv([1], stride=2), RING), E(Roll(2)), 5, "skew"),
    "roll, upsampled": C(S(spread(2), RING), E(Roll(1)), 3),
    "roll, tiled": C(S(pad(0, 3, "circular"), RING), E(Roll(1)), 3),
    "circular padding under a shift": C(RING, ONE, 5, "boundary"),
    "circular padding after a crop": C(S(crop(0, 1), RING, SUM), INV(Roll(1)), 5, "global"),
    "tiles, cropped to whole ones": C(S(pad(3, 3, "circular"), crop(0, 3)), FLIP, 3),
    "tiles and a mask": C(S(pad(0, 3, "circular"), P(ID, constant([[1, 2, 1, 3, 4, 3]])), crop(1, 1)), FLIP, 3, "skew"),
    "flip after a roll": C(S(pad(0, 3, "circular"), conv([1, 1]), SUM), INV(Flip()), 3),
    "flip after a lopsided reflection": C(S(pad(0, 3, "reflect"), SUM), INV(Flip()), 3, "global"),
}

POOLS = {
    "pool of a roll": C(S(RING, ReLU(), MAX), INV(Roll()), 4),
    "pool of a long roll": C(S(RING, MAX), INV(Roll(5)), 4),
    "pool of padding in the moved run": C(
        two_runs([(-1, 0), (1, 0)], [(0, 0), (0, 0)], SUM), INV(Transpose()), (1, 3), "global"
    ),
    "pool of padding in the plain run": C(
        two_runs([(0, 0), (0, 0)], [(-1, 0), (1, 0)], SUM), INV(Transpose()), (1, 3), "global"
    ),
    "pool across a margin": C(pool("max", 1), E(Shift(1, 0), margin=1), (4, 2)),
    "pool, then a stride and bins": C(S(pool("max"), stretch(3), every(2), gather(table([0, 1]))), FLIP, 3),
    "pool of a flip": C(S(same(BLUR), GlobalPool("mean")), INV(Flip()), 4),
    "pool of a lopsided map": C(S(crop(1, 0), MAX), INV(Flip()), 4, "global"),
    "pool of unknown padding": C(S(crop(1, 0), pad(1, 0), MAX), INV(Flip()), 4, "global"),
    "pool of a padded roll": C(S(conv([1, -1], padding=1), sc.Abs(), SUM), INV(Roll(1)), 4, "global"),
    "pool of a cropped roll": C(S(crop(1, 0), MAX), INV(Roll(1)), 4, "global"),
    "pool on the infinite grid": C(S(Conv((3,), bias=True), MAX), INV(Shift())),
    "pool under a sliding frame": C(P(ID, pool("max")), ONE, 4, "global"),
    "pool across the shift": C(P(ID, pool("max", 1)), E(Shift(1, 0)), (3, 3)),
    "pool of one axis under a turn": C(S(pool("max", 1), pool("sum", 0)), INV(Transpose()), (3, 3), "anisotropy"),
    "pool, then padding": C(S(pool("max"), stretch(4), same(BLUR)), FLIP, 3),
    "pool, then lopsided padding": C(S(pool("max"), stretch(4), pad(1, 0)), FLIP, 3, "skew"),
    "pool of a roll, then padding": C(S(pool("max"), stretch(4), same(SKEWED)), INV(Roll(1)), 3),
    "pool, spread over the grid": C(S(pool("max"), stretch(4), plus(1)), INV(Flip()), 3),
    "pools joined": C(P(pool("max"), pool("sum")), INV(Flip()), (3,)),
    "pool with channels that move": C(S(sc.LiftConv((2,), Flip()), MAX), E(Flip(), channels="any"), 3),
    "a grid that moves": C(plus(1), INV(Flip()), 3, "moves"),
    "a grid that rolls": C(plus(1), INV(Roll(1)), 3, "moves"),
    "a transposed grid": C(conv([[1]]), INV(Transpose()), (2, 2), "moves"),
    "a transposed oblong": C(conv([[1]]), INV(Transpose()), (2, 3), "shape"),
    "one pixel to begin with": C(pad((1, 1), (0, 0)), INV(Rot90()), (1, 1)),
    "one pixel, padded on one side": C(pad(1, 0), FLIP, 1, "skew"),
    "one column under a half turn": C(same([SKEWED] * 3), E(Rot90(2)), (3, 1)),
    "one pixel in and out": C(same([[1, 2], [4, 8]]), E(sc.D4), (1, 1)),
    "one pixel in each slice": C(same([[[1, 2], [4, 8]]]), TRANSPOSE, (2, 1, 1)),
    "a volume, transposed": C(same([[[1, 2], [4, 8]]], mode="circular"), TRANSPOSE, (2, 2, 2), "weights"),
    "one row, transposed": C(S(same([[1, 2]]), MAX), INV(Transpose()), (1, 3), "anisotropy"),
    "one row under a half turn": C(conv([[1]]), INV(Rot90(2)), (1, 2), "moves"),
    "one pixel left": C(conv(BLUR), INV(Flip()), 3),
    "one pixel left, off centre": C(crop(2, 0), INV(Flip()), 3, "moves"),
    "one unknown pixel left": C(S(crop(2, 0), pad(1, 0, "replicate"), crop(0, 1)), INV(Flip()), 3, "boundary"),
}

BACKGROUNDS = {
    "content in the frame": C(S(plus(1), MAX), INV(Shift(1)), 4),
    "content in the frame, every shift": C(S(conv(SKEWED, padding="full"), ReLU(), SUM), INV(Shift()), 4),
    "response cut off": C(S(same(SKEWED), SUM), INV(Shift(1)), 4, "global"),
    "response cut off before": C(S(conv([1, 2], padding=(0, 1)), SUM), INV(Shift(1)), 4, "global"),
    "response cut off after": C(S(conv([1, 2], padding=(1, 0)), SUM), INV(Shift(-1)), 4, "global"),
    "padding beside a bias": C(S(plus(1), conv([1, 2], padding="full"), ReLU(), MAX), INV(Shift(1)), 4, "global"),
    "bias that a ReLU removes": C(S(plus(-1), ReLU(), conv(SKEWED, padding="full"), MAX), INV(Shift()), 4),
    "bias that a ReLU keeps": C(S(plus(1), ReLU(), conv([1, -2], padding="full"), MAX), INV(Shift()), 4, "global"),
    "bias of zero": C(S(plus(0), conv(SKEWED, padding="full"), MAX), INV(Shift()), 4),
    "unknown bias": C(S(Conv((1,), bias=True), conv([1, 2], padding="full"), ReLU(), MAX), INV(Shift()), 4, "global"),
    "a fill beside zeros": C(S(pad(1, 1, fill=-1), conv([1, -1]), MAX), INV(Shift()), 4, "global"),
    "reflected content": C(S(pad(1, 1, "reflect"), SUM), INV(Shift(1)), 4, "global"),
    "a fill across the shift": C(
        S(pad((0, 1), (0, 0), fill=1), conv([[1, 1], [-2, -2]], padding=((1, 1), (0, 0))), sc.Abs(), SUM),
        INV(Shift(1, 0)),
        (3, 2),
        "global",
    ),
    "padding over cropped content": C(S(crop(1, 0), pad(1, 0), SUM), INV(Shift(1)), 4, "global"),
    "zeros between zeros": C(S(spread(2), pad(1, 1), SUM), INV(Shift(1)), 3),
    "zeros between a bias": C(S(plus(1), spread(2), crop(0, 1), AROUND_FIVE), INV(Shift(1)), 3, "global"),
    "the position in the background": C(
        S(sc.Formula(lambda X, i: X[i] + sp.Mod(i, 2)), AROUND_FIVE), INV(Shift(2)), 5, "global"
    ),
    "a level background, flattened": C(S(plus(1), AROUND_FIVE), INV(Shift(2)), 5),
    "a bias and a stride": C(S(plus(1), every(2), MAX), INV(Shift(2)), 5),
    "a shift of one axis": C(S(pad((1, 0), (1, 0)), SUM), INV(Shift(1, 0)), (3, 2)),
    "a later branch": C(S(P(pad(0, 1), pad(1, 0)), crop(0, 1), SUM), INV(Shift(1)), 4, "global"),
    "a wider branch": C(S(P(pad(1, 0), conv([1, 2], padding=1)), crop(0, 1), SUM), INV(Shift(1)), 4, "global"),
    "an earlier branch": C(S(P(pad(1, 0), conv([1], padding=(0, 1))), crop(1, 0), SUM), INV(Shift(1)), 4, "global"),
    "branches in the frame": C(S(P(pad(1, 0), conv([1, 2], padding=1)), pad(1, 1), SUM), INV(Shift(1)), 4),
    "a gate": C(S(P(plus(0), pool("max"), merge="multiply"), pad(1, 1), SUM), INV(Shift(1)), 4),
    "a level added": C(S(P(ID, pool("max")), conv([1, -1], padding=1), MAX), INV(Shift(1)), 4, "global"),
    "a division by the background": C(
        S(fixed(DIVIDE, sc.Sigmoid(), sc.Abs()), sc.Tanh(), conv([1, -1], padding=1), MAX), INV(Shift(1)), 3, "global"
    ),
    "sum after a ReLU removes the bias": C(S(Conv((3,), bias=-1), MaxPool(2), ReLU(), SUM), INV(Shift(2))),
    "sum after a negative symbol": C(S(Conv((3,), bias=sp.Symbol("b", negative=True)), ReLU(), SUM), INV(Shift())),
    "sum after a formula": C(S(sc.Formula(lambda X, i: X[i] * X[i + 1]), sc.Pointwise(np.sin), SUM), INV(Shift())),
}

JOINS = {
    "skip": C(P(ID, same(BLUR)), FLIP, 4),
    "skip, padded": C(P(ID, same(BLUR)), ONE, 4, "boundary"),
    "branches off centre": C(P(crop(1, 1), conv([1, 1], padding=0, dilation=2), crop(2, 0)), FLIP, 5, "branches"),
    "branches at two scales": C(P(crop(0, 4), conv([1], stride=2)), E(Shift(2)), 8, "branches fraction"),
    "branches that roll": C(P(ID, RING, merge="multiply"), E(Roll(1)), 4),
    "a branch that rolls and one that does not": C(P(S(crop(0, 1), RING), crop(0, 1)), E(Roll(1)), 5, "skew"),
    "branches of two periods": C(
        P(S(conv([1], stride=2), pad(0, 2, "circular")), ID), E(Roll(2), stride=1), 4, "branches"
    ),
}

HALVES = table([[0, 1], [2, 3]], stride=2)
TABLES = {
    "even bins": C(gather(HALVES), FLIP, 4),
    "uneven bins": C(gather(table([[0, 1], [1, 3]])), FLIP, 4, "table"),
    "uneven weights": C(gather(table([[0, 1], [2, 3]], [[1, 2], [1, 2]])), FLIP, 4, "table"),
    "idle taps": C(gather(table([[0, 1], [3, 0]], [[1, 0], [1, 0]])), FLIP, 4),
    "bins under a shift": C(gather(table([0, 3], stride=2)), E(Shift(2)), 4, "table skew"),
    "bins across a shift": C(gather(None, table([0, 0, 2])), E(Shift(1, 0)), (3, 3)),
    "bins after a lopsided crop": C(S(crop(1, 0), gather(HALVES)), FLIP, 5, "table"),
    "bins over unknown padding": C(S(crop(1, 0), pad(1, 0), gather(HALVES)), FLIP, 4, "boundary"),
    "bins on both axes": C(gather(HALVES, HALVES), E(sc.D4), (4, 4)),
    "other bins on each axis": C(gather(table([0, 1]), table([0, 2])), E(Transpose()), (3, 3), "table"),
    "bins on one axis": C(gather(None, table([1, 1, 1])), E(Transpose()), (3, 3), "anisotropy"),
    "bins in the moved run": C(
        by_shape(gather(table([0, 0, 0]), None), gather(None, None)), TRANSPOSE, (1, 3), "anisotropy"
    ),
    "bins in the plain run": C(
        by_shape(gather(None, None), gather(None, table([0, 0, 0]))), TRANSPOSE, (1, 3), "anisotropy"
    ),
    "bins under every roll": C(gather(table([0, 0, 2])), E(Roll()), 3, "table skew"),
    "bins under a roll by the side": C(gather(HALVES), E(Roll(4)), 4),
}


def both_ways(model, *axes):
    return S(reverse(*axes), model, reverse(*axes))


EDGE = same(SKEWED)
SCORE = P(S(EDGE, pool("max")), S(reverse(0), EDGE, pool("max")))
REVERSALS = {
    "a reversal between crops": C(S(crop(1, 0), reverse(0), crop(1, 0)), FLIP, 5),
    "a reversal of unknown padding": C(S(crop(1, 0), pad(1, 0), reverse(0)), FLIP, 4, "boundary"),
    "a reversal of padding that is cropped": C(
        S(crop(1, 0), pad(1, 0), reverse(0), crop(1, 0), reverse(0), crop(1, 0)), FLIP, 5
    ),
    "a reversal with weights": C(
        P(EDGE, S(gather(table([2, 1, 0], [[1], [1], [2]])), EDGE, reverse(0))), FLIP, 3, "weights table"
    ),
    "a reversal and bins": C(gather(table([1, 0]), table([0, 0])), FLIP, (2, 2), "table"),
    "a score, spread and reversed": C(S(SCORE, stretch(4), reverse(0)), FLIP, 4),
    "a score as a gate": C(P(SCORE, ID, merge="multiply"), FLIP, 4),
    "averaged over flips": C(P(EDGE, both_ways(EDGE, 0)), FLIP, 4),
    "averaged with a stride": C(P(conv([1, 2], stride=2), both_ways(conv([1, 2], stride=2), 0)), FLIP, 5),
    "averaged with another model": C(P(EDGE, both_ways(same([1, 3, 5]), 0)), FLIP, 4, "weights"),
    "not flipped back": C(P(EDGE, S(reverse(0), EDGE)), FLIP, 4, "skew"),
    "not flipped back is invariant": C(P(EDGE, S(reverse(0), EDGE)), INV(Flip()), 4),
    "an image and its reversal": C(S(P(ID, reverse(0)), plus(1)), INV(Flip()), 4),
    "scores averaged over flips": C(SCORE, INV(Flip()), 4),
    "averaged over the wrong axis": C(P(conv([SKEWED]), both_ways(conv([SKEWED]), 0)), FLIP, (3, 4), "weights"),
    "averaged over two axes": C(
        P(*(both_ways(conv([[1, 2], [4, 8]]), *axes) for axes in ((), (0,), (1,), (0, 1)))), FLIP, (3, 4)
    ),
}

CLAIMS = WINDOWS | PADDING | ROLLS | POOLS | BACKGROUNDS | JOINS | TABLES | REVERSALS | BANDS
