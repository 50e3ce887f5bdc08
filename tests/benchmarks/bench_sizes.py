"""Proofs for every size, beside one random trial at each size of a period, and how their time grows."""

import copy

import torch
from monai.networks.nets import BasicUNet, UNet

import symconv as sc
from tests.benchmarks.bench_networks import trial, trunk
from tests.benchmarks.timing import Row, best_time


def proof_time(model, period, shape):
    claim = sc.Equivariance(sc.Shift(*[period] * shape.count(None)), interior=True)

    def prove(fresh):
        assert sc.prove(fresh, claim, shape).verdict == "proved"

    return best_time(prove, repeats=3, setup=lambda: [copy.deepcopy(model)])


def run():
    resnet = trunk("resnet50").eval()
    theirs = best_time(lambda: [trial(resnet, (1, 3, side, side), 32) for side in range(224, 256)], repeats=1)
    ours = proof_time(resnet, 32, (1, 3, None, None))
    yield Row("prove a shift of ResNet-50's trunk at every size", ours, "a trial at each of 32 sizes", theirs, floor=2)

    for depth in (10, 100, 1000):
        seconds = proof_time(torch.nn.Sequential(*[torch.nn.Conv2d(1, 1, 3, padding=1)] * depth), 1, (1, 1, None, None))
        yield Row(
            f"prove a shift at every size, {depth:,} layers", seconds, note=f"{1e3 * seconds / depth:.1f} ms a layer"
        )

    for ndim in (1, 2, 3):
        unet = UNet(ndim, 1, 2, (4, 8, 16, 32, 64), (2, 2, 2, 2), num_res_units=2, norm="batch").eval()
        seconds = proof_time(unet, 16, (1, 1, *[None] * ndim))
        yield Row(f"prove a shift of a {ndim}-D U-Net at every size", seconds, note=f"{16**ndim:,} sizes in a period")

    for ndim in (1, 2, 3):
        seconds = proof_time(BasicUNet(ndim, 1, 2, norm="batch").eval(), 16, (1, 1, *[None] * ndim))
        yield Row(f"the same for a {ndim}-D U-Net that pads odd sizes", seconds, note="MONAI's BasicUNet")
