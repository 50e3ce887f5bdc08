"""What the prover hands to the checker. It is plain data, and none of it is trusted."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple, TypeAlias

from symconv.proofs.checker.channels import ChannelMap, Comparison
from symconv.proofs.checker.facts import AxisMap


class Run(IntEnum):
    """One of the two runs, as an index into whatever comes in twos."""

    MOVED = 0
    PLAIN = 1


class Hint(NamedTuple):
    """Where to apply a rule next, and the guesses that it needs.

    Attributes
    ----------
    moved, plain
        The numbers of a node in each graph.
    premises
        The numbers of the earlier hints whose facts are about their inputs.
    operands
        For each input of the moved node, the input of the plain one that goes with it.
    alone
        The run that takes this step, if the other stays where it is.
    channels
        How the filters of a layer change places.
    maps
        How a constant that varies with the position moves.
    """

    moved: int
    plain: int
    premises: tuple[int, ...] = ()
    operands: tuple[int, ...] = ()
    alone: Run | None = None
    channels: ChannelMap = None
    maps: tuple[AxisMap, ...] | None = None

    def guess(self, comparison: Comparison) -> ChannelMap:
        """In a replay, the guess for a comparison of weights is the one that was written down."""
        return self.channels


class ByRules(NamedTuple):
    """Apply the rules as ``hints`` say, to the goal of this number among those of a relation."""

    goal: int
    hints: tuple[Hint, ...]


class ByWritingOut(NamedTuple):
    """Write both sides of a relation's first goal out. ``channels`` is how those of the output move.

    The claim has that many ``relations``, which share the work that is allowed.
    """

    channels: ChannelMap
    relations: int = 1


class Method(Enum):
    """A way to bound how far ahead each map reads."""

    PERIODIC = auto()  # one cycle of reads, and what the boundary rule copies; it holds at every length
    EXACT = auto()  # the last read of every position, at one length
    BY_CHANNEL = auto()  # one cycle for each channel
    RASTER = auto()  # along several axes
    FORMULA = auto()  # for windows whose sizes are symbols


class Zeros(Enum):
    """Which taps of weight zero count as not read."""

    READ = auto()
    FIXED_SKIPPED = auto()  # those that training cannot change
    SKIPPED = auto()


class ByReads(NamedTuple):
    """Bound what the output reads, for a relation about a cut in time."""

    method: Method
    zeros: Zeros


Certificate: TypeAlias = ByReads | ByRules | ByWritingOut
