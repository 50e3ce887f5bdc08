"""Which weights are equal by construction, whatever the parameters that they are computed from.

A model that convolves with ``w + w.flip(-1)`` keeps a flip however it is trained. Its numbers cannot show that, but
the way they were made can::

    w              a  b  c              each entry of a parameter is an unknown
    w.flip(-1)     c  b  a              an operator that only moves entries moves those
    their sum    a+c 2b a+c             sums are kept in a normal form, so the two ends get one code

- A front end notes a :class:`~recipes.Recipe` for each constant that it computes from parameters. Nothing is worked
  out until a proof compares those weights.
- The :class:`~algebra.Algebra` follows recipes exactly. It tries no values.
- :func:`~recipes.tied_codes` gives whole numbers that are equal or opposite only where two weights always are.
"""

from symconv.graph.ties.algebra import Algebra, Handles, Untied
from symconv.graph.ties.recipes import Load, Recipe, Tracked, rearranged, recipe_of, tied_codes, with_recipe

__all__ = [
    "Algebra", "Handles", "Load", "Recipe", "Tracked", "Untied", "rearranged", "recipe_of", "tied_codes", "with_recipe",
]  # fmt: skip
