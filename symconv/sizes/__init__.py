"""Runs ordinary code once for infinitely many sizes.

A side that the user leaves *open* becomes a :class:`Size`, which computes like an int but keeps an exact expression.
Each comparison is answered as it comes out at one *example*, and narrows the *region* in which it comes out so::

    def pooled(shape):
        (n,) = shape
        if n % 2:                        # false at the example 1024, so the region is now the even n
            raise SymconvError("odd")
        return n // 2                    # the size n//2

    for case in Exploration(OpenShape.of((None,)), pooled):
        case.region, case.outcome        # the even n give n//2; a second run shows that the odd n raise

At every size in its region a run would have taken the same steps. So a trace, or a replay of the checker, that succeeds
on sizes holds throughout that region, with the rules that serve one size. No size but the example is ever tried.

- ``polynomials`` are the expressions. ``solving`` turns a comparison into the ``lengths`` at which it holds, which are
  periodic in pieces. One that relates two sides is a *tie*, and stays as it is in ``regions``.
- One of the ``runs`` keeps the region. Code that needs a plain number *freezes* a size: the region shrinks to where it
  has that value or, if there are many values, the run stops as :class:`~stops.Unfollowed`.
- A run may *assume* that no map is one pixel wide, or that floats hold a size exactly. The sizes at which that fails
  are *exempt*, and results say that they are left out.
- A :class:`~cases.Case` is a finished run. ``exploring`` picks examples until no size is ``uncovered``.
- ``shapes`` reads what users give, and ``sets`` and ``describing`` are what they get back.

All up to the cases is trusted, as the checker is. Code that may meet a size needs care in three places only, for which
``arithmetic`` has helpers: ``isinstance(n, int)`` is false; a set, a cache or a ``range`` freezes it; and a needless
comparison, as in ``max(height, width) > 1``, splits a case.
"""

from symconv.sizes.arithmetic import (
    Slice,
    all_equal,
    assume_exact,
    assume_wide,
    assume_wide_or_empty,
    at_example,
    begin_trace,
    fraction,
    is_open,
    larger,
    refuse_large_constant,
    smaller,
    structure,
    surely_nonnegative,
    surely_zero,
)
from symconv.sizes.size import Size

__all__ = [
    "Size", "Slice", "all_equal", "assume_exact", "assume_wide", "assume_wide_or_empty", "at_example", "begin_trace",
    "fraction", "is_open", "larger", "refuse_large_constant", "smaller", "structure", "surely_nonnegative",
    "surely_zero",
]  # fmt: skip
