"""The sizes past which symconv refuses at once instead of running out of time or memory."""

from symconv.errors import SymconvError

SPATIAL_AXES = 6
SIDE = 10**12
KERNEL_SIDE = 10**6
PRIMITIVES = 200_000
CHANNELS = 10**7
PERIOD = 2**20  # positions in one period of a feature map
ARRAY_VALUES = 2**31  # one array that symconv itself allocates
SEARCH_VALUES = 2**27  # one input of a search


def refuse_above(limit: int, value: int, what: str, way_out: str) -> None:
    """Raise if ``value``, the amount of ``what``, is past ``limit``."""
    if value > limit:
        raise SymconvError(f"{what} is {value:,}, past symconv's limit of {limit:,}. {way_out}")
