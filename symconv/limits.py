"""The sizes past which symconv refuses at once instead of running out of time or memory."""

from symconv.errors import SymconvError

SPATIAL_AXES = 6  # of an image
SIDE = 10**12  # pixels along one axis of an image
KERNEL_SIDE = 10**6  # and of a kernel
PRIMITIVES = 50_000  # operations in one model; ResNet-152 has under 700
REPAIRED = 5_000  # and in one for which repairs are looked for
NESTING = 100  # containers of layers, one inside the other
CHANNELS = 10**7  # of one layer
UPSAMPLING = 2**15  # the product of all upsampling along one axis
PERIOD = 2**20  # positions in one period of a feature map
SIZE_PERIOD = 2**22  # sizes after which a condition on an open side repeats
SIZE_EFFORT = 1_500_000  # comparisons of open sides, in all the runs for one answer
EXAMPLE_VALUES = 2**25  # one constant that a module computes from open sides, at the size that stands for them
ARRAY_VALUES = 2**31  # one array that symconv itself allocates
LISTED_TILES = 10**6  # tiles written out as plain data, or as chunks of a Dask array
SEARCH_VALUES = 2**27  # one input of a search
SEARCH_TAPS = 2**16  # one window of layers that are searched
SEARCH_SHIFT = 2**14  # pixels that a search lets a shift by symbols span, there and back
MEASURED_SHIFTS = 2**16  # shifts in one period, over which a measurement is averaged
EXPRESSION_DEPTH = 120  # operations that one pixel is written out through
EXPRESSION_TERMS = 50_000  # and the terms that it has then
FORMULA_TERMS = 1_000  # in a sum of a user's formula
PIECES = 500  # branches of a closed form
SCORES = 100_000  # symbols in the loss of a loss floor
FIT_VALUES = 2**27  # weights times targets in a best fit
FIT = 4096  # weights in a best fit; those that differ only in their position count once
EXACT_FIT = 256  # weights that are solved for together in fractions, or as much work in smaller systems


class PastLimit(SymconvError):
    """The input is past one of these limits."""


def refuse_above(limit: int, value: int, what: str, way_out: str) -> None:
    """Raise if ``value``, the amount of ``what``, is past ``limit``."""
    if value > limit:
        raise PastLimit(f"{what} is {value:,}, past symconv's limit of {limit:,}. {way_out}")
