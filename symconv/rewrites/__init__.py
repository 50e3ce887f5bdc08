"""Rewrites: functions from a graph to another graph that computes the same.

A front end writes down what a model does, step by step. What it amounts to is often simpler. Test-time averaging
reverses the image, convolves it and reverses it back, so that half-way every pixel has moved across the image::

    input -> reverse -> pad -> window -> reverse

``without_undone_flips`` turns that into the local model that it is::

    input -> pad -> window with its kernel reversed

Each rewrite is written once, here, and whoever needs the simpler form asks for it: the geometry, a tile plan, the
search. All of them keep to three rules:

- The result is exact at the graph's own size, for all weights unless it sets ``reads_weights``. Its tests evaluate
  both graphs.
- The given graph is left as it was, and is itself returned if there is nothing to do.
- Each new node keeps the ``Origin`` of the one that it stands for, so that messages still name the user's layers.
"""
