"""Measurements beside the loops that one would write by hand, and the table of layers beside the totals."""

import math

import torch
from torch import nn
from torchvision.models import resnet18

import symconv as sc
from tests.benchmarks.timing import Row, best_time
from tests.tiling.modules import unet


@torch.inference_mode()
def by_hand(pairs):
    """The error, the largest gap and the consistency of some (actual, expected) outputs."""
    gaps = norms = worst = same = count = 0
    for actual, expected in pairs():
        gap, agree = actual - expected, actual.argmax(1) == expected.argmax(1)
        gaps, norms = gaps + float(gap.square().sum()), norms + float(expected.square().sum())
        worst, same, count = max(worst, float(gap.abs().max())), same + int(agree.sum()), count + agree.numel()
    return math.sqrt(gaps / norms), worst, same / count


def rows(work, measure, best, usual=None):
    found = []
    ours = best_time(lambda: found.append(measure()), 2)
    for beside, pairs, floor in ("the best loop by hand", best, 1), ("two passes for each pair", usual, 2):
        if pairs is not None:
            errors = []
            theirs = best_time(lambda pairs=pairs, errors=errors: errors.append(by_hand(pairs)[0]), 2)
            assert math.isclose(errors[0], found[0].error, rel_tol=1e-2)
            yield Row(f"Measure {work}", ours, beside, theirs, floor)
    table = best_time(lambda one: one.layers, 2, setup=lambda: (found.pop(),))
    yield Row(f"The table of layers for {work}", table, "the totals", ours, 1)


def shifts_of_a_resnet():
    model, photo = resnet18().eval(), torch.randn(1, 3, 224, 255)
    plain, *moved = (photo[..., 31 - shift : 255 - shift] for shift in range(32))

    def best():
        expected = model(plain)
        return ((actual, expected.expand_as(actual)) for actual in map(model, torch.cat(moved).split(8)))

    def usual():
        return ((model(frame), model(plain)) for frame in moved)

    claim = sc.Invariance(sc.Shift(axes=-1))
    return rows("ResNet-18 over 31 shifts", lambda: sc.measure(model, claim, photo, (224, 224)), best, usual)


def turns_of_a_small_classifier():
    blocks = (nn.Sequential(nn.Conv2d(a, b, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((3, 32), (32, 64)))
    model = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(64 * 64, 10)).eval()
    batches = torch.randn(1024, 3, 32, 32).split(64)

    def best():
        for x in batches:
            expected = model(x)
            yield from ((model(x.rot90(k, (2, 3))), expected) for k in (1, 2, 3))

    return rows(
        "a small classifier under C4, 1,024 images", lambda: sc.measure(model, sc.Invariance(sc.C4), batches), best
    )


def flips_of_a_unet():
    model, batches = unet(3, 16), torch.randn(16, 1, 256, 256).split(2)

    def best():
        return ((model(x.flip(-1)), model(x).flip(-1)) for x in batches)

    return rows("a U-Net under a flip, 16 images", lambda: sc.measure(model, sc.Equivariance(sc.Flip()), batches), best)


def run():
    torch.manual_seed(0)
    for case in shifts_of_a_resnet, turns_of_a_small_classifier, flips_of_a_unet:
        yield from case()
