"""Ordinary calls that must not keep anyone waiting, although a careless way to answer them would."""

import sympy as sp
import torch
from torchvision import models

import symconv as sc
from tests.benchmarks.timing import Row, best_time

FLIP = sc.Equivariance(sc.Flip())


def run():
    torch.manual_seed(0)
    k = sp.Symbol("k", integer=True, positive=True)
    resnet50, resnet18 = models.resnet50(), models.resnet18()
    calls = {
        "print an unproved C4 claim on ResNet-50": lambda: str(
            sc.prove(resnet50, sc.Invariance(sc.C4), (1, 3, 224, 224))
        ),
        "try to prove a flip of ResNet-18, batch of 1": lambda: sc.prove(
            resnet18, sc.Invariance(sc.Flip()), (1, 3, 224, 224)
        ),
        "try to prove a flip of ResNet-18, batch of 64": lambda: sc.prove(
            resnet18, sc.Invariance(sc.Flip()), (64, 3, 224, 224)
        ),
        "refute a shift of the U-Net at 572x572": lambda: sc.check(
            sc.zoo.unet(), sc.Equivariance(sc.Shift(0, 1)), (572, 572)
        ),
        "print the geometry of an upsampling by 16,384": lambda: str(sc.analyze(sc.Upsample(2**14), (8, 8))),
        "search a window of 100k x 100k taps": lambda: sc.check(sc.Conv((100 * k, 100 * k)), FLIP),
        "search a function under Shift(2**k, k**k)": lambda: sc.check(abs, sc.Equivariance(sc.Shift(2**k, k**k))),
    }
    for work, call in calls.items():
        yield Row(work, best_time(call, 2))
