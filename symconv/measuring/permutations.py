"""Finds how the channels of an output change places, for claims that allow any permutation."""

import numpy as np


class ChannelMatcher:
    """Pairs each channel with the nearest expected one, over all that it has seen so far."""

    def __init__(self) -> None:
        self._distances = np.zeros(())

    def reordered(self, expected: np.ndarray, actual: np.ndarray, axis: int) -> np.ndarray:
        """``expected``, with its channels along ``axis`` in the order that fits ``actual`` best."""
        ours, theirs = (
            np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1).astype(np.result_type(array, float))
            for array in (actual, expected)
        )
        norms = [np.square(np.abs(rows)).sum(1) for rows in (ours, theirs)]
        self._distances = self._distances + np.nan_to_num(np.add.outer(*norms) - 2 * (ours @ theirs.conj().T).real)
        partners = _nearest_first(self._distances)
        is_better = self._distances[np.arange(len(partners)), partners].sum() < np.trace(self._distances)
        return expected.take(partners, axis) if is_better else expected


def _nearest_first(distances: np.ndarray) -> np.ndarray:
    """For each row a column of its own. Those that are each other's nearest are paired, again and again."""
    rows, columns = np.arange(len(distances)), np.arange(len(distances))
    partners = np.empty(len(distances), int)
    while len(rows):
        left = distances[np.ix_(rows, columns)]
        nearest = left.argmin(1)
        is_mutual = left.argmin(0)[nearest] == np.arange(len(rows))
        partners[rows[is_mutual]] = columns[nearest[is_mutual]]
        rows, columns = rows[~is_mutual], np.delete(columns, nearest[is_mutual])
    return partners
