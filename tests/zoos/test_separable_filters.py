"""Kornia's separable filters commute with every turn, although none of their steps does."""

import pytest

import symconv as sc

filters = pytest.importorskip("kornia.filters")


def blur(x, sigma=(1.5, 1.5), size=5):
    return filters.gaussian_blur2d(x, (size, size), sigma)


FILTERS = {
    "gaussian": blur,
    "box": lambda x: filters.box_blur(x, 3, separable=True),
    "unsharp mask": lambda x: filters.unsharp_mask(x, (5, 5), (1.5, 1.5)),
    "difference of gaussians": lambda x: blur(x) - blur(x, (2.0, 2.0), 9),
    "sobel of a blur": lambda x: filters.sobel(blur(x)),
}


@pytest.mark.parametrize("shape", [(1, 3, 96, 128), (2, 3, 512, 640)])
@pytest.mark.parametrize("name", FILTERS)
def test_it_is_proved_at_any_size(name, shape):
    assert sc.prove(FILTERS[name], sc.Equivariance(sc.D4), shape).verdict == "proved"


def test_two_widths_are_refuted():
    assert sc.check(lambda x: blur(x, (1.0, 1.5)), sc.Equivariance(sc.D4), (1, 1, 8, 8)).verdict == "refuted"
    assert sc.prove(lambda x: blur(x, (1.0, 1.5)), sc.Equivariance(sc.D4), (1, 3, 512, 512)).verdict == "unknown"
