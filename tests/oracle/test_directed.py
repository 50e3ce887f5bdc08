"""A seeded slice of the oracle for layers with a direction, and evidence that it sees faults."""

from collections import Counter
from importlib import import_module

import pytest

from symconv.graph.bands import Band, Bound
from tests.oracle.cases import Claim
from tests.oracle.examination import ERRORS, installed_front_ends

pytest.importorskip("torch")
drawing, judging = (import_module(f"tests.oracle.directed.{name}") for name in ("drawing", "judging"))


@pytest.mark.parametrize(("front_end", "count"), [("pytorch", 24), ("onnx", 8)])
def test_symconv_agrees_with_runs(front_end, count):
    if front_end not in installed_front_ends():
        pytest.skip(f"{front_end} is not installed")
    counts = Counter()
    for chain in (drawing.draw_chain(seed, front_end) for seed in range(count)):
        assert not [kind for kind in judging.examine(chain, counts) if kind.startswith(ERRORS)], chain
    assert counts["proved"] and counts["refuted"] and counts["causal: proved"] >= count / 2


def test_a_mask_that_is_misread_is_caught(monkeypatch):
    stage = drawing.Stage("attention", "fused", before=2, after=1)
    chain = drawing.Chain((stage,), Claim("shift", (0, 1), interior=True), (4, 12))
    assert not judging.examine(chain)
    monkeypatch.setattr(Band, "cut_short", lambda *_: ())
    monkeypatch.setattr(Bound, "at", lambda bound, position: position + min(bound.offset, 0))
    misled = judging.Judging(chain, Counter())
    found = {*misled.spoiling(), *misled.causality()}
    assert {"wrong geometry: spoiled", "wrong geometry: latency", "false proof: causal"} <= found
