"""The ways in which a proof can fail."""

from enum import StrEnum, auto
from typing import NamedTuple

from symconv.graph.nodes import Node


class FaultKind(StrEnum):
    """Which side condition does not hold."""

    # Of a rule for positions.
    OPAQUE = auto()  # there is no rule for the node
    PATH = auto()  # the two runs do different things
    CENTRE = auto()  # on the infinite grid, the turn takes pixels to places between pixels
    ANISOTROPY = auto()  # the axes that go together have different windows
    STRIDE = auto()  # the offset falls between the outputs of a strided window
    TABLE = auto()  # the reads depend on the position or the size
    GLOBAL = auto()  # the two runs do not pool the same values
    DIRECTION = auto()  # the two runs scan or attend in opposite directions
    MEMORY = auto()  # they read back to an end of the axis, and their ends are not paired
    BLOCKS = auto()  # their masks cut the axis into blocks at different places
    BACKGROUND = auto()  # what lies around the content is not zero
    BRANCHES = auto()  # the inputs of one node have moved differently
    POSITION = auto()  # a constant differs between paired positions
    # Of a rule for channels.
    WEIGHTS = auto()  # the filters of the two runs do not match
    PARAMETERS = auto()  # nor do the parameters of a pointwise map
    FORMULA = auto()  # nor does a user's formula
    SIGNS = auto()  # a map that is not linear meets channels that were negated or mixed
    CHANNELS = auto()  # channels are combined in a way that their permutation does not survive
    FLATTEN = auto()  # positions become channels, and their offset is not a number
    # Of the conclusion.
    SHAPE = auto()  # the outputs have different shapes
    MOVES = auto()  # the output moves, and should stay put
    FRACTION = auto()  # it should move by a fraction of a pixel
    SKEW = auto()  # it moves by another amount than it should
    BOUNDARY = auto()  # nothing is known of some compared positions
    # What the blame traces those of the conclusion back to.
    PERMUTES = auto()  # a layer permutes its channels for good
    CUT = auto()  # it drops a response that lies beyond the frame
    SEAM = auto()  # its output no longer wraps around
    OBSERVED = auto()  # a run shows that it breaks the claim


class Fault(NamedTuple):
    """A side condition that fails at a node of the moved run or, if it is ``final``, in the conclusion."""

    node: Node
    kind: FaultKind
    axis: int | None = None
    final: bool = False
