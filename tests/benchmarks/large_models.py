"""Published architectures with seeded weights, for the benchmarks of sweeps."""

import torch
from torch import nn
from torch.nn import functional as F

from tests.tiling.modules import Around


def enlivened(model):
    """With weights scaled to keep the signal alive, so that the deep levels bear on the output as trained ones do."""
    for weights in model.parameters():
        if weights.ndim > 1:
            nn.init.kaiming_normal_(weights)
    return model.eval().requires_grad_(False)


def monai_unet(ndim, **options):
    from monai.networks.nets import UNet

    torch.manual_seed(0)
    return enlivened(UNet(ndim, 1, 2, (16, 32, 64, 128, 256), (2, 2, 2, 2), **options))


def block(inputs, outputs):
    first, second = (nn.Conv2d(count, outputs, 3, padding=1, bias=False) for count in (inputs, outputs))
    return nn.Sequential(first, nn.BatchNorm2d(outputs), nn.ReLU(True), second, nn.BatchNorm2d(outputs), nn.ReLU(True))


class UNet(nn.Module):
    """A decoder of nearest upsampling and two convolutions a level, on the maps that ``stages`` make in turn."""

    def __init__(self, stages, channels, widths):
        super().__init__()
        skips = [*channels[-2::-1], 0]
        self.stages = nn.ModuleList(stages)
        self.ups = nn.ModuleList(map(block, map(sum, zip([channels[-1], *widths], skips, strict=False)), widths))
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, x):
        skips = [x := stage(x) for stage in self.stages][:-1]
        for up in self.ups:
            x = F.interpolate(x, scale_factor=2)
            x = up(torch.cat([x, skips.pop()], 1) if skips else x)
        return self.head(x)


def batch_norm_unet():
    torch.manual_seed(0)
    channels = [16, 32, 64, 128, 256]
    downs = [nn.Sequential(nn.MaxPool2d(2), block(count, 2 * count)) for count in channels[:-1]]
    return enlivened(UNet([block(1, 16), *downs], channels, channels[-2::-1]))


def resnet34_unet():
    from torchvision.models import resnet34

    torch.manual_seed(0)
    net = resnet34()
    stages = [nn.Sequential(net.conv1, net.bn1, net.relu), nn.Sequential(net.maxpool, net.layer1)]
    return enlivened(
        UNet([*stages, net.layer2, net.layer3, net.layer4], [64, 64, 128, 256, 512], [256, 128, 64, 32, 16])
    )


class Dense(nn.Module):
    """ESRGAN's residual dense block."""

    def __init__(self, width):
        super().__init__()
        growth = width // 2
        self.convs = nn.ModuleList(
            nn.Conv2d(width + n * growth, width if n == 4 else growth, 3, padding=1) for n in range(5)
        )

    def forward(self, x):
        maps = [x]
        for conv in self.convs[:-1]:
            maps.append(F.leaky_relu(conv(torch.cat(maps, 1)), 0.2))
        return x + 0.2 * self.convs[-1](torch.cat(maps, 1))


def esrgan(width=64):
    """Its 23 blocks, and so its receptive field, at any width."""

    def conv(inputs=width, outputs=width):
        return nn.Conv2d(inputs, outputs, 3, padding=1)

    torch.manual_seed(0)
    blocks = (Around(lambda x, inner: x + 0.2 * inner(x), nn.Sequential(*map(Dense, [width] * 3))) for _ in range(23))
    trunk = Around(lambda x, inner: x + inner(x), nn.Sequential(*blocks, conv()))
    ups = (layer for _ in range(2) for layer in (nn.Upsample(scale_factor=2), conv(), nn.LeakyReLU(0.2)))
    model = nn.Sequential(conv(inputs=3), trunk, *ups, conv(), nn.LeakyReLU(0.2), conv(outputs=3))
    return model.eval().requires_grad_(False)


def vae_decoder():
    """That of Stable Diffusion."""
    from diffusers import AutoencoderKL

    torch.manual_seed(0)
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    vae = AutoencoderKL(block_out_channels=[128, 256, 512, 512], layers_per_block=2, **blocks)
    return vae.decoder.eval().requires_grad_(False)
