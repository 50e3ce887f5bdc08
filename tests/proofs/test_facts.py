"""Every fact that a rule makes without a fault is true of the values, on random pairs of graphs that nearly match."""

import numpy as np
import pytest

import symconv as sc
from symconv.claims.motions import Edge
from symconv.graph.evaluation import apply
from symconv.graph.spans import as_mask
from symconv.graph.spoiling import spoiled_spans
from symconv.proofs.checker.channels import applied, stated
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lemmas import Turning
from symconv.proofs.prover.drafts import Draft
from tests.proofs.twins import Twins

LAYERS = {
    "windows": ("pad", "pad", "roll", "pool", "convolution", "same", "spread", "function", "pooled", "table"),
    "channels": ("convolution", "convolution", "function", "scaled", "picked", "branches", "position", "pooled"),
    "bands": ("scan", "scan", "attention", "attention", "attention", "pad", "same", "pool"),
    "pieces": ("join", "join", "padded_alone", "joined_alone", "reversed_alone", "pad", "same", "pooled"),
}
MOTIONS = ("still", "turn", "shift", "interior", "roll", "blank", "tile")
SEEDS = 40
# How many positions the facts pair, in all. A rule may get stronger, but not weaker.
LEAST_PAIRS = {
    "windows": (7084, 19850, 2547, 3161, 3733, 2708, 3125),
    "channels": (4863, 15972, 3265, 2055, 5176, 3061, 1954),
    "bands": (4628, 4323, 1993, 1827, 2661, 1498, 1992),
    "pieces": (10697, 9167, 3312, 3779, 8969, 6029, 2793),
}


def inputs_of(draw, motion, turning, shifts, matrix):
    """The moved input and the plain one."""
    sides = np.array(draw.each(*((6, 7, 8) if draw.ndim > 1 else (9, 12, 13, 16))))
    scene = np.random.default_rng(draw.getrandbits(32)).normal(size=(len(matrix), *(sides + 8)))
    starts = np.full(draw.ndim, 4)

    def cut(starts, sides):
        return scene[:, *map(slice, starts, starts + sides)]

    if motion == "blank":
        content = cut(starts + np.maximum(0, -shifts), sides - abs(shifts)).copy()
        scene[:] = 0
        cut(starts + np.maximum(0, -shifts), sides - abs(shifts))[:] = content
    plain = cut(starts, sides)
    if motion == "roll":
        moved = np.roll(plain, shifts, range(1, draw.ndim + 1))
    elif motion == "tile":
        moved = cut(starts - shifts, sides + shifts - draw.each(0, 0, 1))
    else:
        moved = turning.transposed(cut(starts - shifts, sides))[:, *(slice(None, None, sign) for sign in turning.signs)]
    return np.tensordot(matrix, moved, 1), plain


def drawn_goal(seed, motion, layers):
    """A goal, hints for it, and the two inputs."""
    draw = Twins(f"{seed} {motion} {layers}")
    ndim = draw.ndim = draw.pick(1, 1, 2)
    turning, shifts = Turning(tuple(range(ndim)), (1,) * ndim), np.array(draw.each(0, 1, 2, 2, -2, 4))
    if motion == "turn":
        turning = Turning(tuple(draw.sample(range(ndim), ndim)), draw.each(1, -1, -1))
    shifts = -abs(shifts) if motion == "tile" else shifts * (motion not in ("still", "turn"))
    matrix = draw.shuffled(draw.pick(1, 2, 4) if layers == "channels" else draw.pick(1, 1, 2))
    images = inputs_of(draw, motion, turning, shifts, matrix)
    draw.grown(draw.start(turning, *(image.shape[1:] for image in images), matrix), LAYERS[layers], 4)
    (relation,) = sc.Equivariance(sc.Flip(), interior=motion == "interior").relations(ndim)
    edge = {"roll": Edge.TORUS, "blank": Edge.BLANK}.get(motion, Edge.SCENE)
    return (
        Goal(relation, *draw.graphs(), turning, tuple(shifts.tolist()), edge, stated(matrix.tolist(), 1)),
        draw.hints,
        images,
    )


def sound_steps(goal, hints):
    """Each application that has no fault and rests on none, with its fact."""
    draft, places = Draft(goal), {}
    for number, hint in enumerate(hints):
        if all(premise in places for premise in hint.premises):
            step, fact = draft.tried(hint._replace(premises=tuple(places[premise] for premise in hint.premises)))
            if not step.faults:
                places[number] = len(draft.steps)
                draft.keep(step, fact)
                yield step, fact


def paired(along, sides, spoiled):
    """The moved and the plain positions that go together, as the docstring of ``AxisMap`` has it."""
    p, q = np.indices(sides)
    gap = 0 * p if along.offset is None else along.sign * p + along.offset - q
    pairs = (gap % along.modulus if along.modulus else gap) == 0
    own, other = (~as_mask(along.unknown[run] + spoiled[run], sides[run]) for run in range(2))
    return np.nonzero(pairs & own[:, None] & other)


def pairs_checked(seed, motion, layers):
    goal, hints, images = drawn_goal(seed, motion, layers)
    values, count = dict(zip((goal.moved.input, goal.plain.input), images, strict=True)), 0
    spoiled = spoiled_spans(goal.moved) | spoiled_spans(goal.plain) if motion == "interior" else {}
    for step, fact in sound_steps(goal, hints):
        for node in (step.moved, step.plain):
            if node not in values:
                values[node] = apply(node, [values[x] for x in node.inputs], {})
        moved, plain = values[step.moved], goal.turning.transposed(values[step.plain])
        for axis, along in enumerate(fact.maps):
            rows = (spoiled[step.moved][axis], spoiled[step.plain][step.source(axis)]) if spoiled else ((), ())
            p, q = paired(along, step.sides(axis), rows)
            moved, plain = moved.take(p, axis + 1), plain.take(q, axis + 1)
        expected = applied(fact.channels, plain.reshape(len(plain), plain[0].size))
        assert abs(moved.reshape(expected.shape) - expected).max(initial=0) < 1e-6, (seed, step.moved.op, fact)
        count += moved[0].size
    return count


@pytest.mark.parametrize("layers", LAYERS)
@pytest.mark.parametrize("motion", MOTIONS)
def test_every_fact_is_true(motion, layers):
    assert (
        sum(pairs_checked(seed, motion, layers) for seed in range(SEEDS)) >= LEAST_PAIRS[layers][MOTIONS.index(motion)]
    )
