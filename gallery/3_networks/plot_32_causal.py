"""
Which layer lets a causal model see the future?
===============================================

Each convolution of this audio stack is padded on the left only, so the stack looks causal. The lookahead after each
layer shows where that ends.
"""

from collections import OrderedDict

import matplotlib.pyplot as plt
import torch
from torch import nn

import symconv as sc


def causal(inputs, outputs, dilation):
    pad, conv = nn.ConstantPad1d((2 * dilation, 0), 0), nn.Conv1d(inputs, outputs, 3, dilation=dilation)
    return nn.Sequential(OrderedDict(pad=pad, conv=conv, act=nn.Tanh()))


def stack(upsampling):
    torch.manual_seed(0)
    layers = OrderedDict(
        stem=causal(1, 8, 1),
        down=nn.Sequential(OrderedDict(pad=nn.ConstantPad1d((3, 0), 0), conv=nn.Conv1d(8, 8, 4, stride=4))),
        middle=causal(8, 8, 2),
        up=nn.Upsample(scale_factor=4, mode=upsampling),
        head=causal(8, 1, 1),
    )
    return nn.Sequential(layers).double()


shape = (1, 1, 64)
geometry = sc.analyze(stack("linear"), shape)
print(geometry.table())
culprit = next(layer for layer in geometry.layers if layer.lookahead[0] > 0)
print(f"\n{culprit.name} ({culprit.kind}) reads {culprit.lookahead[0]} samples ahead.")

# %%
# Linear interpolation blends each frame with the next one. Repeating each frame does not.

print("With nearest upsampling, the lookahead is", sc.analyze(stack("nearest"), shape).lookahead[0])

figure, (bars, *maps) = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
layers = [layer for layer in geometry.layers if layer.kind != "ConstantPad1d"]
bars.barh([layer.name for layer in layers], [layer.lookahead[0] for layer in layers], color="C3")
bars.set(title="Lookahead after each layer", xlabel="input samples", xticks=range(geometry.lookahead[0] + 1))
bars.invert_yaxis()
signal = torch.randn(shape, dtype=torch.float64)
for ax, upsampling in zip(maps, ("linear", "nearest"), strict=True):
    outputs, inputs = torch.autograd.functional.jacobian(stack(upsampling), signal).squeeze().nonzero().T
    for chosen, colour, label in ((inputs <= outputs, "0.65", "past and present"), (inputs > outputs, "C3", "future")):
        ax.scatter(inputs[chosen], outputs[chosen], s=7, marker="s", color=colour, label=label)
    ax.set(title=f"What outputs read: {upsampling}", xlabel="input sample", ylabel="output sample")
    ax.set(aspect="equal", ylim=(64, -1))
maps[0].legend(frameon=False, loc="upper right")
plt.show()
