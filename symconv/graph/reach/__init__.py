"""Which input positions each position of a feature map reads, as on the infinite grid.

After a pool of 2 and an upsampling by 2, positions 0 and 1 both read the inputs 0 to 1, positions 2 and 3 read 2 to 3,
and so on. One such *cycle* says it all, whatever the size: ``Reach(pixels=2, lows=(0, 0), highs=(1, 1))``.

``record`` defines it, ``rules`` carries it through each primitive, and ``joins`` through pieces that lie end to end.
Where nothing repeats, as after uneven resizing, the whole axis serves as the cycle. ``channels`` narrows it
where a layer drops the channels that read furthest.
"""

from symconv.graph.reach.record import Reach, whole_ends
from symconv.graph.reach.rules import index_cycle, output_reach, reaches, reduced_axes

__all__ = ["Reach", "index_cycle", "output_reach", "reaches", "reduced_axes", "whole_ends"]
