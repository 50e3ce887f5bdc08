"""Each rewrite keeps the function of random graphs of every primitive, and does simplify them."""

import numpy as np
import pytest

from symconv.graph import lowerings
from symconv.graph.evaluation import evaluate
from symconv.graph.functions import Slot
from symconv.graph.primitives import Pad, Resample, Table, Window
from symconv.graph.weights import Known, repeated
from symconv.rewrites.flips import without_undone_flips
from symconv.rewrites.regrouping import regrouped
from symconv.rewrites.trimming import trimmed, used_taps
from tests.runtimes.graphs import Drawing, chained


class Simplifiable(Drawing):
    def flipped(self, x, axes):
        return self.graph.add(
            Resample(tuple(Table.reversal(n) if k in axes else None for k, n in enumerate(x.sides))), x
        )

    def between_flips(self, x):
        layers = [self.pad, self.convolution, self.transposed, self.pool, self.gather, self.skip, self.combine]
        layers += [self.join, self.statistic, self.position, self.mix, self.scan, self.attend]
        axes = self.axes()
        y = self.pick(*layers)(self.flipped(x, axes))
        y = self.graph.add(lowerings.ADD, x, y) if y.space == x.space and self.pick(True, False, False) else y
        return self.flipped(y, self.pick(axes, axes, self.axes()))

    def sliced(self, x):
        x = self.graph.add(
            Pad(self.each(-1, 0), self.each(-1, self.pick(0, 0, 1)), self.pick("constant", "circular")), x
        )
        return self.graph.add(
            Window(self.each(1, self.pick(1, 1, 2)), self.each(1, 2), self.each(1, 1), self.pick("sum", "sum", "max")),
            x,
        )

    def brackets(self, x):
        ops = [
            lowerings.pointwise(self.pick("add", "add", "mul", "maximum", "sub"), Slot.INPUT, Slot.INPUT)
            for _ in range(2)
        ]
        other = self.graph.add(lowerings.pointwise(self.pick("add", "mul"), Slot.INPUT, self.pick(0, 1)), x)
        inner = self.graph.add(ops[0], other, self.graph.add(lowerings.pointwise("cos"), x))
        return self.graph.add(ops[1], inner, self.pick(x, x, inner))

    def masked(self, x):
        copies, size = self.pick(1, x.channels), self.each(1, 3)
        shape = (2, x.channels // copies, *size)
        kernel = Known.of(
            self.rng.normal(size=shape) * (self.rng.random(size) < 0.5) * (self.rng.random(shape) < 0.8),
            learned=self.pick(True, False),
        )
        return self.graph.add(
            Window(size, self.each(1, 2), self.each(1, 2), "conv", repeated(kernel, copies), None, copies), x
        )


def flips_in(graph):
    return sum(table is not None for node in graph.nodes if isinstance(node.op, Resample) for table in node.op.tables)


def taps_in(graph):
    return sum(np.prod(node.op.size) for node in graph.nodes if isinstance(node.op, Window))


REWRITES = {
    "flips": (without_undone_flips, ["between_flips"], flips_in),
    "regrouping": (regrouped, ["sliced", "sliced", "brackets"], lambda graph: len(graph.nodes)),
    "fixed zeros": (lambda graph: trimmed(graph, used_taps(graph, trained=False)), ["masked", "pool"], taps_in),
    "all zeros": (lambda graph: trimmed(graph, used_taps(graph, trained=True)), ["masked"], taps_in),
}


def saved_by(name, seed):
    (rewrite, layers, cost), drawing = REWRITES[name], Simplifiable(seed)
    graph = chained(drawing.graph, lambda x: getattr(drawing, drawing.pick(*layers))(x), most_values=400)
    simpler, image = rewrite(graph), drawing.rng.normal(size=graph.input_layout.shape)
    assert np.allclose(evaluate(simpler, image), evaluate(graph, image)), seed
    assert name == "all zeros" or not simpler.reads_weights
    return cost(graph) - cost(simpler)


@pytest.mark.parametrize(
    ("name", "least"), [("flips", 546), ("regrouping", 46), ("fixed zeros", 38), ("all zeros", 153)]
)
def test_a_rewrite_keeps_the_function_and_saves_something(name, least):
    assert sum(saved_by(name, seed) for seed in range(80)) >= least
