"""Measures how far a model is from a claim on the user's own images. It gives numbers, and never a verdict.

Take a classifier, ``Invariance(Shift(0, 1))`` and photographs of 256x256, with a frame of 224x224::

    photograph ─► plain frame ─► model ─► plain output ─► expected ─┐
               └► moved frame ─► model ─► actual ───────────────────┴► sums ─► error, map, consistency

- ``images`` reads what the user gave, one input at a time. ``batches`` runs the model, on as many frames at once as is
  fastest where its first axis is a batch.
- A ``Setting`` (``settings``) holds what follows from one shape of image: the ``Frame`` that is cut from it
  (``frames``), and an ``InputChange`` for each element of the claim (``changes``). It makes the moved input, and says
  what is then expected of any map.
- A ``Grid`` (``grids``) tells where the positions of a map lie, and an ``Expectation`` (``expectations``) carries the
  plain map onto the moved one. What falls between pixels is interpolated linearly.
- ``totals`` adds up the gaps of the user's own model. ``table`` does so for each layer of its graph, when asked.
- ``verb`` puts these together, and ``record`` is the result.

Nothing is kept of an image once it is counted, so memory does not grow with their number.
"""
