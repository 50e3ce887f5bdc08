"""Composing linear layers and merging chunks keep a graph's function, and prove what no single layer shows."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import symconv as sc
from symconv.graph import lowerings
from symconv.graph.evaluation import evaluate
from symconv.graph.functions import Slot
from symconv.graph.nodes import Builder
from symconv.graph.primitives import Combine, Join, Pointwise, Window
from symconv.graph.weights import Known, repeated, unit_and_copies
from symconv.proofs.attempt import Success, attempt
from symconv.proofs.question import Question
from symconv.rewrites.composing import composed
from symconv.rewrites.merging import merged_chunks
from tests.proofs.building import INV, SUBTRACT, E, P, S, bank, conv, crop, fixed, pad, same
from tests.rewrites.comparing import each, rewritten
from tests.runtimes.graphs import chained


class Drawing:
    """Random linear layers with small whole weights, many of them zero."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.ndim = self.pick(1, 2, 2, 3)
        self.graph = Builder(self.pick(1, 2, 4), self.each(3, 4, 5, 7, 8)[: self.ndim])
        self.mode = self.pick("constant", "constant", "circular", "reflect", "replicate")

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def each(self, *options):
        return tuple(self.pick(*options) for _ in range(self.ndim))

    def numbers(self, *shape):
        return Known.of(self.rng.choice([0, 0, 1, 2, -3], shape))

    def pad(self, x, before=None, after=None):
        mode = self.pick(self.mode, self.mode, self.mode, "constant", "circular")
        amounts = (own or self.each(0, 0, 0, 1, 2, -1) for own in (before, after))
        return lowerings.pad(self.graph, x, *amounts, mode, self.pick(0, 0, 0, 0, 3) * (mode == "constant"))

    def window(self, x, size, stride, dilation, *, keep=False):
        if self.pick(True, False, False, False):
            return lowerings.window(self.graph, x, size, stride, dilation, self.pick("sum", "mean"))
        groups = self.pick(*(n for n in (1, 2, x.channels) if x.channels % n == 0))
        copies, out = self.pick(1, groups), x.channels if keep else groups * self.pick(1, 2)
        kernel = repeated(self.numbers(out // copies, x.channels // groups, *size), copies)
        bias = self.pick(None, None, None, repeated(self.numbers(out // copies), copies))
        return lowerings.window(self.graph, x, size, stride, dilation, "conv", kernel, bias, groups)

    def filter(self, x):
        size = self.each(1, 1, 2, 3)
        full = tuple(taps - 1 for taps in size)
        x = self.pick(lambda: x, lambda: self.pad(x), lambda: self.pad(x, full, full))()
        return self.window(x, size, self.each(1, 1, 1, 2), self.each(1, 1, 2))

    def same(self, x):
        size = self.each(1, 1, 2, 3)
        before = tuple(self.pick(*range(taps)) for taps in size)
        x = self.pad(x, before, tuple(taps - 1 - own for taps, own in zip(size, before, strict=True)))
        return self.window(x, size, *[(1,) * self.ndim] * 2, keep=True)

    def branches(self, x):
        op = self.pick(lowerings.ADD, SUBTRACT, Combine(), Combine(self.rng.integers(2, size=(2, 3)), "mean"))
        return self.graph.add(op, self.same(x), self.pick(lambda: x, lambda: self.same(self.same(x)))())

    def scaled(self, x):
        name, operand = self.pick(("mul", 3), ("add", 2), ("div", 4), ("mul", Slot.PARAMETER), ("sub", Slot.PARAMETER))
        parameters = (self.numbers(x.channels),) * (operand is Slot.PARAMETER)
        return self.graph.add(Pointwise(lowerings.pointwise(name, Slot.INPUT, operand).function, parameters), x)

    def chunked(self, x):
        """Now and then the slices are off by a pixel, or one of them has another kernel."""
        axis, size, stride = self.pick(*range(self.ndim)), self.each(1, 2, 3), self.each(1, 1, 2)
        ops = [self.window(x, size, stride, (1,) * self.ndim, keep=True).op for _ in range(2)]
        cut = stride[axis] * self.pick(1, 2)
        ends = [(0, cut - stride[axis] + size[axis] - x.sides[axis]), (-cut + self.pick(0, 0, 0, 1, -1), 0)]
        pieces = []
        for amounts, op in zip(ends, [ops[0], self.pick(ops[0], ops[0], ops[1])], strict=True):
            before, after = (tuple(n * (k == axis) for k in range(self.ndim)) for n in amounts)
            piece = self.graph.add(op, lowerings.pad(self.graph, x, before, after))
            pieces.append(self.graph.add(lowerings.pointwise("abs"), piece))
        return self.graph.add(Join(axis), *pieces)

    def finished(self, *layers):
        return chained(self.graph, lambda x: self.pick(*layers)(x), most_values=600)


@pytest.mark.parametrize("start", range(0, 300, 30))
@pytest.mark.parametrize(
    ("rewrite", "layers", "least"),
    [(composed, ("pad", "filter", "same", "same", "branches", "scaled"), 15), (merged_chunks, ("chunked", "pad"), 4)],
)
def test_a_rewritten_graph_computes_the_same(rewrite, layers, least, start):
    changed = 0
    for seed in range(start, start + 30):
        drawing = Drawing(seed)
        graph = drawing.finished(*(getattr(drawing, name) for name in layers))
        if (simpler := rewrite(graph)) is not graph:
            image = drawing.rng.normal(size=graph.input_layout.shape)
            own, other = evaluate(simpler, image), evaluate(graph, image)
            assert own.shape == other.shape and np.allclose(own, other, 0, 1e-9), seed
            changed += 1
    assert changed >= least


def separable(row, column, **options):
    return S(same([row], **options), same(np.c_[column], **options))


def along(axis, taps):
    return same(np.reshape(taps, [-1 if k == axis else 1 for k in range(3)]))


a, b = sp.symbols("a b")
BLUR, WIDE = separable([1, 2, 1], [1, 2, 1]), separable([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])
SQUARE = sc.Pointwise(lambda x: x**2)
DENSE = np.random.default_rng(0).normal(size=(3, 3, 1, 1))
D4 = E(sc.D4)


def sobel(smooth):
    return P(S(separable([1, 0, -1], [1, 2, 1]), SQUARE), S(separable(smooth, [1, 0, -1]), SQUARE))


def factorised(second):
    row = bank(DENSE * [[1, 2, 1]], padding="same")
    return S(bank(np.ones((3, 1, 1, 1)), bias=[1, 2, 3]), row, bank(DENSE * np.c_[second], padding="same"))


def chunks(start):
    return fixed(Join(0), S(crop(0, 6), EDGE), S(crop(start, 0), EDGE))


EDGE = conv([1, 2, 1])
TRUE = {
    "a blur": (BLUR, D4),
    "factors that differ by a scale": (separable([0.1, 0.3, 0.1], [0.2, 0.6, 0.2]), D4),
    "symbols": (separable([a, b, a], [2 * a, 2 * b, 2 * a]), D4),
    "reflected": (separable([1, 2, 1], [1, 2, 1], mode="reflect"), D4),
    "dilated": (separable([1, 2, 1], [1, 2, 1], dilation=2), D4),
    "two blurs": (S(BLUR, WIDE), D4),
    "a Sobel magnitude": (sobel([1, 2, 1]), D4),
    "a difference of Gaussians": (fixed(SUBTRACT, BLUR, WIDE), D4),
    "unsharp masking, after a blur": (S(WIDE, P(sc.Identity(), S(BLUR, sc.Pointwise(lambda x: -x / 17)))), D4),
    "a Laplacian": (P(same([[1, -4, 1]]), same([[1], [0], [1]])), D4),
    "means": (S(sc.AvgPool((1, 3), stride=1), sc.AvgPool((3, 1), stride=1)), D4),
    "formulas": (S(sc.Formula(lambda X, i, j: X[i, j - 1] + X[i, j + 1]), conv([[1], [0], [1]], bias=2)), D4),
    "strides": (S(conv([[1, 2, 1]], stride=(1, 2)), conv([[1], [2], [1]], stride=(2, 1))), D4),
    "dense channels": (factorised([1, 2, 1]), D4),
    "three axes": (S(*(along(axis, [1, 2, 1]) for axis in range(3))), E(sc.Rot90(axes=(0, 2)))),
    "lopsided factors": (S(conv([1, 2]), conv([2, 1])), E(sc.Flip())),
    "outer taps of zero": (same([0, 3, 0]), E(sc.Shift())),
    "layers that cancel": (P(same([1, 1, 2]), same([-1, 0, -2])), E(sc.Roll(1))),
}
FALSE = {
    "unlike factors": (separable([1, 2, 1], [1, 3, 1]), D4),
    "factors that only round alike": (separable([0.1, 0.3, 0.1], [1, 3, 1]), D4),
    "a bias before the second padding": (S(same([[1, 2, 1]], bias=1), same([[1], [2], [1]])), D4),
    "two boundary rules": (S(same([[1, 2, 1]], mode="reflect"), same([[1], [2], [1]])), D4),
    "padding between two rows": (S(same([1, 2, 0]), same([0, 2, 1])), E(sc.Flip())),
    "a lopsided Sobel magnitude": (sobel([1, 3, 1]), D4),
    "unlike dense factors": (factorised([1, 3, 1]), D4),
}


def by_rules(model, claim, shape):
    return isinstance(attempt(Question.of(model, claim, shape)), Success)


@pytest.mark.parametrize("name", TRUE)
def test_what_only_the_product_shows_is_proved_at_any_size(name):
    model, claim = TRUE[name]
    assert all(by_rules(model, claim, shape) for shape in (None, (4097,) * model.ndim, (9, 11, 13)[: model.ndim]))
    result = sc.prove(model, claim, (9,) * model.ndim)
    assert result.proof.verify() and "multiplied out" in " ".join(str(result.proof).split())
    assert sc.search(model, claim, (9,) * model.ndim, max_examples=3).verdict == "unknown"


@pytest.mark.parametrize("name", FALSE)
def test_a_near_miss_is_not_proved(name):
    model, claim = FALSE[name]
    result = sc.check(model, claim, (9,) * model.ndim)
    assert result.verdict == ("unknown" if "round" in name else "refuted")


@np.errstate(all="ignore")
def test_a_tap_of_zero_still_reads_infinite_padding():
    model = S(pad(1, 0, fill=-np.inf), sc.Pointwise(lambda x: 2 * x), conv([0, 1]))
    assert np.isnan(model(np.ones(4))).tolist() == [True, False, False, False]
    assert not by_rules(model, E(sc.Flip()), 4)


def test_open_sides():
    assert [sc.prove(own, D4, (None, None)).verdict for own in (BLUR, FALSE["unlike factors"][0])] == [
        "proved",
        "unknown",
    ]


def test_the_product_is_exact_and_holds_for_these_weights_alone():
    graph = composed(Question.of(separable([0.1, 0.7, 0.1], [0.3, 0.9, 0.3]), D4, None).graph)
    (kernel,) = (node.op.weights.array({}) for node in graph.nodes if isinstance(node.op, Window))
    assert kernel[0, 0, 0, 0] == Fraction(0.1) * Fraction(0.3) != 0.1 * 0.3
    assert not sc.prove(*TRUE["outer taps of zero"], 999).proof.all_weights
    assert sc.prove(*TRUE["means"]).proof.all_weights and sc.prove(*TRUE["symbols"]).proof.all_weights


def test_rationals_stay_numbers_and_groups_that_are_alike_become_copies():
    model = S(each([1, 2], [1, 2], bias=[3, 3]), sc.AvgPool((2,), stride=1))
    unit, copies = unit_and_copies(rewritten(composed, model).output.op.weights)
    assert isinstance(unit, Known) and copies == 2


@pytest.mark.parametrize(
    ("model", "settings"),
    [(S(EDGE, EDGE), "composed with layer 0"), (conv([0, 1, 2]), None)],
)
def test_the_product_names_the_layers_that_it_stands_for(model, settings):
    graph = model.graph((8,))
    last = graph.output.origin
    assert composed(graph).output.origin == last._replace(settings=settings or last.settings)


def test_a_turn_keeps_the_centre_that_the_layers_declare():
    assert sc.check(conv([1, 2, 1, 0]), E(sc.Flip())).verdict == "refuted"


def test_the_interior_is_the_one_that_the_layers_declare():
    assert by_rules(BLUR, E(sc.Rot90(), interior=True), (4096, 4096))
    assert sc.prove(same([0, 3, 0]), E(sc.Shift(1), interior=True), 3).empty


def test_a_wide_layer_is_left_alone_and_does_not_part_a_row_from_its_column():
    rng, depthwise = np.random.default_rng(0), np.ones((256, 1, 1, 1))
    dense = bank(rng.normal(size=(256, 256, 1, 1)))
    row, column = (bank(depthwise * taps, groups=256) for taps in ([[1, 2, 1]], [[1], [2], [1]]))
    assert by_rules(S(dense, row, column, dense), D4, (256, 99, 99))


def test_another_model_may_be_the_product():
    for centre, verdict in ((4, "proved"), (5, "refuted")):
        assert sc.check(BLUR, sc.Agrees(same([[1, 2, 1], [2, centre, 2], [1, 2, 1]])), (64, 64)).verdict == verdict


def test_chunks_that_fit_together_are_the_whole():
    whole = S(chunks(4), sc.GlobalPool())
    assert by_rules(whole, INV(sc.Flip()), 12) and by_rules(chunks(4), E(sc.Shift(1)), 12)
    assert sc.check(chunks(5), E(sc.Shift(1)), 12).verdict == "refuted"
