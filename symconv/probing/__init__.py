"""Finds the geometry of a function that cannot be traced, by running it. Nothing here is a proof.

Take a median of 7 samples, and its output 16. Two inputs are painted that are equal before a *cut* at 19, and as unlike
as can be from there on. Output 16 differs between them, so it reads something at or past 19. With the cut at 20 it
never differs, whatever is painted. So its last read is at least 19, and seen in a mirror its first is at most 13.

``function``
    settles the dtype, the axes and the values that the function takes.
``lines``
    shows it along one axis, in either direction, so that everything else thinks of one axis and of last reads only.
``textures``
    paints the pairs. No one kind will do: noise hides from an opening, and a strong edge from a bilateral filter.
``evidence``
    tells whether an output differs by more than rounding, which an FFT or a running sum carries everywhere.
``reads``
    moves the cut until no texture shows anything, and tells when a reach has no end.
``periods``
    finds the least shift that moves the output.
``survey``
    puts those questions along each axis, and makes a ``MeasuredGeometry`` of the answers.

This package lies above the prover, the tiles and the streams, so none of them can rest on what it finds.
"""

from symconv.probing.survey import measured_geometries

__all__ = ["measured_geometries"]
