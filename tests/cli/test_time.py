import json

import pytest

MODELS = """
import numpy as np
weights = np.random.random(33)
centred, same = (sc.Conv(weights=weights, padding="same") for _ in range(2))
mirrored = sc.Conv(weights=weights, padding="same", mode="reflect")
masked = sc.Conv(weights=[[1, 1, 1], [1, 0, 0], [0, 0, 0]], padding="same")
"""


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("mine:centred --causal --shape 64 --sample-rate 16000", 1, "16 samples (1 ms)"),
        ("mine:centred --causal --latency 16 --shape 64", 0, "with a latency of 16 samples"),
        ("mine:masked --causal --axes -2,-1 --latency -1 --shape 6,6", 0, "strictly causal in raster order"),
        ("mine:masked --causal --axis 0 --shape 6,6", 0, "along axis 0"),
        ("mine.py:centred --agrees mine.py:same --shape 64", 0, "equal to the other model"),
        ("mine:centred --agrees mine:mirrored --shape 64", 1, "reflect mode"),
        ("mine:centred --agrees mine:same --latency 1", 2, "--latency has no meaning for --agrees"),
        ("mine:centred --causal --interior", 2, "--interior has no meaning for --causal"),
        ("mine:centred --equivariance flip --sample-rate 8000", 2, "--sample-rate has no meaning"),
    ],
)
def test_the_claims_about_time_and_agreement(symconv, line, status, words):
    run = symconv(f"check {line}", MODELS)
    assert run.status == status and words in " ".join((run.out + run.err).split())


def test_json_holds_the_least_latency(symconv):
    fields = json.loads(symconv("check mine:centred --causal --shape 64 --json", MODELS).out)
    assert (fields["counterexample"]["kind"], fields["repairs"][0]["property"]) == ("leak", "Causal(latency=16)")
