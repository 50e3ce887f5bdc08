"""One call of ``measure``, and what follows in it from each shape of image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby, islice

import numpy as np

from symconv.arguments import shape_text
from symconv.claims.properties import Property
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.alignment import NothingToCompare
from symconv.counterexamples.judge.arrays import Shape
from symconv.counterexamples.judge.harnesses.harness import InputRejected
from symconv.counterexamples.options import Image
from symconv.errors import SymconvError
from symconv.frontends.model import Outputs
from symconv.measuring.batches import BatchRunner
from symconv.measuring.changes import InputChange, changes_of
from symconv.measuring.framing import framing_for
from symconv.measuring.grids import Grid
from symconv.proofs.question import Question

_MOST_SETTINGS = 4  # that are remembered
_WORTHWHILE = 4  # runs that are saved, for which it pays to find out whether the first axis is a batch


@contextmanager
def comparing(what: object, shape: Shape) -> Iterator[None]:
    """Turn the lack of anything to compare into an error."""
    try:
        yield
    except NothingToCompare as why:
        raise SymconvError(
            f"there is nothing to measure of {what!r} in a frame of {shape_text(shape)}: {why}. "
            "Give other images, or change the claim."
        ) from None
    except InputRejected as rejection:
        raise SymconvError(
            f"the model rejects the random input on which symconv looks for the axes of its output, for {what!r}. "
            "Wrap it so that its output has the shape of its input."
        ) from rejection.__cause__


class Setting:
    """The ``frame`` of images like ``image``, and the changes that are made to it."""

    def __init__(
        self, question: Question, claims: Sequence[Property], image: np.ndarray, wanted: Shape | None, stack: ExitStack
    ) -> None:
        framing = framing_for(question, claims, image, wanted, stack)
        self.frame, self._relations = framing.chosen(wanted)
        self.question = question._replace(shape=self.frame.shape)
        self.spatial, self.has_batch, self.grids = framing.spatial, framing.has_batch, framing.grids
        self._changes: list[InputChange] = []
        for claim in claims if question.model.is_transparent else ():
            asked = self.question._replace(claim=claim)
            asked.relations()
            asked.check_output_can_follow()

    @property
    def images(self) -> int:
        """How many one input holds."""
        return self.frame.shape[0] if self.has_batch else 1

    def changes(self, output_shapes: Mapping[str, Shape]) -> list[InputChange]:
        """One for each element, and the controls. Where a signal is cut depends on the plain outputs' shapes."""

        def grids(relation: Relation) -> Iterator[Grid]:
            return (self.grids.of(name, self.frame.shape, own, relation) for name, own in output_shapes.items())

        for claim, relation in () if self._changes else self._relations:
            with comparing(claim, self.frame.shape):
                self._changes += changes_of(claim, relation, self.frame, self.spatial, grids(relation))
        return self._changes


class Study:
    """The ``claims`` about the model of ``question``, in a frame whose last sides are ``wanted`` if the user gave any.

    The ``plain`` and the ``moved`` runner are one, unless two models are compared.
    """

    def __init__(self, question: Question, claims: Sequence[Property], wanted: Shape | None, stack: ExitStack) -> None:
        self.question, self._claims, self._wanted, self._stack = question, claims, wanted, stack
        self.moved = BatchRunner(question.model)
        self.plain = self.moved if question.other is None else BatchRunner(question.other)
        self._settings: dict[Shape, Setting] = {}

    def setting(self, image: np.ndarray) -> Setting:
        if image.shape not in self._settings:
            # A model remembers its traces, so images of ever new sizes each get one of their own.
            is_full = len(self._settings) == _MOST_SETTINGS
            question = self.question.afresh() if is_full and self.question.is_transparent else self.question
            self._settings[image.shape] = Setting(question, self._claims, image, self._wanted, self._stack)
            if is_full:
                del self._settings[next(iter(self._settings))]
        return self._settings[image.shape]

    def arrays(self, images: Iterable[Image]) -> Iterator[np.ndarray]:
        """Each input as one array, with as many axes as the model takes."""
        packing, ndim = self.question.model.packing, len(self.question.shape or ())
        for image in images:
            if packing is None and isinstance(image, Mapping):
                raise SymconvError(f"images holds a dict of {list(image)} after an array; give inputs of one kind.")
            array = np.asarray(image) if packing is None else packing.pack(image)  # type: ignore[arg-type]
            if array.ndim != ndim and (array.ndim + 1 != ndim or self._wanted is None):
                raise SymconvError(
                    f"images holds an input of {shape_text(array.shape)}, where one with {ndim} axes is expected; "
                    "give each exactly as the model takes it."
                )
            yield array if array.ndim == ndim else array[None]

    def batches(self, arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The same images, in batches of a size that runs fast, if the first axis is a batch."""
        for _, run in groupby(arrays, lambda array: (array.shape, array.dtype)):
            size, alike = 0, iter(run)
            for array in alike:
                size = size or self._capacity(array)
                if len(array) > _WORTHWHILE * size:
                    yield from self.split(array, size)
                elif (count := size // len(array)) < _WORTHWHILE:
                    yield array
                else:
                    # A generator may fill one array anew, so those that wait for others are copied.
                    group = [array.copy(), *map(np.copy, islice(alike, count - 1))]
                    can_join = len(group) >= _WORTHWHILE and self._is_batchwise(group[:2])
                    yield from [np.concatenate(group)] if can_join else group

    def split(self, array: np.ndarray, size: int) -> list[np.ndarray]:
        """A batch in parts of ``size`` images, if the model treats them apart."""
        if len(array) <= size or not self._is_batchwise([array[:1], array[-1:]], self.setting(array)):
            return [array]
        return [array[start : start + size] for start in range(0, len(array), size)]

    def _capacity(self, array: np.ndarray) -> int:
        """How many images to run at once; those of ``array`` if there is no telling."""
        setting = self.setting(array)
        sizes = [
            runner.capacity(setting.frame.shape) if setting.has_batch else None for runner in {self.plain, self.moved}
        ]
        return min(filter(None, sizes)) if all(sizes) else len(array)

    def _is_batchwise(self, arrays: Sequence[np.ndarray], setting: Setting | None = None) -> bool:
        setting = setting or self.setting(arrays[0])
        frames = [setting.frame.cut(array) for array in arrays]
        return setting.has_batch and self.plain.is_batchwise(frames) and self.moved.is_batchwise(frames)

    def moved_outputs(self, image: np.ndarray, changes: Sequence[InputChange]) -> Iterator[tuple[InputChange, Outputs]]:
        """What the model gives under each change."""
        for shape, run in groupby(changes, lambda change: change.shape):
            alike = list(run)
            capacity = self.moved.capacity(shape) if len(alike) > _WORTHWHILE else None
            outputs = self.moved.each((change.moved(image) for change in alike), max(1, (capacity or 1) // shape[0]))
            yield from zip(alike, outputs, strict=True)
