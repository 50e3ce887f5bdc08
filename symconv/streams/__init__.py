"""Streams: a model run chunk by chunk, with the outputs of one call on the whole signal.

A stream must give outputs before it knows how long the signal will be. That is possible if the graphs of all lengths
are the same but for how they pad or crop the *end* of each map. Then there is one graph without an end::

    input (open) ─► pad 2 before ─► window of 3 ─► pad 1 before ─► window of 2, stride 2 ─► output (open)

After 5 samples, 5 positions of the first window are known and 3 of the second. A push takes every node that far, by one
step of :mod:`symconv.rewrites.steps`. A flush puts in the ends that the total length calls for, and takes a last step.

- ``lengths`` gets that one graph from the proof for every size, or names the layer that stands in the way
  (``obstacles``). The result is a ``StreamTimeline``: the graph, and the side of each of its maps at each total length.
- ``planning`` makes and remembers the steps. Past the start of a signal they repeat with the model's period, so a push
  only looks one up and runs it.
- ``record`` is the ``Stream`` that users hold: it checks chunks, and keeps the state. ``opening`` has the verb.
- ``export`` writes one step as ONNX. A file cannot plan, so that step handles both ends of a signal by masks.
"""
