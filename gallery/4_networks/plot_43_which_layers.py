"""
Which layers make a ResNet shift-sensitive?
===========================================

A trained ResNet-18 is :doc:`not shift invariant <plot_40_trained_resnet>`. :func:`~symconv.measure` tells by how much,
and through which layers. Here a frame of 224x224 slides over three photographs, by each of the 31 shifts of one period.
"""

import copy

import matplotlib.pyplot as plt
import numpy as np
import timm
import torch
from skimage import data, transform
from torch import nn

import symconv as sc

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
mean, spread = (np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
squares = data.chelsea()[:, 90:390], data.coffee()[:, 100:500], data.rocket()[:, 100:527]
photos = np.stack([(transform.resize(square, (256, 256)) - mean) / spread for square in squares])
photos = torch.tensor(photos, dtype=torch.float32).permute(0, 3, 1, 2)

claim = sc.Invariance(sc.Shift(axes=-1))
plain = sc.measure(model, claim, photos, shape=(1, 3, 224, 224))
plain.plot(show="layers")
plt.show()
print(plain)

# %%
# The layers with a stride lead, among them the 1x1 convolutions of the shortcuts, which simply drop three pixels of
# four. They alias: each samples a map too coarsely for what is in it. Padding adds less, but it does so in every block.
#
# Blurring before each stride
# ---------------------------
#
# The textbook cure is a low-pass filter before each subsampling, as in Zhang's "Making Convolutional Networks
# Shift-Invariant Again". He trains his networks with the filters in place. Here they go into the trained one, and the
# first convolution is left alone.


def blur(channels, stride=1):
    layer = nn.Conv2d(channels, channels, 3, stride, 1, groups=channels, bias=False, padding_mode="reflect")
    taps = torch.tensor([1.0, 2.0, 1.0]) / 4
    layer.weight.data = torch.outer(taps, taps).repeat(channels, 1, 1, 1)
    return layer


smooth = copy.deepcopy(model)
smooth.maxpool = nn.Sequential(nn.MaxPool2d(3, 1, 1), blur(64, stride=2))
for stage in smooth.layer2, smooth.layer3, smooth.layer4:
    for parent, name in (stage[0], "conv1"), (stage[0].downsample, "0"):
        strided = getattr(parent, name)
        setattr(parent, name, nn.Sequential(blur(strided.in_channels), strided))

blurred = sc.measure(smooth, claim, photos, shape=(1, 3, 224, 224))
print(blurred)

figure, (by_shift, by_depth) = plt.subplots(1, 2, figsize=(10, 3.7), layout="constrained")
for name, found in {"as trained": plain, "blurred": blurred}.items():
    by_shift.plot(range(1, 32), list(found.by_element.values()), marker=".", label=name)
    blocks = {row.name: row.error for row in found.layers if row.name.endswith(("act1", "act2"))}
    by_depth.plot(list(blocks.values()), marker=".")
by_shift.set(title="The logits", xlabel="shift in pixels", ylabel="relative error", ylim=(0, None))
by_depth.set(title="The maps inside", xlabel="ReLU, in order", ylabel="relative error", ylim=(0, None))
by_shift.legend(frameon=False)
plt.show()

# %%
# The blurred network is steadier, but it is another function, and would have to be trained again. That too can be
# measured:

print(sc.measure(smooth, sc.Agrees(model), photos, shape=(1, 3, 224, 224)))
