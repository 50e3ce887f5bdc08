"""Short-time Fourier transforms, and the complex numbers between them."""

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.recognition import as_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.pytorch.lowering import Lambda, agrees, lowered, randn, torch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SIGNAL = (2, 1, 50)


def hann(size):
    return torch.hann_window(size, dtype=torch.float64)


def spectrum(x, **options):
    return torch.stft(x[:, 0], **{"n_fft": 8, "hop_length": 2, "return_complex": True, **options})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hop_length": None, "n_fft": 9},
        {"center": False, "hop_length": 3},
        {"pad_mode": "constant", "normalized": True},
        {"pad_mode": "circular", "onesided": False},
        {"return_complex": False, "win_length": 5},
        {"window": hann(6), "win_length": 6, "hop_length": 11},
        {"window": hann(4), "win_length": 4, "center": False, "align_to_window": True},
        {"window": hann(4)},
        {"n_fft": 64, "center": False},
        {"return_complex": None},
    ],
    ids=str,
)
def test_stft(options):
    agrees(lambda x: spectrum(x, **options), SIGNAL)


@pytest.mark.parametrize("shape", [(50,), (1, 50), (3, 50)])
def test_stft_of_a_bare_signal(shape):
    lowered(lambda x: torch.stft(x, 8, window=hann(8), return_complex=True).abs(), shape)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"normalized": True, "hop_length": 3},
        {"length": 41},
        {"length": 60},
        {"center": False},
        {"center": False, "window": hann(8)},
        {"window": hann(8), "length": 50},
        {"window": hann(6), "win_length": 6},
        {"window": hann(8), "hop_length": 8},
        {"n_fft": 9},
        {"n_fft": 5, "onesided": False},
        {"n_fft": 5, "return_complex": True},
        {"n_fft": 12},
    ],
    ids=str,
)
def test_istft(options):
    gain = torch.complex(randn(5, 1), randn(5, 1, seed=2))
    agrees(lambda x: torch.istft(spectrum(x) * gain, **{"n_fft": 8, "hop_length": 2, **options}), SIGNAL)


def written(z):
    result = torch.zeros_like(z)
    result[:, :2] = z[:, 1:3]
    result[:, 3:] += z[:, 3:] * 2j
    return result


def scaled_in_place(z):
    z = z.clone()
    z.real *= 2
    z.mul_(1 + 1j)
    return z


@pytest.mark.parametrize(
    "function",
    [
        lambda z: z.abs() + z.real * z.imag,
        lambda z: torch.polar(z.abs().sqrt(), z.angle()),
        lambda z: z.abs() ** 0.3 * torch.exp(1j * z.angle()),
        lambda z: torch.view_as_complex(torch.view_as_real(z).tanh().contiguous()),
        lambda z: torch.complex(z.imag, z.real.mean(1, keepdim=True)) * z.conj(),
        lambda z: (1 - z) / (z + 2j) + 1 / (z + 3) - z / 2 + z.abs(),
        lambda z: (z + 9) ** 0.3 + z**2 + (z + 9).sqrt() + (z + 9).log() + z.sgn(),
        lambda z: torch.where(z.abs() > 1, z, 0) + z.masked_fill(z.real > 0, 1j),
        lambda z: torch.cat([z[:, :2].flip(1), torch.nn.functional.pad(z, (1, -1))], 1).mT.cumsum(1).sum(-1),
        lambda z: torch.einsum("gf,bft->bgt", torch.complex(randn(3, 5), randn(3, 5, seed=3)), z),
        lambda z: torch.conv1d(z, torch.complex(randn(2, 5, 3), randn(2, 5, 3, seed=3)), randn(2) * (1 + 2j)),
        lambda z: z.real.to(torch.complex128) + z.unsqueeze(1).repeat(1, 2, 1, 1).mean(1),
        lambda z: torch.fft.irfft(z, dim=1) + torch.fft.ifft(z, 8, dim=1, norm="ortho"),
        lambda z: torch.stft(z[:, 1], 4, 1),
        written,
        scaled_in_place,
    ],
)
def test_complex_arithmetic(function):
    lowered(lambda x: function(spectrum(x, pad_mode="constant", window=hann(8) + 1)), SIGNAL)


def test_frames_that_are_cut_by_hand():
    lowered(lambda x: torch.fft.rfft(x.unfold(-1, 12, 4) * hann(12), 16).abs().mT, SIGNAL)


def test_a_complex_input():
    model = Lambda(lambda z: z * torch.nn.functional.pad(z.abs(), (1, -1)))
    z = torch.complex(randn(1, 3, 9), randn(1, 3, 9, seed=2))
    graph = as_model(model, Usage(dtype=np.dtype(complex))).graph(z.shape)
    np.testing.assert_allclose(evaluate(graph, z.numpy()), model(z).numpy())


def test_a_mel_spectrogram_is_a_window():
    def mel(x):
        power = torch.stft(x, 400, 160, window=hann(400), return_complex=True)[..., :-1].abs() ** 2
        return (randn(20, 201).abs() @ power).clamp(min=1e-10).log10()

    lowered(mel, (1, 1600))
    found = sc.analyze(Lambda(mel), (1, 16000))
    # The first tap of a Hann window is zero.
    assert (found.stride, found.receptive_field, found.context) == ((160,), (399,), ((199, 40),))
    for samples, verdict in ((160, "proved"), (80, "refuted")):
        claim = sc.Equivariance(sc.Shift(samples), interior=True)
        assert sc.check(Lambda(mel), claim, (1, 1600)).verdict == verdict


@pytest.mark.parametrize(("window", "latency"), [(torch.hamming_window, 15), (torch.hann_window, 14)])
def test_the_latency_of_a_round_trip(window, latency):
    def masked(x):
        taper = window(16, dtype=x.dtype)
        z = torch.stft(x[:, 0], 16, 4, window=taper, pad_mode="constant", return_complex=True)
        return torch.istft(z * z.abs().sigmoid(), 16, 4, window=taper)[:, None]

    reads = torch.autograd.functional.jacobian(masked, randn(1, 1, 48)).reshape(48, 48).abs() > 1e-14
    assert max(int(row.nonzero().max()) - i for i, row in enumerate(reads)) == latency
    assert sc.analyze(Lambda(masked), (1, 1, 48)).latency == (latency,)
    assert sc.prove(Lambda(masked), sc.Equivariance(sc.Shift(4), interior=True), (1, 1, 96)).verdict == "proved"


def test_windows_may_slide_along_the_frequencies_of_a_signal():
    kernel = randn(1, 1, 3, 2)

    def filtered(x):
        return torch.conv2d(torch.nn.functional.pad(spectrum(x, center=False).abs()[:, None], (1, 0)), kernel)[:, 0]

    lowered(filtered, SIGNAL)
    assert sc.prove(Lambda(filtered), sc.Causal(latency=6), (2, 1, None)).verdict == "proved"


@pytest.mark.parametrize("value", [lambda z: 0, lambda z: 1 - 2j, lambda z: z.abs()[:, 1], lambda z: z[:, 2] * 1j])
def test_a_bin_is_overwritten(value):
    def overwritten(x):
        z = torch.stft(x, 8, 4, window=torch.hamming_window(8, dtype=x.dtype), return_complex=True)
        z[:, 0] = value(z)
        z[:, 3].zero_()
        return torch.cat([z.real[:, :1], z], 1)

    lowered(overwritten, (2, 24))
