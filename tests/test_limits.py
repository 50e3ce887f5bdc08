"""Past a limit, a call is refused before it allocates or loops."""

import tracemalloc

import pytest
import sympy as sp

import symconv as sc

SAME = sc.Conv((3, 3), padding="same")
FLIP = sc.Equivariance(sc.Flip())
k = sp.Symbol("k", integer=True, positive=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda: sc.Sequential([SAME] * 10**6),
        lambda: sc.prove(sc.ReLU(), FLIP, (2,) * 9),
        lambda: sc.prove(SAME, FLIP, (10**13, 5)),
        lambda: sc.check(SAME, FLIP, (10**6, 10**6)),
        lambda: sc.prove(sc.Conv((10**5, 10**5)), FLIP),
        lambda: sc.prove(sc.AddCoords(), FLIP, (10**10, 10**10)),
        lambda: sc.check(sc.Conv((1000 * k, 1000 * k)), FLIP),
        lambda: sc.check(abs, sc.Equivariance(sc.Shift(1000 * k, 1000 * k))),
        lambda: sc.analyze(SAME, (10**6, 10**6)).spoiled,
        lambda: sc.analyze(sc.Sequential([sc.Upsample(200)] * 4)).period,
        lambda: sc.expression(sc.Sequential([SAME] * 30), (0, 0)),
    ],
)
def test_a_refusal_names_the_limit_and_needs_little_memory(call):
    tracemalloc.start()
    try:
        with pytest.raises(sc.SymconvError, match="past symconv's limit of"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_a_proof_does_not_follow_the_pixels_or_the_upsampling():
    assert sc.prove(SAME, sc.Equivariance(sc.Shift(), interior=True), (10**12, 10**12)).verdict == "proved"
    assert sc.prove(sc.Sequential([sc.Upsample(2)] * 40), FLIP).verdict == "proved"


def test_the_array_that_a_tiler_fills_takes_no_memory_in_a_proof():
    net = pytest.importorskip("torch").nn.Conv3d(1, 4, 3, padding=1)

    def halves(x):
        out = x.new_zeros(1, 4, *x.shape[2:])
        out[:, :, :250], out[:, :, 250:] = net(x[:, :, :251])[:, :, :-1], net(x[:, :, 249:])[:, :, 1:]
        return out

    resource = pytest.importorskip("resource")
    sc.prove(halves, sc.Agrees(net), (1, 1, 500, 4, 4))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert sc.prove(halves, sc.Agrees(net), (1, 1, 500, 500, 500)).verdict == "proved"
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.5 * before  # the array has 2 GB
