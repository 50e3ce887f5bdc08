"""A progress bar that stays out of the way."""

from collections.abc import Iterable
from typing import Any

_QUIET_SECONDS = 2.0


def progress_bar(
    items: Iterable[Any] | None = None, *, total: int | None = None, unit: str, shown: bool | None = None
) -> Any:
    """A tqdm bar over ``items``, or one to ``update()`` by hand. Use it as a context manager.

    By default it appears on a terminal only, and only once the run is long; ``shown`` forces it on or off.
    """
    from tqdm import tqdm

    disable = None if shown is None else not shown
    return tqdm(items, total=total, unit=unit, disable=disable, delay=0 if shown else _QUIET_SECONDS, leave=False)
