import pickle

import numpy as np
import pytest

from symconv.graph import lowerings
from symconv.graph.evaluation import evaluate
from symconv.graph.nodes import Builder, Layout
from symconv.rewrites.programs import GraphProgram
from symconv.rewrites.ranges import reachable
from symconv.rewrites.steps import Progress, is_view, step
from symconv.runtimes.stepping import Stepper
from tests.runtimes.graphs import random_graph


def run(runtime, graph, x):
    (y,) = runtime.compile(GraphProgram.of([graph]))([runtime.from_numpy(x)])
    return runtime.to_numpy(y)


def assert_close(found, expected, seed):
    assert found.shape == expected.shape, seed
    np.testing.assert_allclose(found, expected, 0, 1e-4 * max(1, np.abs(expected).max()), err_msg=f"{seed=}")


def schedule(program, axis, done, strip):
    until = {}
    for node in program.nodes:
        until[node] = reachable(node, axis, until)
        if not is_view(node, axis):
            until[node] = min(until[node], done.get(node, 0) + strip())
    return until


def test_a_runtime_computes_what_the_primitives_mean(runtime):
    for seed in range(300):
        graph, x = random_graph(seed)
        assert_close(run(runtime, graph, x), evaluate(graph, x), seed)


def test_steps_on_any_schedule_make_the_whole(runtime):
    for seed in range(300, 400):
        (graph, x), rng = random_graph(seed), np.random.default_rng(seed)
        program, axis, pieces = GraphProgram.of([graph]), int(rng.integers(graph.ndim)), []
        stepper = Stepper(runtime, program, axis)
        while stepper.progress.done.get(graph.output) != graph.output.sides[axis]:
            until = schedule(program, axis, stepper.progress.done, lambda rng=rng: int(rng.integers(9)))
            written = stepper.advance(until, lambda node, positions, x=x, k=axis: x.take(positions, k + 1))
            pieces += [tensor for _, tensor in written.values()]
        assert_close(np.concatenate(pieces, axis + 1), evaluate(graph, x), seed)


def chain(side, *layers, channels=1):
    graph = Builder(channels, (side,))
    x = graph.input
    for layer in layers:
        x = layer(graph, x)
    return graph.finish(x, *(Layout((node.channels, *node.sides), (1,)) for node in (graph.input, x)))


def test_steps_in_the_middle_are_equal_and_keep_only_what_the_window_needs():
    graph = chain(
        100,
        lambda graph, x: lowerings.pad(graph, x, (2,), (2,), "reflect"),
        lambda graph, x: lowerings.window(graph, x, (5,), (1,), (1,), "max"),
    )
    program, progress, steps = GraphProgram.of([graph]), Progress(), []
    for _ in range(4):
        steps.append(step(program, 0, progress, schedule(program, 0, progress.done, lambda: 10)))
        progress = steps[-1].progress
    assert progress.kept == {graph.input: range(36, 40)}
    assert steps[0].program != steps[1].program
    assert len({later.program for later in steps[1:]}) == 1


@pytest.mark.parametrize("stride", [1, 2])
def test_moving_pixels_spreads_no_infinity(runtime, stride):
    graph = chain(
        6,
        lambda graph, x: lowerings.patches(graph, x, (2,), (stride,), (1,)),
        lambda graph, x: lowerings.pixel_shuffle(graph, x, (2,)),
    )
    x = np.array([[1, -np.inf, 3, np.nan, 5, 6]])
    np.testing.assert_array_equal(run(runtime, graph, x), evaluate(graph, x))


def test_a_runtime_pickles_without_its_weights(runtime):
    fresh = pickle.dumps(runtime)
    graph, x = next(pair for pair in map(random_graph, range(50)) if any(any(n.weights()) for n in pair[0].nodes))
    y = run(runtime, graph, x)
    assert len(pickle.dumps(runtime)) == len(fresh)
    np.testing.assert_array_equal(run(pickle.loads(fresh), graph, x), y)
