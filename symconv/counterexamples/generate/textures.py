"""What inputs are painted with. A texture gives values between 0 and 1 on a grid of ``sides``."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from symconv.counterexamples.domain import Domain

Sides = tuple[int, ...]
Random = np.random.Generator


def _pick(options: Sequence[float], random: Random) -> float:
    return options[int(random.random() * len(options))]


def _place(sides: Sides, random: Random) -> tuple[int, ...]:
    """A position that favours corners, edges and the middle."""
    return tuple(
        int(_pick((0, n - 1, 0, n - 1, min(1, n - 1), max(n - 2, 0), n // 2, *[random.random() * n] * 4), random))
        for n in sides
    )


def _slope(sides: Sides, random: Random) -> np.ndarray:
    """Whole numbers that rise along an axis or a diagonal."""
    direction = random.integers(-1, 2, len(sides))
    direction[random.integers(len(sides))] = _pick((1, 1, -1, 2), random)
    rising = sum(step * index for step, index in zip(direction, np.indices(sides, sparse=True), strict=True))
    return rising - np.min(rising)


def impulse(sides: Sides, random: Random) -> np.ndarray:
    pattern = np.zeros(sides)
    pattern[_place(sides, random)] = 1
    return pattern


def scatter(sides: Sides, random: Random) -> np.ndarray:
    """Impulses in two opposite corners, on the edges and inside, which shrink at once however large the image."""
    pattern = np.zeros(sides)
    for axis, end in itertools.product(range(len(sides)), (0, -1)):
        place = [int(random.random() * n) for n in sides]
        pattern[tuple(place)] = pattern[(end,) * len(sides)] = pattern[(*place[:axis], end, *place[axis + 1 :])] = 1
    return pattern


def noise(sides: Sides, random: Random) -> np.ndarray:
    return random.random(sides)


def binary(sides: Sides, random: Random) -> np.ndarray:
    return (random.random(sides) < _pick((0.5, 0.5, 0.3, 0.7, 0.1, 0.9, 0.02), random)).astype(float)


def ties(sides: Sides, random: Random) -> np.ndarray:
    """A few levels, which are exact in binary."""
    steps = _pick((2, 2, 4, 8), random)
    return np.floor(random.random(sides) * (steps + 1)) / steps


def cluster(sides: Sides, random: Random) -> np.ndarray:
    """A small patch of ties on a blank ground."""
    pattern = np.zeros(sides)
    reach = int(_pick((1, 1, 2, 3), random))
    patch = pattern[tuple(slice(max(at - reach, 0), at + reach + 1) for at in _place(sides, random))]
    patch[...] = (binary if random.random() < 0.6 else ties)(patch.shape, random)
    return pattern


def step(sides: Sides, random: Random) -> np.ndarray:
    slope = _slope(sides, random)
    return (slope > random.random() * slope.max()).astype(float)


def plateaus(sides: Sides, random: Random) -> np.ndarray:
    pattern = np.zeros(sides)
    for _ in range(int(_pick((1, 1, 2, 3, 6), random))):
        corners = zip(_place(sides, random), _place(sides, random), strict=True)
        pattern[tuple(slice(min(ends), max(ends) + 1) for ends in corners)] = _pick((1, 1, 0.5, 0.25), random)
    return pattern


def stripes(sides: Sides, random: Random) -> np.ndarray:
    """Stripes, checks, a sawtooth or a ramp."""
    slope = _slope(sides, random)
    period = _pick((2, 2, 3, 4, 5, slope.max() + 2), random)
    return slope % period / (period - 1)


def blobs(sides: Sides, random: Random) -> np.ndarray:
    """Smooth hills, or the islands that they make."""
    pattern = random.random(tuple(2 + n // 6 for n in sides))
    for axis, n in enumerate(sides):
        at = np.linspace(0, pattern.shape[axis] - 1, n, endpoint=False)
        share = (at % 1).reshape(-1, *[1] * (len(sides) - axis - 1))
        pattern = pattern.take(at.astype(int), axis) * (1 - share) + pattern.take(at.astype(int) + 1, axis) * share
    return pattern if random.random() < 0.5 else (pattern > 0.5).astype(float)


def holes(sides: Sides, random: Random) -> np.ndarray:
    return 1 - (impulse if random.random() < 0.5 else cluster)(sides, random)


#: In the order that they are tried. Dense textures come back often, since they test every position at once.
TEXTURES: tuple[Callable[[Sides, Random], np.ndarray], ...] = (
    impulse, scatter, noise, binary, ties, cluster, step, noise, plateaus, binary, holes, stripes, ties, blobs, cluster,
    noise,
)  # fmt: skip
DENSE = TEXTURES.index(noise)


def paint(
    texture: int, shape: Sides, spatial: Sequence[int], domain: Domain, random: Random, *, plain: bool = False
) -> np.ndarray:
    """An image in texture number ``texture``. A ``plain`` one has no negative and no large values."""
    draw = TEXTURES[texture % len(TEXTURES)]
    sides = shape
    if draw is not impulse and len(spatial) < len(shape) and not plain and random.random() < 0.25:
        sides = tuple(n if axis in spatial else 1 for axis, n in enumerate(shape))  # grey: all channels tie
    pattern = np.broadcast_to(draw(sides, random), shape)
    if plain:
        return domain.scaled(pattern, domain.amplitudes[0])
    signs = random.random()
    if signs < 0.3:
        pattern = np.where(random.random(shape) < 0.5, pattern, -pattern)
    elif signs < 0.4:
        pattern = -pattern
    if domain.dtype.kind == "c":
        pattern = pattern * 1j if signs > 0.8 else pattern + 1j * draw(sides, random)
    return domain.scaled(pattern, _pick(domain.amplitudes, random))
