"""The quicker kernels give what PyTorch's own choice does."""

import pytest

torch = pytest.importorskip("torch")

from symconv.runtimes.cpu_convolutions import Settings, convolution  # noqa: E402


@pytest.mark.parametrize("spoiled", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("sides", "size", "stride", "padding"),
    [
        ((70, 64), (3, 4), (2, 3), (1, 0)),
        ((70, 64), (2, 1), (3, 1), (0, 0)),
        ((5, 30, 32), (3, 2, 5), (2, 2, 1), (2, 0, 1)),
    ],
)
def test_the_same_as_pytorch(sides, size, stride, padding, transposed, spoiled):
    generator = torch.Generator().manual_seed(0)
    shapes = (2, *sides, 4), (4, 3, *size) if transposed else (3, 4, *size), (3,)
    x, kernel, bias = (torch.randn(shape, generator=generator) for shape in shapes)
    if spoiled:
        x[0, 3, 6] = torch.nan
    settings = Settings(stride, padding, (1,) * len(sides), transposed, (0,) * len(sides), 1)
    arguments = x.movedim(-1, 1), kernel, bias
    found, expected = convolution(*arguments, settings), torch.convolution(*arguments, *settings)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0, equal_nan=True)
