"""Joins, and padding of which only one end meets the other run's, held against plain evaluation."""

import itertools
import random

import numpy as np
import pytest

import symconv as sc
from symconv.claims.tiles import Placement
from symconv.graph.primitives import Join
from symconv.proofs.tiles import prove_tiles
from tests.proofs.building import E, P, S, conv, crop, every, fixed, pad

MODES = ("constant", "reflect", "replicate", "circular")


def join(*pieces):
    return fixed(Join(0), *pieces, rank=1)


def random_layer(draw):
    kernel = draw.choice([[1, 2, 1], [1, 1], [1, 3], [2]])
    return draw.choice(
        [
            S(pad(draw.randrange(3), draw.randrange(3), draw.choice(MODES)), conv(kernel)),
            S(pad(1, 1, fill=draw.randrange(2)), conv([1, 2, 1]), sc.Abs()),
            crop(draw.randrange(2), draw.randrange(2)),
            pad(1, -1, "circular"),
            every(2),
            join(crop(0, 3), S(crop(3, 0), conv(kernel))),
            join(crop(0, 4), sc.Identity(), crop(4, 0)),
            join(S(crop(0, 2), conv(kernel)), S(crop(2, 0), conv(kernel[::-1]))),
        ]
    )


def random_models(count):
    draw = random.Random(0)
    return [(S(*(random_layer(draw) for _ in range(draw.randint(1, 3)))), draw) for _ in range(count)]


def test_what_is_proved_of_a_tile_is_so():
    image, proved, refused = np.random.default_rng(0).integers(-99, 99, 30), 0, 0
    for model, draw in random_models(150):
        whole, side = model(image), draw.randrange(22, 29)
        for start in (0, 2, 30 - side):
            tile = model(image[start : start + side])
            graphs = model.graph((30,)), model.graph((side,))
            for first, offset in itertools.product({0, 1, len(tile) // 2, len(tile) - 2}, {start, start // 2}):
                keep = range(first, first + 2)
                if prove_tiles(*graphs, [[Placement(start, keep, first + offset)]]) is None:
                    assert tile[first : first + 2].tolist() == whole[first + offset : first + offset + 2].tolist()
                    proved += 1
                else:
                    refused += 1
    assert min(proved, refused) > 300


@pytest.mark.parametrize("claim", [E(sc.Flip()), E(sc.Flip(), margin=3), E(sc.Shift(2), interior=True), E(sc.Roll(2))])
def test_what_is_proved_across_joins_is_not_refuted(claim):
    proved = [model for model, _ in random_models(100) if sc.prove(model, claim, 24).verdict == "proved"]
    assert len(proved) > 3
    assert {sc.search(model, claim, 24, max_examples=4).verdict for model in proved} == {"unknown"}


@pytest.mark.parametrize("mode", MODES[:3])
def test_a_tile_shares_the_padding_at_the_end_that_it_shares(mode):
    model = S(pad(2, 2, mode), conv([1, 2, 3, 4, 5]))
    graphs = model.graph((20,)), model.graph((8,))

    def is_exact(start, keep):
        return prove_tiles(*graphs, [[Placement(start, keep, start + keep.start)]]) is None

    assert is_exact(0, range(6)) and is_exact(12, range(2, 8)) and is_exact(5, range(2, 6))
    assert not any([is_exact(0, range(7)), is_exact(12, range(1, 8)), is_exact(5, range(1, 6))])


def test_padding_is_compared_pixel_by_pixel_anywhere_but_only_up_to_a_length():
    def is_exact(amount, side, tile):
        model = pad(0, amount, "replicate")
        last = Placement(side - tile, range(tile + amount), side - tile)
        return prove_tiles(model.graph((side,)), model.graph((tile,)), [[last]]) is None

    assert is_exact(2, 10**9, 10**8) and not is_exact(10**9, 8, 4)


def test_a_flip_exchanges_the_pieces_of_a_join():
    def mirrored(last):
        return join(S(crop(0, 3), conv([1, 2])), P(sc.Identity(), sc.Abs()), S(crop(3, 0), conv(last)))

    assert [sc.prove(mirrored(last), E(sc.Flip()), 10**6).verdict for last in ([2, 1], [1, 2])] == ["proved", "unknown"]
