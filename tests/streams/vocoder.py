"""The generator of HiFi-GAN; with the default width it is the size of its V2."""

import torch
from torch import nn


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Mean(nn.ModuleList):
    def forward(self, x):
        return sum(branch(x) for branch in self) / len(self)


def residual(width, size, dilation):
    convolutions = (nn.Conv1d(width, width, size, dilation=d, padding=d * (size // 2)) for d in (dilation, 1))
    return Residual(*(layer for convolution in convolutions for layer in (nn.LeakyReLU(0.1), convolution)))


def hifi_gan(width=128, factors=(8, 8, 2, 2), sizes=(3, 7, 11)):
    torch.manual_seed(0)
    layers = [nn.Conv1d(80, width, 7, padding=3)]
    for factor in factors:
        layers += [nn.LeakyReLU(0.1), nn.ConvTranspose1d(width, width // 2, 2 * factor, factor, factor // 2)]
        width //= 2
        layers.append(Mean(nn.Sequential(*(residual(width, size, d) for d in (1, 3, 5))) for size in sizes))
    model = nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(width, 1, 7, padding=3), nn.Tanh())
    return model.eval().requires_grad_(False)
