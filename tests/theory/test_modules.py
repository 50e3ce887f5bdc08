"""The floor and the parameter count of PyTorch modules."""

import numpy as np
import pytest

import symconv as sc
from tests.theory.test_floor import spread

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.a, self.b, self.function = nn.Conv2d(1, 1, 1), nn.Conv2d(1, 1, 1), function

    def forward(self, x):
        return self.function(self, x)


def conv(inputs=1, outputs=1, size=2, **options):
    return nn.Conv2d(inputs, outputs, size, **options)


MODULES = {
    "padded": (lambda: nn.Sequential(conv(1, 2, padding=1), nn.BatchNorm2d(2), nn.Tanh(), conv(2, 2, padding=1)), True),
    "transposed": (lambda: nn.Sequential(conv(stride=2), nn.ConvTranspose2d(1, 1, 3, stride=2)), True),
    "nearest": (lambda: nn.Sequential(conv(), nn.Upsample(scale_factor=2)), True),
    "classifier": (lambda: nn.Sequential(conv(), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 2)), 0),
    "adaptive": (lambda: nn.Sequential(conv(), nn.AdaptiveMaxPool2d(2), nn.Flatten(), nn.Linear(4, 2)), False),
    "corners": (lambda: nn.Sequential(conv(), nn.Upsample(size=7, mode="bilinear", align_corners=True)), False),
    "shuffle": (lambda: nn.Sequential(conv(1, 4), nn.PixelShuffle(2)), False),
    "norm": (lambda: nn.Sequential(conv(1, 2), nn.GroupNorm(1, 2), nn.Softmax(1)), False),
    "filled": (lambda: nn.Sequential(nn.ConstantPad2d(1, 2.0), nn.ConstantPad2d(1, 3.0), conv()), True),
    "ramp": (lambda: Wrapped(lambda m, x: m.a(x) + torch.linspace(0, 1, x.shape[-1])), False),
    "by size": (lambda: Wrapped(lambda m, x: m.a(x) if x.shape[-1] > 4 else m.b(x)), True),
    "joined": (lambda: Wrapped(lambda m, x: torch.cat([m.a(x), m.b(x)[..., 1:]], -1)), True),
    "channels last": (lambda: Wrapped(lambda m, x: torch.cat([m.a(x), m.b(x)], 1).permute(0, 2, 3, 1)), True),
}


@pytest.mark.parametrize("name", MODULES)
def test_the_bound_against_what_the_module_tells_apart(name):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    build, is_sharp = MODULES[name]
    modules = [build().eval() for _ in range(3)]
    images = [torch.tensor(rng.random(shape) < 0.2).float() for shape in [(1, 1, 5, 5), (1, 1, 6, 4)] * 2]
    images += images[:1]
    targets = [rng.integers(-2, 3, modules[0](image).shape) for image in images]
    bound = sc.loss_floor(modules[0], images, targets).bound
    outputs = [torch.cat([m.double()(image.double()).ravel() for image in images]).tolist() for m in modules]
    reachable = spread(map(tuple, np.round(outputs, 10).T), np.concatenate([t.ravel() for t in targets]).tolist())
    assert bound == reachable if is_sharp else 0 < bound <= reachable


def test_a_module_has_conflicts():
    floor = sc.loss_floor(conv(size=1), torch.ones(1, 1, 1, 2), torch.tensor([[[[1.0, -1.0]]]]))
    assert floor.conflicts == [((0, (0, 0, 0), 1), (0, (0, 0, 1), -1))]


def test_a_linear_module_is_fitted_as_a_copy():
    torch.manual_seed(0)
    teacher, student = (nn.Sequential(conv(2, 3, padding=1), nn.AvgPool2d(2)) for _ in range(2))
    before = student[0].weight.clone()
    images = torch.randn(6, 2, 7, 7)
    floor = sc.loss_floor(student, images, teacher(images))
    assert torch.allclose(floor.best[0].weight, teacher[0].weight, atol=1e-5)
    assert torch.equal(student[0].weight, before)
    assert floor.best_loss < 1e-10


@pytest.mark.parametrize("function", [
    lambda m, x: m.a(x).relu(), lambda m, x: m.a(m.b(x)), lambda m, x: functional.conv2d(x, m.a.weight**2),
])  # fmt: skip
def test_a_module_that_is_not_linear_has_no_best(function):
    with pytest.raises(sc.SymconvError, match="not linear in its weights"):
        _ = sc.loss_floor(Wrapped(function), [np.ones((1, 1, 2, 2))], [-np.ones((1, 1, 2, 2))]).best


def test_an_opaque_layer_is_named():
    module = Wrapped(lambda m, x: torch.fft.fft2(x).real)
    with pytest.raises(sc.SymconvError, match="receptive fields are unknown"):
        sc.loss_floor(module, [np.ones((1, 1, 4, 4))], [np.ones((1, 1, 4, 4))])


def test_tied_parameters_count_once():
    layer = conv(2, 2, 3)
    assert sc.parameter_count(nn.Sequential(layer, nn.BatchNorm2d(2), layer)) == 38 + 4
    with pytest.raises(sc.SymconvError, match="lazy"):
        sc.parameter_count(nn.LazyConv2d(1, 3))


def test_stated_axes():
    floor = sc.loss_floor(nn.Linear(2, 1), [[[[1, 2], [3, 4], [1, 2]]]], [[[[1], [0], [-1]]]], axes=(1,))
    assert (floor.bound, floor.best_loss) == (2, 2)


def test_several_inputs():
    class Product(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv1d(1, 1, 1)

        def forward(self, a, b):
            return self.conv(a * b)

    images = [{"a": [[[1, 1, 1]]], "b": [[[2, 3, 2]]]}]
    assert (sc.loss_floor(Product(), images, [[1, 5, -1]]).bound, sc.parameter_count(Product())) == (2, 2)
