"""How a model's output lies over its input, by integer arithmetic along each axis. Nothing is run here.

Take a signal of 32 samples through a reflection pad of (6, 0) and a window of 7 taps. Three questions are asked of it:

- What does an output read, far from the ends? Output i reads the inputs i - 6 to i. That is its *reach*
  (``graph.reach``), which repeats along the axis. Stride, period, receptive field and context are read off one cycle.
- What does the boundary rule add? Output 0 reads padding, so it is *spoiled* (``graph.spoiling``). That padding is a
  copy of the inputs 6 to 1, so its *last read* (``graph.last_reads``) is 6: the lookahead and the latency are 6, not 0.
- Where is the grid of outputs centred? The windows are centred on -3 to 28, three samples left of the middle. So the
  grid of a flipped signal, flipped back, lies six outputs from the plain one: the *mirror offset*.

``analysis`` traces the model, and ``features`` picks the map to describe. A ``Survey`` puts those questions to the
graph, each only when it is asked, with ``axes``, ``channels`` and ``offsets`` doing the sums. ``mirror_sizes`` asks the
checker about other sizes. ``record.Geometry`` says what each answer means. A ``traced`` one names those that are only
upper bounds, and one for ``every_size`` those that depend on the size; a ``measured`` one does the same sums on what
``symconv.probing`` saw a function read, and has only lower bounds.
"""
