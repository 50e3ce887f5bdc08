"""On random models of scans, attention and joins, the search refutes nothing that is proved."""

from contextlib import suppress

import pytest

import symconv as sc
from tests.proofs.drawn import drawn_claim

BATCH = 40


@pytest.mark.parametrize("start", range(0, 400, BATCH))
def test_what_is_proved_is_not_refuted(start):
    proved = []
    for question in map(drawn_claim, range(start, start + BATCH)):
        with suppress(sc.SymconvError):  # too short for its layers, or no grid is left to move
            proved += [question] * (sc.prove(*question).verdict == "proved")
    assert len(proved) >= BATCH // 8
    for question in proved:
        result = sc.search(*question, max_examples=5)
        assert result.verdict == "unknown" and "no counterexample" in result.reason, question
