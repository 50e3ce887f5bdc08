"""The quicker kernels give what PyTorch's own choice does."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from symconv.runtimes.kernels import Sliding  # noqa: E402
from symconv.runtimes.pytorch import TorchRuntime  # noqa: E402


@pytest.mark.parametrize("seed", range(40))
def test_a_transposed_convolution_by_phases(seed):
    rng, generator = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    sides, outputs = [(70, 64), (2, 50, 48), (5, 30, 32)][seed % 3], [3, 5][seed % 2]
    size, stride = (tuple(rng.integers(1, most, len(sides)).tolist()) for most in (5, 4))
    before, after = (tuple(rng.integers(0, [min(n, 2 + k) for k, n in enumerate(size)]).tolist()) for _ in range(2))
    shapes = (2, 4, *sides), (4, outputs, *size), (outputs,)
    x, kernel, bias = (torch.randn(shape, generator=generator) for shape in shapes)
    if seed % 5 == 0:
        x[0, 3, 1, 6] = torch.nan
    ones = (1,) * len(sides)
    whole = torch.convolution(x, kernel, bias, stride, [0] * len(sides), ones, True, [0] * len(sides), 1)
    expected = whole[..., *(slice(start, -stop or None) for start, stop in zip(before, after, strict=True))]
    sliding = Sliding(size, stride, ones, before, after)
    found = TorchRuntime(np.dtype(np.float32)).scattered(x, kernel, bias, sliding=sliding, groups=1)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0, equal_nan=True)
