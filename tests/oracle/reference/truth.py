"""Whether a claim holds, by trying it: each element of the symmetry, on random images, with generic weights."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from math import ceil, floor

import numpy as np

from tests.oracle.cases import every_layer, rebuilt
from tests.oracle.reference import geometry, turns
from tests.oracle.reference.evaluation import box_of, boxes_along, evaluate, moved_box, reframed, spoiled
from tests.oracle.reference.placing import fits, place, trunk
from tests.oracle.reference.weights import draw_weights

TOLERANCE = 1e-11
SCALES = (1, 0.2, 4)


def close(a, b, tolerance=TOLERANCE):
    """Equal up to rounding, which follows the largest value of each item in the batch."""
    if a.shape != b.shape:
        return False
    gap, size = (abs(x).reshape(len(a), -1).max(1, initial=0) for x in (a - b, a))
    return not (gap > tolerance * np.maximum(size, 1)).any()


def permutes(a, b, signs=(1,)):
    """Whether the channels of ``a`` are those of ``b`` in some order, each times one of ``signs``."""
    left = list(range(b.shape[1]))
    for c in range(a.shape[1]):
        match = next((k for k in left for sign in signs if close(a[:, c], sign * b[:, k])), None)
        if match is None:
            return False
        left.remove(match)
    return True


def random_images(rng, channels, sides):
    images = rng.normal(size=(len(SCALES), channels, *sides))
    images[1] += rng.normal(0, 2) * rng.integers(2)
    images[2] *= rng.random(images.shape[1:]) < rng.choice([0.1, 0.5, 1])
    return images * np.reshape(SCALES, (-1, *[1] * (1 + len(sides))))


def shifted(x, offsets):
    box = box_of(x.shape[-len(offsets) :])
    return reframed(x, moved_box(box, offsets), box)


def neighbours(offsets, strides):
    """The whole shifts of the output nearest to offset / stride."""
    return list(product(*(sorted({floor(d / s), ceil(d / s)}) for d, s in zip(offsets, strides, strict=True))))


class Reference:
    """A case as the comparisons see a model: its values, its stride and its spoiled outputs."""

    def __init__(self, case, weights):
        self.case, self.weights, self.strides = case, weights, place(case)[-1].target.stride
        self._spoiled = {}

    def __call__(self, x):
        return evaluate(place(self.case, x.shape[2:]), x, self.weights)

    def spoiled(self, sides):
        if sides not in self._spoiled:
            self._spoiled[sides] = spoiled(place(self.case, sides), sides)
        return self._spoiled[sides]


@dataclass
class Readings:
    """For one element, the pairs (actual, expected) of which one must agree, cut down to the compared positions."""

    pairs: list
    whole: bool = True

    @property
    def empty(self):
        return any(actual.size == 0 for actual, _ in self.pairs)

    def agree(self, claim):
        same = partial(permutes, signs=(1, -1)) if claim.any_signs else permutes if claim.any_channels else close
        return any(a.shape == b.shape and same(a, b) for a, b in self.pairs)


def allowed(model, claim, sides, output):
    mask = ~model.spoiled(sides) if claim.interior else np.ones(output.shape[2:], bool)
    return mask & inside(mask.shape, claim.margin)


def inside(sides, margin):
    mask = np.zeros(sides, bool)
    mask[tuple(slice(margin, max(n - margin, 0)) for n in sides)] = True
    return mask


def moved_images(claim, element, x, rng):
    """The images, changed if the claim covers only some, and the same after ``element``."""
    if claim.symmetry == "roll":
        return x, np.roll(x, element, range(2, x.ndim))
    if claim.symmetry != "shift":
        return x, turns.turned(x, element)
    moved = shifted(x, element)
    if claim.invariance:
        return shifted(moved, [-d for d in element]), moved
    overlap = shifted(np.ones(x.shape[2:], bool), element)
    return x, np.where(overlap, moved, random_images(rng, x.shape[1], x.shape[2:])[: len(x)])


def finite_readings(model, claim, element, x, moved, output=None):
    output, actual = model(x) if output is None else output, model(moved)
    if claim.symmetry == "shift" and any(abs(d) >= n for d, n in zip(element, x.shape[2:], strict=True)):
        return Readings([(actual[:0], output[:0])])
    if claim.invariance:
        return Readings([(actual, output)])
    if claim.symmetry == "shift":
        moves = [lambda y, d=d: shifted(y, d) for d in neighbours(element, model.strides)]
    elif claim.symmetry == "roll":
        moves = [lambda y, d=d: np.roll(y, d, range(-len(d), 0)) for d in neighbours(element, model.strides)]
    else:
        moves = [lambda y: turns.turned(y, element)]
    pairs = []
    for move in moves:
        expected = move(output)
        if expected.shape != actual.shape:
            return Readings([(actual, expected)])
        mask = move(allowed(model, claim, x.shape[2:], output)) & allowed(model, claim, moved.shape[2:], actual)
        pairs.append((actual[:, :, mask], expected[:, :, mask]))
    return Readings(pairs, whole=len(moves) == 1)


class Plane:
    """A case on the infinite grid. An image is an array over a box, and zero elsewhere."""

    def __init__(self, case):
        self.nodes, self.axes = place(case), range(case.ndim)
        self.trunk = trunk(self.nodes)
        self.strides = [geometry.stride(self.trunk, axis) for axis in self.axes]
        self.periods = [geometry.lattice(self.trunk, axis) for axis in self.axes]
        self.pooled = len(self.trunk) < len(self.nodes)
        self.window = tuple(range(-1, int(p / s) + 1) for p, s in zip(self.periods, self.strides, strict=True))

    @cached_property
    def centres(self):
        return [geometry.mirror_centres(self.trunk, axis) for axis in self.axes]

    def seeing(self, box):
        """A box of whole periods with all the outputs that read ``box``, and some that do not."""
        reach = boxes_along(self.trunk, self.window)[0]
        return tuple(
            range(int((b.start - r.stop) // p * p / s), int(((b.stop - r.start) // p + 1) * p / s))
            for b, r, p, s in zip(box, reach, self.periods, self.strides, strict=True)
        )

    def run(self, x, box, wanted, weights):
        wanted = self.seeing(box) if self.pooled else wanted
        return evaluate(self.nodes, reframed(x, box, boxes_along(self.nodes, wanted)[0]), weights, wanted)

    def random_images(self, rng, channels):
        box = box_of([p + 2 for p in self.periods]) if self.pooled else boxes_along(self.nodes, self.window)[0]
        box = tuple(range(r.start - 2, r.stop + 2) for r in box)
        return random_images(rng, channels, [len(r) for r in box]), box

    def turned_boxes(self, element, box, wanted):
        """The input's and the output's box after a turn, about each centre that maps both grids onto themselves."""
        found = {}
        moving = [axis for axis in self.axes if element[axis, axis] != 1]
        for choice in product(*(self.centres[axis] if axis in moving else [(0, 0)] for axis in self.axes)):
            outer, inner = (np.array(twice) - element @ twice for twice in zip(*choice, strict=True))
            if not ((outer % 2).any() or (inner % 2).any()):
                found[*outer, *inner] = (turn_box(box, element, inner // 2), turn_box(wanted, element, outer // 2))
        return found.values()

    def pairs(self, claim, element, x, box, wanted, weights):
        """The pairs (actual, expected), of which one must agree."""
        output = self.run(x, box, wanted, weights)
        if claim.slides:
            steps = [[0] * len(box)] if claim.invariance else neighbours(element, self.strides)
            for step in steps:
                yield self.run(x, moved_box(box, element), moved_box(wanted, step), weights), output
            return
        for moved, seen in self.turned_boxes(element, box, wanted):
            actual = self.run(turns.turned(x, element), moved, wanted if claim.invariance else seen, weights)
            yield actual, output if claim.invariance else turns.turned(output, element)

    def readings(self, claim, element, x, box, wanted, weights):
        whole = not claim.slides or claim.invariance or len(neighbours(element, self.strides)) == 1
        return Readings(list(self.pairs(claim, element, x, box, wanted, weights)), whole)


def turn_box(box, element, offsets):
    ends = [(box[axis].start, box[axis].stop) if sign > 0 else (1 - box[axis].stop, 1 - box[axis].start)
            for axis, sign in turns.sources(element)]  # fmt: skip
    return moved_box([range(*pair) for pair in ends], offsets)


def elements(claim, sides, rng):
    """The elements to try. Of all shifts: one pixel each way along each axis, then some others."""
    if not claim.slides:
        return turns.claimed(claim.symmetry, len(sides))
    if claim.offsets:
        return [claim.offsets]
    units = [tuple(sign * unit) for unit in np.eye(len(sides), dtype=int) for sign in (1, -1)]
    others = [tuple(rng.integers(-reach, reach + 1, len(sides))) for reach in (1, 2, 3, 5)]
    found = [
        tuple(int(np.sign(d)) * (abs(int(d)) % (n or 99)) for d, n in zip(e, sides, strict=True))
        for e in units + others
    ]
    return [element for element in dict.fromkeys(found) if any(element) or claim.symmetry == "roll"]


def joined(tries):
    """One element's readings over several tries: the same reading must fit them all."""
    columns = zip(*(readings.pairs for readings in tries), strict=True)
    return Readings([tuple(map(np.concatenate, zip(*column, strict=True))) for column in columns], tries[0].whole)


def finite_tries(model, claim, chosen, channels, sides, rng):
    """The readings of each element, on one batch of random images."""
    x = random_images(rng, channels, sides)
    output = None if claim.invariance and claim.symmetry == "shift" else model(x)
    return (finite_readings(model, claim, g, *moved_images(claim, g, x, rng), output) for g in chosen)


def tries(case, chosen, rng):
    weights = draw_weights(place(case), rng)
    if not case.infinite:
        return finite_tries(Reference(case, weights), case.claim, chosen, case.channels, case.sides, rng)
    plane = Plane(case)
    x, box = plane.random_images(rng, case.channels)
    return (plane.readings(case.claim, g, x, box, plane.window, weights) for g in chosen)


def decide(claim, all_tries):
    """ "false", "empty", "true", or "fractional" if it is not false only because a neighbouring whole shift fits."""
    found = set()
    for element_tries in zip(*all_tries, strict=True):
        readings = joined(element_tries)
        if readings.empty:
            found.add("empty")
        elif not readings.agree(claim):
            return "false"
        else:
            found.add("true" if readings.whole else "fractional")
    return next((answer for answer in ("fractional", "true") if answer in found), "empty")


def truth(case, rounds=1, seed=0):
    rng = np.random.default_rng(seed)
    chosen = elements(case.claim, case.sides, rng)
    rounds *= 1 + any(layer.unknown for layer in every_layer(case.layers))
    return decide(case.claim, [tries(case, chosen, rng) for _ in range(rounds)])


def mirrors(case, sides, axis, rounds):
    """Whether flipping the input equals flipping the kernels, whatever they are."""
    free = case.but(layers=rebuilt(case.layers, lambda layer: layer.but(unknown=True, tied="")))
    if not fits(free, sides):
        return False
    nodes, rng = trunk(place(free, sides)), np.random.default_rng(0)
    for _ in range(rounds if nodes else 0):
        weights, x = draw_weights(nodes, rng), random_images(rng, case.channels, sides)
        flipped = evaluate(nodes, np.flip(x, 2 + axis), weights, mirrored=axis)
        if not close(np.flip(flipped, 2 + axis), evaluate(nodes, x, weights)):
            return False
    return True
