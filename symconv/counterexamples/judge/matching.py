"""Pairs the channels of two outputs, for claims that allow any permutation."""

from collections.abc import Callable
from functools import cache

import numpy as np


def best_permutation(count: int, partners_of: Callable[[int], list[int]]) -> np.ndarray:
    """For each channel its partner, pairing as many as possible as ``partners_of`` allows, and the rest in order."""
    partners_of = cache(partners_of)
    partner, owner = [-1] * count, [-1] * count
    for channel in range(count):
        # Breadth-first search for a chain of swaps that ends in a free partner.
        asked_by: dict[int, int] = {}
        queue, free = [channel], -1
        for asker in queue:
            fresh = [other for other in partners_of(asker) if other not in asked_by]
            asked_by |= dict.fromkeys(fresh, asker)
            if (free := next((other for other in fresh if owner[other] < 0), -1)) >= 0:
                break
            queue += [owner[other] for other in fresh]
        while free >= 0:
            asker = owner[free] = asked_by[free]
            partner[asker], free = free, partner[asker]
    left_over = (other for other in range(count) if owner[other] < 0)
    return np.array([other if other >= 0 else next(left_over) for other in partner])
