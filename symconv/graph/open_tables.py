"""Tables along an open side (see :mod:`symconv.sizes`), which have a formula in place of their entries."""

from enum import Enum
from typing import NamedTuple, NoReturn

import sympy as sp

from symconv.arguments import Whole
from symconv.sizes.runs import current_run

POSITION, SIDE, OUTPUTS = sp.symbols("i n m", integer=True)


class SamplingGrid(Enum):
    """Where the output at ``POSITION``, one of ``OUTPUTS``, lies on an axis of ``SIDE`` pixels."""

    REVERSED = SIDE - 1 - POSITION
    CELLS = (POSITION + sp.S.Half) * SIDE / OUTPUTS - sp.S.Half
    CORNERS = POSITION * (SIDE - 1) / (OUTPUTS - 1)


class OpenTable(NamedTuple):
    """Each output weighs the pixels by their distance from its centre, alike on both sides and at both ends.

    ``kernel`` names those weights. Whatever asks for its entries stops the run.
    """

    outputs: Whole
    centres: SamplingGrid
    kernel: str

    @property
    def reads(self) -> NoReturn:
        raise _unlisted()

    @property
    def weights(self) -> NoReturn:
        raise _unlisted()

    @property
    def stride(self) -> NoReturn:
        raise _unlisted()

    def reverses(self, side: Whole) -> bool:
        return self.centres is SamplingGrid.REVERSED


def _unlisted() -> BaseException:
    return current_run().unfollowed("needs the pixels that a resizing reads, which depend on the size")


def reversal(side: Whole) -> OpenTable:
    return OpenTable(side, SamplingGrid.REVERSED, "one pixel")
