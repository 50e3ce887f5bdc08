"""The table of layers: the error after each, and what each adds by itself.

The user's model shows no inner maps, so the table runs its graph, one layer at a time. A layer runs up to three times::

    plain input   ─► layer ─► carried as the claim says ─► expected
    moved input   ─► layer ─► against expected: the error after the layer
    mended input  ─► layer ─► against expected: what the layer adds

The *mended* input is the moved one with the expected values put in wherever there are any. So it keeps the claim, and
whatever is wrong with the output is the layer's own doing.

- ``stages`` cuts the graph into calls of layers.
- ``judging`` says what is expected of each inner map, and which faults a layer may have. For a motion of the grid it
  asks the checker's rules (``rules``), which also know how channels change places. A layer without faults adds nothing,
  and is not run a third time.
- ``walk`` runs the stages on one input, and ``tabulation`` chooses the inputs and makes the rows.
"""

from symconv.measuring.table.tabulation import FirstRun, Tabulation, tabulated_later

__all__ = ["FirstRun", "Tabulation", "tabulated_later"]
