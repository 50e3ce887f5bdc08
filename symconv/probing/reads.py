"""The last input that an output is seen to read."""

from __future__ import annotations

import numpy as np

from symconv.probing.evidence import Evidence
from symconv.probing.lines import Line
from symconv.probing.textures import Texture, dense_textures, textures

NOTHING = -1
_MOST_PUSHED = 6  # outputs of a long cycle on which each further texture is tried
_ON_ALL = 3  # textures that are tried on all of them


def reads_to_the_end(line: Line, mirrored: Line) -> bool:
    """Whether outputs in the middle read the far end of the input, and not only its last quarter."""
    count = max(line.outputs // 8, 1)
    middle = np.arange(count) + (line.outputs - count) // 2

    def reads_from(seen: Line, cut: int) -> bool:
        return any(Evidence(seen, texture, cut, middle).confirmed().any() for texture in dense_textures(seen))

    return reads_from(line, line.far_end) and reads_from(mirrored, line.side // 4)


class LastReadSearch:
    """For each of ``outputs``, the last input that it is seen to read: its entry in ``found``.

    Reads up to ``known`` are taken for granted, and not looked for.
    """

    def __init__(self, line: Line, outputs: np.ndarray, known: np.ndarray | int = NOTHING) -> None:
        self._line, self._outputs = line, outputs
        self._known = np.broadcast_to(known, outputs.shape)
        # Confirming takes many runs, so each step is confirmed only for a function whose rounding has misled once.
        self._search(careful=False)
        if not all(self._is_confirmed(evidence) for evidence in dict.fromkeys(self._evidence.values())):
            self._search(careful=True)

    @property
    def fade_away(self) -> bool:
        """Whether they end only because rounding hides the rest."""
        return any(evidence.fades_away() for evidence in dict.fromkeys(self._evidence.values()))

    def _is_confirmed(self, evidence: Evidence) -> bool:
        needed = [self._outputs[row] for row, own in self._evidence.items() if own is evidence]
        return bool(np.isin(needed, evidence.outputs[evidence.confirmed()]).all())

    def _search(self, *, careful: bool) -> None:
        self.found, self._careful = self._known.copy(), careful
        self._evidence: dict[int, Evidence] = {}
        for number, texture in enumerate(textures(self._line)):
            lead = self.found - np.array([self._line.place_of(output) for output in self._outputs.tolist()])
            ends = list(dict.fromkeys(self.found[np.argsort(-lead, kind="stable")].tolist()))
            groups = [(end, np.flatnonzero(self.found == end)) for end in ends]
            for end, rows in groups if number < _ON_ALL else groups[:_MOST_PUSHED]:
                if end + 1 < self._line.side:
                    self._bisect(texture, self._reading(texture, end + 1, rows), end + 1, self._line.side)

    def _bisect(self, texture: Texture, rows: np.ndarray, low: int, high: int) -> None:
        """For outputs that read ``low`` or further, and nothing from ``high`` on."""
        if len(rows) and high - low > 1:
            cut = (low + high) // 2
            further = self._reading(texture, cut, rows)
            self._bisect(texture, further, cut, high)
            self._bisect(texture, np.setdiff1d(rows, further), low, cut)

    def _reading(self, texture: Texture, cut: int, rows: np.ndarray) -> np.ndarray:
        """Those of the ``rows`` that are seen to read ``cut`` or further, which is noted."""
        evidence = Evidence(self._line, texture, cut, self._outputs[rows])
        reading = rows[evidence.confirmed() if self._careful else evidence.likely]
        self.found[reading] = cut
        self._evidence |= dict.fromkeys(reading.tolist(), evidence)
        return reading
