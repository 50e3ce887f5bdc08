"""Sweeps: the model's graph streamed over the image within a budget of memory, with no halo computed twice.

A convolution, an instance norm and another convolution become two passes::

    pass 1:  input -> conv -> the norm's mean and variance       and the map is kept, if that is worth it
    pass 2:  kept map -> normalise -> conv -> output

- A **pass** goes over the image once. It ends where a layer needs a finished map (``passes``): to gather a
  **statistic** of it (``statistics``), or to look anywhere in it, as attention and circular padding do (``maps``).
- A pass's **route** cuts the image into **blocks**, as few as the budget or a cluster allows (``routes``). Each is a
  region of the graph, from ``rewrites.regions``.
- A block is swept along one axis in **strips**, by the same steps as a stream (``blocks``). ``pace`` says how far each
  layer gets in a step, and what it holds for the next: its **backlog**.
- The **schedule** shares the budget between strips and kept maps, which are otherwise computed again or go to disk
  (``budget``, by the figures in ``costs``). It also splits a deep network into parts, with a pass for each.

``Sweep`` ties these together. After a ``trial`` against the model itself, it runs at once (``eager``) or builds a Dask
graph (``lazy``).
"""
