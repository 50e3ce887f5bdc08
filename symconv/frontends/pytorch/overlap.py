"""Whether two views of one tensor may overlap. PyTorch leaves a write from one to the other undefined if they do."""

from collections.abc import Sequence
from typing import NamedTuple

_SLICE_DEFAULTS: tuple = (0, None, None, 1)


class ViewStep(NamedTuple):
    """One view on the way from the owner of some memory: the operator ``name`` with ``args``, on ``shape``."""

    name: str
    args: tuple
    shape: tuple[int, ...]

    def span(self) -> tuple[int, range] | None:
        """The axis and the entries that a slice keeps."""
        if self.name not in ("slice", "select"):
            return None
        dim, start, end, step = self.args + _SLICE_DEFAULTS[len(self.args) :]
        entries = range(self.shape[dim])
        kept = entries[start:end:step] if self.name == "slice" else entries[start:][:1]
        return dim % len(self.shape), kept


def may_overlap(one: Sequence[ViewStep], other: Sequence[ViewStep]) -> bool:
    """For the steps that made each view. The very same view does no harm, and does not count."""
    for a, b in zip(one, other, strict=False):
        if a != b:
            first, second = a.span(), b.span()
            if first is None or second is None or first[0] != second[0]:
                return True
            shorter, longer = sorted((first[1], second[1]), key=len)
            return any(entry in longer for entry in shorter)
    return len(one) != len(other)
