"""Picks the method that proves a model causal, resting on as few of its weights as it can."""

from contextlib import suppress

from symconv.proofs.checker.certificates import ByReads, Zeros
from symconv.proofs.checker.goals import Goal
from symconv.proofs.checker.lags import Timeline
from symconv.proofs.checker.replay import Bounded, Rejected, bounded


def bounded_reads(goal: Goal) -> tuple[ByReads, Bounded] | Timeline:
    """A certificate that the checker accepts, or else the timeline with the fewest taps. The graph is not opaque."""
    timeline = None
    for zeros in Zeros:
        earlier, timeline = timeline, Timeline(goal, zeros)
        for method in timeline.methods if earlier is None or timeline.taps.keys() != earlier.taps.keys() else ():
            with suppress(Rejected):
                return ByReads(method, zeros), bounded(timeline, method)
    assert timeline is not None
    return timeline
