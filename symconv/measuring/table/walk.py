"""Runs a model's graph layer by layer, and counts the gaps after each."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.comparison import as_inexact
from symconv.frontends.model import Model
from symconv.graph.evaluation import to_tensor
from symconv.graph.nodes import Graph, Node, Origin
from symconv.graph.weights import unit_and_copies
from symconv.measuring.changes import InputChange
from symconv.measuring.expectations import inside
from symconv.measuring.grids import GraphGrids
from symconv.measuring.record import LayerFault
from symconv.measuring.settings import Setting
from symconv.measuring.sums import Sums, squares, squares_by_position
from symconv.measuring.table.judging import Expected, Judgement, Pairing, judged
from symconv.measuring.table.stages import NoTable, Stage, stages_of, twins, visible_part
from symconv.proofs.checker.channels import Mixing, applied
from symconv.proofs.counterparts import matched_outputs
from symconv.rewrites.programs import GraphProgram
from symconv.runtimes import Runtime
from symconv.runtimes.base import Array


@dataclass
class Counted:
    """Of one stage: the gaps ``after`` it, those that it makes ``alone``, and how the latter fall to its faults."""

    after: Sums = field(default_factory=Sums)
    alone: Sums = field(default_factory=Sums)
    shares: Counter[LayerFault] = field(default_factory=Counter)
    is_compared: bool = False

    def add(
        self, gap: np.ndarray, own_gap: np.ndarray, size: float, wanted: Expected, faults: Sequence[LayerFault]
    ) -> float:
        """Count the gaps of one map against expected values of a squared ``size``. It returns the squared ``gap``."""
        shares = _shares(own_gap, wanted, faults) if faults else {}
        self.after.add(squared := squares(gap), size)
        self.alone.add(sum(shares.values()), size)
        self.shares.update(shares)
        self.is_compared = True
        return squared


class StagedModel:
    """The ``stages`` of the ``model`` at one ``shape``, paired by place with those of another run if that is given."""

    def __init__(self, model: Model, shape: Shape, runtime: Runtime, like: StagedModel | None = None) -> None:
        graphs = model.graphs(shape)
        matched = graphs if like is None else matched_outputs(like.whole, graphs)
        self.whole: dict[str, Graph] = {name: matched[name] for name in (graphs if like is None else like.whole)}
        self.graphs: list[Graph] = list(map(visible_part, self.whole.values()))
        self.runtime, self.grids = runtime, list(map(GraphGrids, self.graphs))
        self.stages: list[Stage] = stages_of(self.graphs) if like is None else self._stages_like(like)
        self._compiled = cache(lambda number: runtime.compile(self.stages[number].program))
        self._last_reader = {x: number for number, stage in enumerate(self.stages) for x in stage.program.inputs}

    def _stages_like(self, other: StagedModel) -> list[Stage]:
        twin = twins(other.graphs, self.graphs).__getitem__
        return [
            Stage(origin, number, GraphProgram(tuple(map(twin, own.inputs)), tuple(map(twin, own.outputs))))
            for origin, number, own in other.stages
        ]

    @cached_property
    def last_stages(self) -> dict[tuple[Origin, int], str]:
        """The name of the output that each stage makes, of those that make one and nothing else."""
        ends = ((name, (graph.output,)) for name, graph in self.whole.items())
        return {stage[:2]: name for name, end in ends for stage in self.stages if stage.program.outputs == end}

    def start(self, frame: np.ndarray) -> dict[Node, Array]:
        graph = self.graphs[0]
        return {graph.input: self.runtime.from_numpy(to_tensor(as_inexact(frame), graph.input_layout))}

    def apply(self, number: int, maps: Mapping[Node, Array]) -> Sequence[Array]:
        """The outputs of a stage."""
        return self._compiled(number)([maps[x] for x in self.stages[number].program.inputs])

    def spent(self, number: int) -> list[Node]:
        """The maps that no stage after this one reads."""
        return [x for x in self.stages[number].program.inputs if self._last_reader[x] == number]


class Walk:
    """The layers of the model in one ``setting``. ``runtime_of`` gives the runtime for a model."""

    def __init__(self, setting: Setting, runtime_of: Callable[[Model], Runtime]) -> None:
        question, shape = setting.question, setting.frame.shape
        if not question.is_transparent:
            raise NoTable("A plain function shows no layers.")
        self._frame = setting.frame
        self.own = self._plain = StagedModel(question.model, shape, runtime_of(question.model))
        if question.other is not None:
            self._plain = StagedModel(question.other, shape, runtime_of(question.other), self.own)
            if any(x.space != y.space for x, y in twins(self.own.graphs, self._plain.graphs).items()):
                raise NoTable("The inner maps of the two models differ in shape, so their layers cannot be paired.")
        self._moved = cache(
            lambda at: self.own if at == shape else StagedModel(question.model, at, self.own.runtime, self.own)
        )
        self._judgements: dict[InputChange, Judgement] = {}

    @cached_property
    def sizes(self) -> tuple[int, int]:
        """The values in all maps of one run, and in all weights that a batch repeats."""
        nodes = {node for graph in self.own.graphs for node in graph.nodes}
        weights = (own for node in nodes for own in node.weights() if unit_and_copies(own)[1] > 1)
        return sum(x.channels * math.prod(x.sides) for x in nodes), sum(math.prod(own.shape) for own in weights)

    def add(self, image: np.ndarray, changes: Sequence[InputChange], counted: Callable[[Stage], Counted]) -> None:
        run = self._plain
        maps = run.start(self._frame.cut(image))
        for number, stage in enumerate(run.stages):
            maps.update(zip(stage.program.outputs, run.apply(number, maps), strict=True))
        plain = {node: run.runtime.to_numpy(array) for node, array in maps.items()}
        for change in changes:
            self._add_moved(change, change.moved(image), plain, counted)

    def _judgement(self, change: InputChange, moved: StagedModel) -> Judgement:
        if change not in self._judgements:
            complete = (graph.opaque is None for graph in moved.whole.values())
            pairings = list(map(Pairing, self._plain.grids, moved.grids, complete))
            self._judgements[change] = judged(change, pairings, [stage.program for stage in self._plain.stages])
        return self._judgements[change]

    def _add_moved(
        self,
        change: InputChange,
        frame: np.ndarray,
        plain: Mapping[Node, np.ndarray],
        counted: Callable[[Stage], Counted],
    ) -> None:
        run = self._moved(change.shape)
        judgement, runtime = self._judgement(change, run), run.runtime
        to_mend = {x for n, stage in enumerate(run.stages) if judgement.faults.get(n) for x in stage.program.inputs}
        moved = run.start(frame)
        mended = dict(moved)
        for number, (stage, twin) in enumerate(zip(run.stages, self._plain.stages, strict=True)):
            faults, own = judgement.faults.get(number, ()), counted(stage)
            outputs = alone = run.apply(number, moved)
            if faults and any(mended[x] is not moved[x] for x in stage.program.inputs):
                alone = run.apply(number, mended)
            for x in run.spent(number):
                del moved[x], mended[x]
            for place, node in enumerate(stage.program.outputs):
                moved[node] = mended[node] = outputs[place]
                if (wanted := judgement.expected.get(partner := twin.program.outputs[place])) is None:
                    continue
                actual, expected = runtime.to_numpy(outputs[place]), _expected(wanted, plain[partner])
                gap = own_gap = wanted.positions.actual(actual) - expected
                if alone is not outputs:
                    own_gap = wanted.positions.actual(runtime.to_numpy(alone[place])) - expected
                if own.add(gap, own_gap, squares(expected), wanted, faults) and node in to_mend:
                    mended[node] = runtime.from_numpy(_mended(actual, expected, wanted))


def _expected(wanted: Expected, plain: np.ndarray) -> np.ndarray:
    values, channels = wanted.positions.expected(plain), wanted.channels
    if channels is None:
        return values
    channels = Mixing(channels.matrix.astype(values.dtype)) if isinstance(channels, Mixing) else channels
    return applied(channels, values.reshape(len(values), -1)).reshape(values.shape)


def _mended(actual: np.ndarray, expected: np.ndarray, wanted: Expected) -> np.ndarray:
    mended, mask = np.array(as_inexact(actual)), wanted.positions.mask
    np.copyto(inside(mended, wanted.positions.box), expected, where=True if mask is None else mask)
    return mended


def _shares(gap: np.ndarray, wanted: Expected, faults: Sequence[LayerFault]) -> dict[LayerFault, float]:
    """The squared gaps by fault. Padding has what the rim holds beyond the rate elsewhere, and the first the rest."""
    if wanted.rim is None:
        return dict.fromkeys(faults, 0.0) | {faults[0]: squares(gap)}
    others = [fault for fault in faults if fault is not LayerFault.PADDING]
    if not others:  # the rest is proved to commute
        return {LayerFault.PADDING: squares(gap[:, wanted.rim])}
    by_position = np.nan_to_num(squares_by_position(gap, gap.ndim - 1), posinf=0)
    compared = np.ones(by_position.shape, bool) if wanted.positions.mask is None else wanted.positions.mask
    total, inner = float(by_position.sum()), by_position[compared & ~wanted.rim]
    rest = min(total, float(inner.mean()) * int(compared.sum())) if inner.size else total
    return dict.fromkeys(faults, 0.0) | {others[0]: rest, LayerFault.PADDING: total - rest}
