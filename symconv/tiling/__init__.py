"""Runs a model on an input that is too large for one call, with the same output.

::

    plan = plan_tiles(model, x.shape, memory="2GB")      # planning.py reads the arguments, plan.py is what users hold
    y = plan.run(x)

There are three ways, and ``methods`` chooses. A small job is ``one_call`` of the model. A **sweep** streams the model's
graph over the image, and has a package of its own, ``sweeps``. Tiles are for those who ask with ``tile=``, and for
other tools::

    for read, keep, write in plan:
        out[write] = model(x[read])[keep]

A **tile** is a box of the input that goes through the user's own model: a **core**, whose outputs it supplies, and a
**halo** around it. ``cutting`` takes the halo from the geometry, traces the model at each size of tile, and has the
checker prove that a tile equals the whole; ``obstacles`` names the layers behind which no halo is enough. An
``AxisCut`` says where the tiles lie along one axis, and ``Tiles`` runs them.

Around them stands what keeps a run from doing harm:

- ``inputs`` reads and ``destinations`` writes the kinds of array in ``arrays``. Unless ``aliasing`` can rule out that
  the output lies over the input, the output is held back, in ``scratch`` if it is large, until all has been read.
- ``snapshots`` notices a model that has changed since it was planned, and ``seams`` one that differs from its trace.
- ``heap`` keeps freed memory within the budget. ``lazy`` helps to build a Dask graph instead.
"""
