import numpy as np
import pytest

import symconv as sc


def parameters(model):
    return sum(np.prod(unknown.shape, dtype=int) for unknown in model.graph(None).unknowns)


@pytest.mark.parametrize(
    ("model", "shape", "output", "period"),
    [
        (sc.zoo.unet(), (572, 572), (2, 388, 388), 16),
        (sc.zoo.unet(depth=2, width=2, ndim=3), (44, 44, 48), (2, 4, 4, 8), 4),
        (sc.zoo.padded_unet(depth=4, in_channels=3), (3, 32, 48), (32, 48), 16),
        (sc.zoo.resnet18(), (3, 224, 224), (512, 7, 7), 32),
        (sc.zoo.wavenet(), (2000,), (2000,), 1),
        (sc.zoo.p4_net(), (8, 8), (4, 4, 4), 2),
    ],
    ids=["unet", "unet in 3-D", "padded_unet", "resnet18", "wavenet", "p4_net"],
)
def test_shapes_and_periods(model, shape, output, period):
    assert model.graph(shape).output_layout.shape == output
    assert set(sc.analyze(model, shape).period) == {period}


def test_the_sizes_are_those_of_the_originals():
    assert parameters(sc.zoo.unet()) == 31_030_658
    # torchvision's count, less its classifier and the scales of its batch norms.
    assert parameters(sc.zoo.resnet18()) == 11_689_512 - 513_000 - 4_800
    assert sc.analyze(sc.zoo.resnet18()).receptive_field == (435, 435)


def test_wavenet_is_causal():
    geometry = sc.analyze(sc.zoo.wavenet(depth=5))
    assert (geometry.lookahead, geometry.receptive_field) == ((0,), (32,))


@pytest.mark.parametrize("group", [sc.C4, sc.D4], ids=repr)
def test_the_p4_network_commutes_with_its_group_at_even_sizes_only(group):
    model, claim = sc.zoo.p4_net(width=1, group=group), sc.Equivariance(group)
    assert sc.prove(model, claim, (8, 8)).verdict == "proved"
    assert sc.check(model, claim, (7, 7)).verdict == "refuted"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"depth": 0}, "depth=0"), ({"depth": 10**9}, "fewer levels"), ({"width": 1.5}, "width=1.5")],
)
def test_a_mistake_is_explained(options, message):
    for build in (sc.zoo.unet, sc.zoo.wavenet):
        with pytest.raises(sc.SymconvError, match=message):
            build(**options)
