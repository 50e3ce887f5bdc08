"""
How can any kernel be made to turn with the image?
==================================================

Apply it in every orientation. Turning the image then turns each response and moves it to another channel, and symconv
proves that for all weights, through any number of layers.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Pooled"

network = sc.Sequential(sc.LiftConv((3, 3), sc.C4), sc.ReLU(), sc.GroupConv((3, 3), sc.C4))
print(sc.check(network, sc.Equivariance(sc.C4, channels="any")))

# %%
# Each response to the turned image is a response to the upright one, turned. Pooling over the orientations leaves one
# channel, which simply turns.

sobel = np.array([[-1, -2, -1], [0, 0, 0], [1, 2, 1]])
lift = sc.Sequential(sc.LiftConv((3, 3), sc.C4, weights=sobel), sc.ReLU())
turn = sc.Rot90()
sources = sc.check(lift, sc.Equivariance(turn, channels="any")).channel_map[turn]

image = np.pad(~data.horse(), ((36, 36), (0, 0)))[::5, ::5].astype(int)
figure, axes = plt.subplots(2, 5, figsize=(11, 5.2), layout="constrained")
upright = [f"Channel {channel}" for channel in range(4)]
turned = [f"Channel {channel}:\nchannel {source}, turned" for channel, source in enumerate(sources)]
for row, picture, titles in zip(axes, [image, turn(image)], [upright, turned], strict=True):
    responses = lift(picture)
    for axis, response, title in zip(
        row, [*responses, sc.GroupPool(sc.C4)(responses)], [*titles, "Pooled"], strict=True
    ):
        axis.imshow(response, cmap="gray_r")
        axis.set(title=title, xticks=[], yticks=[])
axes[0, 0].set_ylabel("Upright image")
axes[1, 0].set_ylabel("Turned image")

# %%
# Channels can move in other ways. A Sobel gradient turns as a vector, with a change of sign.

gradient = sc.Conv(weights=np.array([[sobel], [sobel.T]]), out_channels=2)
print(sc.check(gradient, sc.Equivariance(turn, channels=[[0, -1], [1, 0]])))

plt.show()
