"""Random networks of symconv's own layers, with positive weights so that no read cancels."""

import numpy as np

import symconv as sc


def random_layer(rng, ndim, modes):
    def sizes(low, high):
        return tuple(rng.integers(low, high + 1, ndim).tolist())

    def kernel(size):
        return rng.integers(1, 4, size)

    mode = str(rng.choice(modes))
    lopsided = [tuple(rng.integers(0, 4, 2).tolist()) for _ in range(ndim)]
    padding = ["same", "valid", "full", lopsided][rng.integers(4)]
    match rng.integers(8):
        case 0 | 1:
            return sc.Conv(weights=kernel(sizes(1, 4)), dilation=sizes(1, 2), padding=padding, mode=mode)
        case 2:
            return sc.Conv(weights=kernel(sizes(1, 4)), stride=sizes(1, 3), padding=padding, mode=mode)
        case 3:
            return [sc.MaxPool, sc.AvgPool][rng.integers(2)](
                sizes(2, 3), stride=sizes(1, 2), padding=padding, mode=mode
            )
        case 4:
            return sc.Upsample(sizes(1, 3), mode=str(rng.choice(["nearest", "linear"])))
        case 5:
            shape = {"stride": sizes(1, 3), "dilation": sizes(1, 2), "padding": int(rng.integers(2))}
            return sc.ConvTranspose(weights=kernel(sizes(1, 4)), **shape)
    conv = sc.Conv(weights=kernel((3,) * ndim), padding=["same", "valid"][rng.integers(2)], mode=mode)
    deep = sc.Sequential(sc.AvgPool((2,) * ndim), conv, sc.Upsample((2,) * ndim)) if rng.integers(2) else conv
    return sc.Parallel(sc.Identity(), deep, crop=True)


def random_network(seed, ndim=1, modes=("zeros",)):
    rng = np.random.default_rng(seed)
    return sc.Sequential(*(random_layer(rng, ndim, modes) for _ in range(rng.integers(1, 5))))
