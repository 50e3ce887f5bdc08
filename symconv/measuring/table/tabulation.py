"""Chooses the inputs for the table of layers, and makes its rows."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symconv.counterexamples.judge.comparison import epsilon
from symconv.counterexamples.judge.harnesses.traced import work
from symconv.errors import SymconvError
from symconv.frontends.model import Model, Outputs
from symconv.graph.nodes import Origin
from symconv.measuring.batches import are_alike
from symconv.measuring.images import Images
from symconv.measuring.record import LayerTable, MeasuredLayer
from symconv.measuring.settings import Setting, Study
from symconv.measuring.table.stages import NoTable, Stage
from symconv.measuring.table.walk import Counted, Walk
from symconv.measuring.totals import Totals
from symconv.progress import progress_bar
from symconv.runtimes import Runtime, runtime_for

_VALUES = 2**22  # in all maps of one run, and in all its weights
_VALUE_WORK = 30  # multiplications that take as long as it does to write one value of a map
_CHEAP_WORK = 3 * 10**10  # about a second of one core; totals that took less get a table of all their runs
#: A pair of runs costs the table up to four times what it cost the totals. Odd steps fall on every phase of a stride.
_STEPS = (1, 3, 5, 7)
_ULPS = 16  # an error of no more is rounding


class FirstRun(NamedTuple):
    """The first plain ``frame`` and its ``outputs``, by which a model that has changed since can be told."""

    setting: Setting
    frame: np.ndarray
    outputs: Outputs

    def is_repeated(self, study: Study) -> bool:
        """Whether the model still gives the same. Of a batch, one image is enough to show that it does."""
        if self.setting.images > 1 and study.plain.capacity(self.frame.shape) is not None:
            last = {name: output[-1:] for name, output in self.outputs.items()}
            if are_alike(last, study.plain(self.frame[-1:])):
                return True
        return are_alike(self.outputs, study.plain(self.frame))


class Tabulation:
    """The table in the making. It takes every ``step``-th pair of an image and an element."""

    def __init__(self, study: Study, first: FirstRun) -> None:
        self._study, self._first, self.step = study, first, 1
        self._is_float64 = all(output.dtype == np.float64 for output in first.outputs.values())
        self._runtimes: dict[int, Runtime] = {}
        self._walk = lru_cache(maxsize=4)(lambda setting: Walk(setting, self._runtime))
        self._counted: dict[tuple[Origin, int], Counted] = defaultdict(Counted)
        self._last_stages: dict[tuple[Origin, int], str] = {}
        self._parts = self._images = 0
        self._refusal = ""
        try:
            self._first_walk = self._walk(first.setting)
        except (NoTable, SymconvError) as why:
            self._refuse(why)

    @property
    def is_possible(self) -> bool:
        return not self._refusal and bool(self._first_walk.own.stages)

    def _refuse(self, why: Exception) -> None:
        self._refusal = str(why) if isinstance(why, NoTable) else f"The layers cannot be run one by one: {why}"

    def _runtime(self, model: Model) -> Runtime:
        if id(model.source) not in self._runtimes:
            self._runtimes[id(model.source)] = runtime_for(model.with_dtype(float) if self._is_float64 else model)
        return self._runtimes[id(model.source)]

    def _part_size(self, setting: Setting) -> int:
        """How many images to walk at once."""
        return max(1, _VALUES * setting.images // max(self._walk(setting).sizes))

    def economise(self, totals: Totals) -> None:
        """Take so few of the pairs that the table costs no more than the totals, unless it is cheap anyway."""
        setting, elements = self._first.setting, len(totals.by_element)
        each = max(map(work, self._first_walk.own.graphs)) + _VALUE_WORK * self._first_walk.sizes[0]
        if each // setting.images * totals.images * (1 + elements) > _CHEAP_WORK:
            # Many shifts can stand in for each other. Of a few elements, each is taken on two images at least.
            most = max(totals.images // self._part_size(setting) // 2, elements // 5, 1)
            self.step = max(step for step in _STEPS if step <= most)

    def add(self, batch: np.ndarray) -> None:
        if not self.is_possible:
            return
        try:
            for image in self._study.split(batch, self._part_size(self._study.setting(batch))):
                setting = self._study.setting(image)
                shapes = {name: graph.output_layout.shape for name, graph in setting.question.graphs.items()}
                changes = [change for change in setting.changes(shapes) if not change.is_control]
                if chosen := changes[-self._parts % self.step :: self.step]:
                    (walk := self._walk(setting)).add(image, chosen, self._counted_for)
                    self._last_stages |= walk.own.last_stages
                self._parts, self._images = self._parts + 1, self._images + setting.images
        except (NoTable, SymconvError) as why:
            self._refuse(why)

    def _counted_for(self, stage: Stage) -> Counted:
        return self._counted[stage.origin, stage.number]

    def table(self, totals: Totals) -> LayerTable:
        if self._refusal:
            return LayerTable(note=self._refusal)
        rounding = _ULPS * epsilon(np.dtype(np.float64 if self._is_float64 else np.float32))
        rows = {key: _row(key[0], counted, rounding) for key, counted in self._counted.items()}
        for key, name in self._last_stages.items():  # the user's own model has told these, on every image
            rows[key] = rows[key]._replace(error=totals.by_output[name].error)
        notes = []
        if hidden := next((graph.opaque for graph in self._first_walk.own.whole.values() if graph.opaque), None):
            notes.append(f"symconv cannot see into {hidden.origin}, so the table has no layer that follows it.")
        if rows and (self.step > 1 or self._images < totals.images):
            whose = f"the first {self._images:,} of the images" if self._images < totals.images else "the images"
            share = f"one in {self.step} of the runs on " if self.step > 1 else ""
            notes.append(f"The layers were measured on {share}{whose}; layers=True takes all.")
        worst = max(rows.values(), key=lambda row: row.added, default=None)
        is_named = worst is not None and worst.added and not hidden and totals.overall.error > rounding
        return LayerTable(tuple(rows.values()), worst if is_named else None, " ".join(notes))


def _row(origin: Origin, counted: Counted, rounding: float) -> MeasuredLayer:
    added = counted.alone.error if counted.alone.error > rounding else 0.0
    faults = tuple(fault for fault, _ in counted.shares.most_common()) if added else ()
    return MeasuredLayer(*origin, counted.after.error if counted.is_compared else None, added, faults)


def tabulated_later(study: Study, first: FirstRun, images: Images, totals: Totals, progress: bool | None) -> LayerTable:
    """The table for a measurement that is over, from a second pass over its images."""
    tabulation = Tabulation(study, first)
    if tabulation.is_possible:
        if study.plain.model.can_change and not first.is_repeated(study):
            raise SymconvError(
                "the model has changed since it was measured, so its layers would not explain that error. Measure "
                "again, with layers=True to get the table at once."
            )
        tabulation.economise(totals)
        with np.errstate(all="ignore"), progress_bar(total=totals.images, unit="image", shown=progress) as bar:
            for batch in study.batches(study.arrays(images.read_again())):
                tabulation.add(batch)
                bar.update(study.setting(batch).images)
    return tabulation.table(totals)
