"""Every fact that a rule makes without a fault is true of the values, whatever facts it is given."""

import numpy as np
import pytest

import symconv as sc
from symconv.graph.evaluation import apply
from symconv.graph.spans import as_mask, merged
from symconv.graph.spoiling import spoiled_spans
from symconv.proofs.checker.applications import Application
from symconv.proofs.checker.channels import applied
from symconv.proofs.checker.goals import Goal
from symconv.proofs.prover.drafts import Draft
from tests.proofs.twins import Twins

SEEDS = 150
# For each run of layers, how many positions the facts pair in all. A rule may get stronger, but not weaker.
LEAST_PAIRS = {
    "pad": 2041,
    "pad pad": 6011,
    "pad pooled": 4747,
    "pool": 1496,
    "pool pad": 2283,
    "convolution": 898,
    "spread": 10271,
    "table": 1269,
    "function": 3837,
    "scaled": 2761,
    "picked": 3624,
    "mixed": 14011,
    "branches": 3131,
    "broadcast": 47,
    "position": 2835,
    "pooled": 3192,
    "scan": 435,
    "branches scan": 3526,
    "attention": 468,
    "pad attention": 2568,
    "join": 2645,
    "padded_alone": 2771,
    "joined_alone": 4425,
    "reversed_alone": 4349,
}
OF_CHANNELS = {"convolution", "function", "scaled", "picked", "branches", "scan"}


def drawn_goal(draw, layers):
    x = draw.start(draw.pick(1, 2, 4) if layers[-1] in OF_CHANNELS else draw.pick(1, 1, 1, 2))
    draw.grown(x, layers)
    (relation,) = sc.Equivariance(sc.Flip(), interior=draw.random() < 0.2).relations(draw.ndim)
    return Goal(relation, *draw.graphs(), draw.turning, (0,) * draw.ndim, None)


def sound_steps(goal, draw):
    """Each application that has no fault and rests on none, with its fact."""
    draft, places = Draft(goal), {}
    for number, hint in enumerate(draw.hints):
        if number in draw.facts:
            moved, plain = goal.moved.nodes[hint.moved], goal.plain.nodes[hint.plain]
            step, fact = Application(goal, hint, moved, plain, [], hint.guess), draw.facts[number]
        elif all(premise in places for premise in hint.premises):
            step, fact = draft.tried(hint._replace(premises=tuple(places[premise] for premise in hint.premises)))
        else:
            continue
        if not step.faults:
            places[number] = len(draft.steps)
            draft.keep(step, fact)
            yield step, fact


def paired(along, known):
    """The moved and the plain positions that go together, as the docstring of ``AxisMap`` has it."""
    p, q = np.arange(len(known[0]))[:, None], np.arange(len(known[1]))
    gap = 0 if along.offset is None else along.sign * p + along.offset - q
    return np.nonzero(((gap % along.modulus if along.modulus else gap) == 0) & known[0][:, None] & known[1])


def assert_true(fact, tensors, known):
    """Of two tensors with their axes in one order and their channels moved. Gives the number of pairs."""
    pairs = [paired(along, own) for along, own in zip(fact.maps, known, strict=True)]

    def taken(run, axis=None, positions=None):
        places = [positions if k == axis else own[run] for k, own in enumerate(pairs)]
        return tensors[run][:, *np.ix_(*places)]

    moved = taken(0)
    assert abs(moved - taken(1)).max(initial=0) < 1e-6
    for axis, along in enumerate(fact.maps):
        if along.support is not None:
            inside = (
                as_mask(merged([span], len(own)), len(own))
                for span, own in zip(along.support, known[axis], strict=True)
            )
            outside = [taken(run, axis, np.flatnonzero(known[axis][run] & ~own)) for run, own in enumerate(inside)]
            assert abs(np.diff(np.concatenate(outside, 1 + axis), axis=1 + axis)).max(initial=0) < 1e-6
    return moved[0].size


def pairs_checked(seed, layers):
    draw = Twins(f"{seed} {layers}")
    goal, count = drawn_goal(draw, layers.split()), 0
    spoiled = spoiled_spans(goal.moved) | spoiled_spans(goal.plain) if goal.relation.region.interior else {}
    for step, fact in sound_steps(goal, draw):
        if step.moved in draw.values and step.plain in draw.values and not step.inputs:
            continue  # it was given
        for node in (step.moved, step.plain):
            if node not in draw.values:
                draw.values[node] = apply(node, [draw.values[x] for x in node.inputs], {})
        plain = goal.turning.transposed(draw.values[step.plain])
        plain = applied(fact.channels, plain.reshape(len(plain), -1)).reshape(plain.shape)
        known = []
        for axis, along in enumerate(fact.maps):
            rows = (spoiled[step.moved][axis], spoiled[step.plain][step.source(axis)]) if spoiled else ((), ())
            known.append([~as_mask(along.unknown[run] + rows[run], n) for run, n in enumerate(step.sides(axis))])
        count += assert_true(fact, (draw.values[step.moved], plain), known)
    return count


@pytest.mark.parametrize("layers", LEAST_PAIRS)
def test_every_fact_is_true(layers):
    assert sum(pairs_checked(seed, layers) for seed in range(SEEDS)) >= LEAST_PAIRS[layers]
