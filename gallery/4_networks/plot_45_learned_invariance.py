"""
An invariance that is learned, and one that is built in
=======================================================

Three small networks learn to tell brick, grass and gravel apart, from patches of three photographs. One sees the
patches upright, one sees them turned at random, and one has each filter in all four orientations and pools
over those.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from skimage import data, transform
from torch import nn
from torch.nn import functional as F

import symconv as sc

textures = [transform.rescale(photo, 0.5, anti_aliasing=True) for photo in (data.brick(), data.grass(), data.gravel())]
textures = torch.tensor(np.stack([(photo - photo.mean()) / photo.std() for photo in textures]), dtype=torch.float32)
patches = textures.unfold(1, 21, 4).unfold(2, 21, 4)  # (class, row, column, 21, 21)


def sample(rows, count):
    """Patches from some rows of the photographs, and their classes."""
    classes, columns = torch.randint(3, (count,)), torch.randint(patches.shape[2], (count,))
    return patches[classes, torch.randint(rows.start, rows.stop, (count,)), columns][:, None], classes


class Turned(nn.Conv2d):
    """Each filter in four orientations, of which the strongest counts."""

    def forward(self, x):
        bank = torch.stack([self.weight.rot90(k, (2, 3)) for k in range(4)], 1).flatten(0, 1)
        return F.conv2d(x, bank, stride=self.stride).unflatten(1, (-1, 4)).amax(2)


def network(conv, width):
    layers = conv(1, width, 5, stride=2, bias=False), nn.ReLU(), conv(width, width, 3, bias=False), nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 3))


torch.manual_seed(0)
held_out, classes = sample(range(45, 59), 256)
claim = sc.Invariance(sc.C4)
models = {"upright": network(nn.Conv2d, 16), "augmented": network(nn.Conv2d, 16), "built in": network(Turned, 8)}
steps, errors = range(0, 601, 50), {name: [] for name in models}
for name, model in models.items():
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps[-1])
    for step in range(steps[-1] + 1):
        if step in steps:
            errors[name].append(sc.measure(model, claim, held_out).error)
        x, y = sample(range(40), 32)
        if name == "augmented":
            x = torch.cat([part.rot90(k, (2, 3)) for k, part in enumerate(x.chunk(4))])
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
        schedule.step()

figure, ax = plt.subplots(figsize=(5.4, 3.9), layout="constrained")
for name, curve in errors.items():
    ax.plot(steps, curve, marker=".", label=name)
ax.set(title="How far the logits are from invariant", xlabel="training step", ylabel="error under quarter turns")
ax.legend(frameon=False)
plt.show()

# %%
# Augmentation teaches most of the invariance on patches like those that it saw. The claim is still refuted, since it is
# about every input. The third network has it by proof, and its error is rounding.

for name, model in models.items():
    found, result = sc.measure(model, claim, held_out), sc.check(model, claim, (1, 1, 21, 21))
    accuracy = (model(held_out).argmax(1) == classes).float().mean()
    print(
        f"{name:10} accuracy {accuracy:.0%}, same class after a turn {found.consistency:.1%}, "
        f"error {found.error:.1g}: {result.verdict}"
    )

# %%
# A proof covers only what it states. Between the quarter turns the third network is far from invariant too. There the
# pixels have to be interpolated, which blurs a texture, and the dashed line shows what that does by itself.

turns = [sc.Invariance(sc.Rotate(angle)) for angle in range(10, 181, 10)]
scenes = textures[:, None, 190:, :].unfold(3, 66, 38).movedim(3, 1).flatten(0, 1)  # with room for the frame to turn
figure, axes = plt.subplots(1, 3, figsize=(12, 3.5), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    sc.measure(model, turns, scenes, shape=(21, 21)).plot(ax, show="elements")
    ax.set_title(name)
    ax.get_legend().set_visible(name == "augmented")
plt.show()
