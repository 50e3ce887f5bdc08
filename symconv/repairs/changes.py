"""What the proposers of repairs share."""

from typing import NamedTuple

from symconv.claims.symmetries import Translation
from symconv.graph.reach import reaches
from symconv.proofs.checker.facts import Setting
from symconv.proofs.question import Question


class Change(NamedTuple):
    """Another question to try. ``words`` follow "it is proved", and are empty if only the claim differs."""

    kind: str
    words: str
    question: Question


def moving_axes(question: Question, setting: Setting) -> list[int]:
    """The spatial axes along which any element of the claim moves the input."""
    symmetry, layout = question.claim.symmetry, setting.plain.input_layout
    if isinstance(symmetry, Translation) and symmetry.offsets:
        return [axis for axis, shift in enumerate(setting.shifts) if shift != 0]
    return sorted(layout.axes.index(axis) for axis in symmetry.locate(len(layout.shape), layout.spatial))


def periods(setting: Setting) -> list[int | None]:
    graph = setting.plain
    return [reach.period for reach in reaches(graph)[graph.output]]
