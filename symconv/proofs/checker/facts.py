"""What a proof knows about one tensor of each run.

A fact says that ``moved[c, p] = plain[channels(c), q]``, for all positions p and q that are paired along every axis.
Under a claim about the interior it speaks only of positions that read no padding.
"""

from typing import NamedTuple

import numpy as np

from symconv.arguments import Whole
from symconv.graph.spans import Spans
from symconv.proofs.checker.channels import ChannelMap
from symconv.proofs.checker.offsets import aligned_offset, congruent

Span = tuple[int, int]


class AxisMap(NamedTuple):
    """Pairs p with q if ``q = sign * p + offset`` (mod ``modulus``), both exist, and neither is ``unknown``.

    Fields that come in twos are for the moved run, then the plain one.

    Attributes
    ----------
    offset
        ``None`` if both tensors are constant along the axis. Every p then pairs with every q.
    scale
        The tensor's pixels for each input pixel, if there is one such number.
    support
        Tells that the two are views of one endless tensor, which is constant outside this span.
    """

    sign: int
    offset: Whole | None = None
    modulus: int | None = None
    scale: Whole | None = None
    unknown: tuple[Spans, Spans] = ((), ())
    support: tuple[Span, Span] | None = None

    @property
    def is_clean(self) -> bool:
        return not (self.unknown[0] or self.unknown[1])

    def partner(self, positions: np.ndarray) -> np.ndarray:
        """The plain positions that go with some moved ones, before any modulus. It is not for a constant axis."""
        assert self.offset is not None
        return self.sign * positions + self.offset

    def covers(self, offset: Whole, modulus: int | None = None) -> bool:
        """Whether the pairs with this offset and modulus are among its own."""
        if self.offset is None:
            return True
        is_finer = modulus is None or (self.modulus is not None and modulus % self.modulus == 0)
        return is_finer and congruent(offset, self.offset, self.modulus)

    def is_aligned(self, sides: tuple[Whole, Whole]) -> bool:
        """Whether it pairs each end of one finite axis with an end of the other."""
        return sides[0] == sides[1] and self.covers(aligned_offset(self.sign, sides[0]))

    def around(self, sides: tuple[Whole, Whole]) -> Whole:
        """The offset at which the positions of a pooled axis go together one to one, wrapping around its end.

        The map's own may be off by its modulus, which need not divide the side of an aligned axis.
        """
        return aligned_offset(self.sign, sides[0]) if self.is_aligned(sides) else self.offset

    def is_periodic(self, sides: tuple[Whole, Whole]) -> bool:
        """Whether it pairs two axes as rings."""
        return sides[0] == sides[1] and self.modulus is not None and sides[0] % self.modulus == 0

    def holds_the_content(self, sides: tuple[Whole, Whole]) -> bool:
        """Whether each of two finite axes shows all of the endless tensor that is not background."""
        if self.support is None:
            return False
        return all(start >= 0 and stop <= side for (start, stop), side in zip(self.support, sides, strict=True))


class Fact(NamedTuple):
    """An axis map for each spatial axis of the moved run, and the channel map.

    ``order`` is set for a bag, whose positions became channels. Bags of one order were shuffled alike.
    """

    maps: tuple[AxisMap, ...]
    channels: ChannelMap = None
    order: tuple[object, ...] | None = None

    @property
    def signs(self) -> tuple[int, ...]:
        return tuple([along.sign for along in self.maps])
