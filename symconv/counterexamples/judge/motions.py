"""What a relation does to the pixel grid."""

from typing import assert_never

from symconv.claims.motions import Cut, Motion, OtherModel, Rotation
from symconv.claims.relations import Relation
from symconv.counterexamples.judge.arrays import Orientation


def grid_motion(relation: Relation, ndim: int) -> Motion:
    """How the frame of the moved input comes from that of the plain one. Only a ``Motion`` moves it."""
    match motion := relation.motion:
        case Motion():
            return motion
        case Rotation() | Cut() | OtherModel():
            return Motion(motion.axes, *Orientation.upright(ndim), (0,) * ndim)
    assert_never(motion)


def orientation_of(relation: Relation, ndim: int) -> Orientation:
    motion = grid_motion(relation, ndim)
    return Orientation(motion.source, motion.signs)
