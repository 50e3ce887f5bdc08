"""Random models of the primitives that users' layers do not reach, each with a claim that it nearly keeps."""

import random

import numpy as np

import symconv as sc
from symconv.graph import lowerings
from symconv.graph.bands import Band, Bound
from symconv.graph.functions import Recurrent, Running
from symconv.graph.patterns import Index, applied
from symconv.graph.primitives import Attend, Join, Scan
from symconv.graph.weights import Known
from tests.proofs.building import INV, SUBTRACT, E, S, conv, every, fixed, pad, pool, reverse, spread

BIASES = [None, None, None, applied("mul", applied("sub", Index(-1), Index(-2)), 0.3), applied("mul", Index(-1), 0.3)]


class Twins(random.Random):
    """Draws a signal's layer together with its mirror image, which is sometimes a little off."""

    def pick(self, *options):
        return self.choice(options)

    def slip(self, right, wrong):
        return wrong if self.random() < 0.12 else right

    def padding(self):
        before, after = self.pick((1, 1), (2, 2), (2, 0), (-1, 1), (-1, -1), (0, -2), (3, 1))
        mode = self.pick("constant", "constant", "reflect", "replicate", "circular")
        return pad(before, after, mode), pad(*self.slip((after, before), (before, after)), self.slip(mode, "constant"))

    def window(self):
        kernel, stride = self.pick([1, 2, 1], [1, 0, -1], [1, 1], [1, 2], [-1]), self.pick(1, 1, 1, 2)
        return conv(kernel, stride=stride), conv(self.slip(kernel[::-1], kernel), stride=stride)

    def plain(self):
        return (self.pick(sc.Tanh(), sc.Abs(), every(1, size=3, op="max"), S(spread(2), conv([1, 1]))),) * 2

    def cell(self):
        if (kind := self.pick("sum", "sum", "max", "rnn_tanh")) != "rnn_tanh":
            return Running(kind), ()
        cell, numbers = Recurrent(kind, 1, 1), np.random.default_rng(self.slip(0, 1))
        return cell, tuple(Known.of(numbers.normal(size=shape)) for shape in cell.weight_shapes)

    def scan(self):
        cell, weights = self.cell()
        backwards, final = self.pick(False, True), self.pick(False, False, False, True)
        inputs = self.pick((), (), (sc.Identity(), pool("max")))
        other = self.slip((cell, weights), self.cell())
        return (
            fixed(Scan(0, cell, weights, backwards, final), *inputs, rank=1),
            fixed(Scan(0, *other, self.slip(not backwards, backwards), final), *inputs, rank=1),
        )

    def attention(self):
        first, last = self.pick((None, 0), (-2, 0), (-1, 1), (-2, 2), (0, None), (-3, -1))
        block, bias = self.pick(1, 1, 1, 2), self.choice(BIASES)
        band = Band(*(None if end is None else Bound(end, block) for end in (first, last)))
        inputs = [self.pick(*[sc.Identity()] * 5, sc.Abs(), pad(1, -1, "circular"), pad(-1, 1)) for _ in range(3)]
        bands = band, self.slip(band.mirrored(), band)
        return tuple(fixed(Attend((own,), 1, 1, 1, bias=bias), *inputs, rank=1) for own in bands)

    def join(self):
        (a, mirrored_a), (b, mirrored_b) = self.pick(self.padding, self.window, self.plain)(), self.window()
        return fixed(Join(0), a, b), fixed(Join(0), *self.slip((mirrored_b, mirrored_a), (mirrored_a, mirrored_b)))

    def chain(self):
        kinds = self.padding, self.padding, self.window, self.plain, self.scan, self.attention, self.join
        own, mirrored = zip(*(self.choice(kinds)() for _ in range(self.randint(1, 3))), strict=True)
        return S(*own), S(*mirrored)


def drawn_claim(seed):
    """A model, a claim and a shape."""
    draw = Twins(seed)
    own, mirrored = draw.chain()
    both = fixed(draw.pick(lowerings.ADD, lowerings.ADD, SUBTRACT), own, mirrored)
    pooled, by = S(own, pool(draw.pick("sum", "max"))), draw.pick(1, 2, -2, 4)
    model, claim = draw.pick(
        (both, E(sc.Flip())),
        (both, E(sc.Flip(), interior=True)),
        (S(both, pool("sum")), INV(sc.Flip())),
        (own, E(sc.Flip())),
        (own, E(sc.Shift(by), interior=True)),
        (own, E(sc.Shift(by), margin=draw.pick(0, 2, 3))),
        (own, E(sc.Roll(by))),
        (pooled, INV(draw.pick(sc.Shift, sc.Roll)(by))),
        (own, sc.Causal(latency=draw.pick(-1, 0, 0, 1, 2))),
        (own, sc.Agrees(S(reverse(0), mirrored, reverse(0)))),
        (own, sc.Agrees(mirrored)),
    )
    return model, claim, (draw.pick(11, 12, 16),)
