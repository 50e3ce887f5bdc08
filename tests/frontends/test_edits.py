"""Edited copies of PyTorch models."""

import copy
import pickle

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.edits import Edit
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from tests.pytorch.lowering import torch

nn, F = torch.nn, torch.nn.functional
SHAPE = (1, 2, 16, 16)
IMAGE = torch.tensor(np.random.default_rng(0).normal(size=SHAPE), dtype=torch.float32)


class Functional(nn.Module):
    def __init__(self, size=3, padding=1):
        super().__init__()
        self.register_buffer("taps", torch.arange(4.0 * size**2).reshape(2, 2, size, size) / size**2)
        self.padding = padding

    def forward(self, x):
        return F.conv2d(x, self.taps.square(), padding=self.padding)


def edited(source, edits):
    model, shape = open_model(source, SHAPE, Usage())
    model.graph(shape)
    return model.edited(edits)


PADDED = [
    nn.Conv2d(2, 2, 3, padding=1),
    nn.Conv2d(2, 2, 3, padding="same", dilation=2),
    nn.utils.parametrizations.weight_norm(nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect")),
    Functional(),
    Functional(4, "same"),
    nn.MaxPool2d(3, 2, 1),
    nn.AvgPool2d(3, 1, 1, count_include_pad=False),
    nn.ConvTranspose2d(2, 2, 4, 2, 1),
    nn.ConvTranspose2d(2, 2, 3, 2, 1, output_padding=1),
    nn.ConvTranspose2d(2, 2, 3, 1, 2, dilation=2),
    nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(2, 2, 2)),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("layer", PADDED)
def test_other_padding(layer):
    net = layer if isinstance(layer, nn.Sequential) else nn.Sequential(layer)
    before = net(IMAGE)
    roll, shift = sc.Equivariance(sc.Roll(2, 2)), sc.Equivariance(sc.Shift(2, 2))
    assert {sc.prove(net, claim, SHAPE).verdict for claim in (roll, shift)} == {"unknown"}

    circular = edited(net, {"0": Edit(mode="circular")}).source
    assert sc.prove(circular, roll, SHAPE).verdict == "proved"
    height, width = before.shape[2:]
    torch.testing.assert_close(circular(IMAGE), net(IMAGE.tile(3, 3))[..., height : 2 * height, width : 2 * width])

    assert sc.prove(edited(net, {"0": Edit(unpadded=True)}).source, shift, SHAPE).verdict == "proved"
    assert torch.equal(net(IMAGE), before)


def test_the_calls_of_a_function_are_edited():
    circular = edited(lambda x: F.max_pool2d(x, 3, 1, 1), {"": Edit(mode="circular")}).source
    assert sc.prove(circular, sc.Equivariance(sc.Roll(1, 1)), SHAPE).verdict == "proved"


class Outer(Functional):
    def __init__(self):
        super().__init__()
        self.inner = Functional()

    def forward(self, x):
        return self.inner(super().forward(x))


def test_an_edit_leaves_a_layers_children_alone_and_can_be_edited_again():
    once = edited(Outer(), {"": Edit(unpadded=True)})
    twice = once.edited({"inner": Edit(unpadded=True), "": Edit(kernel=np.negative)})
    assert (once.source(IMAGE).shape[-1], twice.source(IMAGE).shape[-1]) == (14, 12)
    torch.testing.assert_close(twice.source(IMAGE), -once.source(IMAGE)[..., 1:-1, 1:-1])


def test_a_kernel_that_is_computed_gets_new_numbers_and_the_copy_pickles():
    net = nn.Sequential(Functional())
    symmetric = edited(net, {"0": Edit(kernel=lambda kernel: kernel + kernel[..., ::-1])}).source
    for model in (symmetric, copy.deepcopy(symmetric), pickle.loads(pickle.dumps(symmetric))):
        torch.testing.assert_close(model(IMAGE), net(IMAGE) + net(IMAGE.flip(-1)).flip(-1), atol=1e-4, rtol=0)
    assert sc.prove(symmetric, sc.Equivariance(sc.Flip()), SHAPE).verdict == "proved"


def test_all_the_numbers_of_a_layer_are_mapped():
    net = nn.Sequential(nn.Conv2d(2, 2, 3), nn.BatchNorm2d(2), Functional()).eval()
    net[1].running_mean += 0.3
    rounded = edited(net, dict.fromkeys("012", Edit(numbers=lambda x: np.round(4 * x) / 4))).source
    kernel, bias, taps = ((4 * x).round() / 4 for x in (net[0].weight, net[0].bias, net[2].taps.square()))
    expected = F.conv2d(F.conv2d(IMAGE, kernel, bias) - 0.25, taps, padding=1)
    torch.testing.assert_close(rounded(IMAGE), expected, atol=1e-2, rtol=0)
    assert net[1].running_mean[0] == 0.3


def test_training_the_copy_leaves_the_model_as_it_was():
    net = nn.Sequential(nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2), nn.MaxPool2d(3, 1, 1))
    before = copy.deepcopy(net.state_dict())
    trained = edited(net, {"2": Edit(mode="circular")}).source
    trained(IMAGE).sum().backward()
    torch.optim.SGD(trained.parameters(), lr=1).step()
    assert not torch.equal(trained[0].weight, before["0.weight"])
    torch.testing.assert_close(net.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("0", Edit(mode="circular"), r"0 \(ReLU\) cannot be edited: it calls no convolution"),
        ("1", Edit(size=(3, 3), padding=(1, 1)), r"1 \(ConvTranspose2d\) cannot be edited"),
        ("2", Edit(mode="circular"), "2 cannot be edited: it is no layer"),
    ],
)
def test_a_layer_that_cannot_be_edited_is_named(name, edit, words):
    with pytest.raises(sc.SymconvError, match=words):
        edited(nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(2, 2, 2)), {name: edit})
