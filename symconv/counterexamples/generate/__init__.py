"""Draws the trials of a search.

Hypothesis (``engine``) draws a ``Sketch``: a few small numbers that pick an element of the symmetry, values for
symbols, a size and a texture. ``Trials`` makes a batch of trials of each sketch, with NumPy, since drawing every pixel
through Hypothesis would be slow. The user's own images (``images``) come first.
"""
