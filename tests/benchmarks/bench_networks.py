"""Geometry and proofs of PyTorch networks, beside one random trial of two forward passes."""

import copy

import torch
from monai.networks.nets import SegResNetDS
from torchvision import models

import symconv as sc
from tests.benchmarks.timing import Row, best_time


def trunk(name):
    return torch.nn.Sequential(*list(models.get_model(name).children())[:-2])


def small_stack():
    return torch.nn.Sequential(torch.nn.Conv2d(1, 8, 3), torch.nn.ReLU(), torch.nn.Conv2d(8, 8, 3, 2))


@torch.no_grad()
def trial(model, shape, shift):
    image = torch.randn(shape)
    return model(image), model(image.roll(shift, -1))


def row(verb, name, model, shape, shift, floor=None):
    """Each of our timings is on a fresh copy of the model, and the trial is on one that is warm."""
    model.eval()
    claim = sc.Equivariance(sc.Shift(*[shift] * (len(shape) - 2)), interior=True)

    def ours(fresh):
        if verb == "analyze":
            assert sc.analyze(fresh, shape).period[-1] == shift
        else:
            assert sc.prove(fresh, claim, shape).verdict == "proved"

    return Row(
        f"{verb}, {name} at {'x'.join(map(str, shape[2:]))}",
        best_time(ours, 5, lambda: (copy.deepcopy(model),)),
        "one random trial",
        best_time(lambda: trial(model, shape, shift), 2 if shape[-1] > 512 else 5),
        floor,
    )


def run():
    torch.manual_seed(0)
    resnet = trunk("resnet50")
    yield row("analyze", "ResNet-50 trunk", resnet, (1, 3, 224, 224), 32, floor=2)
    yield row("interior proof", "ResNet-50 trunk", resnet, (1, 3, 1024, 1024), 32, floor=10)
    yield row("analyze", "two convolutions", small_stack(), (1, 1, 32, 32), 2)
    yield row("analyze", "MobileNetV2 trunk", models.mobilenet_v2().features, (1, 3, 224, 224), 32)
    yield row("analyze", "EfficientNet-B0 trunk", models.efficientnet_b0().features, (1, 3, 224, 224), 32)
    yield row("analyze", "RegNetY-800MF trunk", trunk("regnet_y_800mf"), (1, 3, 224, 224), 32)
    yield row("analyze", "DenseNet-201 trunk", models.densenet201().features, (1, 3, 224, 224), 32)
    yield row("analyze", "3-D SegResNet", SegResNetDS(init_filters=8), (1, 1, 64, 64, 64), 8)

    classifier, claim = models.resnet18(), sc.Invariance(sc.Flip())
    seconds = best_time(lambda: sc.check(classifier, claim, (1, 3, 224, 224)).counterexample.image, 2)
    yield Row("check, a shrunk witness for ResNet-18 at 224x224", seconds)
    result = sc.prove(classifier, claim, (1, 3, 224, 224))
    yield Row("repairs for that", best_time(lambda: result.repairs, 1))
