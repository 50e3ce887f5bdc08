"""
Is a trained ResNet shift invariant?
====================================

It ends in a global average, so it is often said to be. Here a trained ResNet-18 looks at a photograph of a cat that
moves over a plain background, one pixel at a time.
"""

import matplotlib.pyplot as plt
import numpy as np
import timm
import torch
from skimage import data, transform

import symconv as sc

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
shape = (1, 3, 224, 224)
geometry = sc.analyze(model, shape)
print(geometry)

# %%
# Its strides make it repeat only every 32 pixels, and padding reaches every pixel of its last map. So there is no
# proof for a shift by 1 pixel, and none for a shift by 32.

for shift in (1, 32):
    print(sc.prove(model, sc.Invariance(sc.Shift(0, shift)), shape), end="\n\n")

# %%
# The photograph shows both causes. Nothing of it leaves the frame.

photo = transform.resize(data.chelsea()[:, 90:390], (128, 128))
mean, spread = (np.array(model.pretrained_cfg[key]) for key in ("mean", "std"))
shifts = range(65)
frames = np.zeros((len(shifts), 224, 224, 3))
for shift in shifts:
    frames[shift, 48:176, 16 + shift : 144 + shift] = (photo - mean) / spread
with torch.no_grad():
    logits = model(torch.tensor(frames, dtype=torch.float32).permute(0, 3, 1, 2))
best = int(logits.mean(0).argmax())
chances = logits.softmax(1)[:, best].numpy()
name = timm.data.ImageNetInfo().index_to_description(best)
period = geometry.period[1]

figure, (picture, curve, overlay) = plt.subplots(
    1, 3, figsize=(12, 3.7), width_ratios=(1, 1.4, 1.4), layout="constrained"
)
picture.imshow((frames[0] * spread + mean).clip(0, 1))
picture.annotate("", (208, 112), (144, 112), arrowprops={"arrowstyle": "->", "color": "white", "linewidth": 2})
picture.set(title="The cat moves 64 pixels", xticks=[], yticks=[])
curve.plot(shifts, chances, color="0.2")
curve.set(title="Strides: every pixel matters", xlabel="shift in pixels", ylabel=f"probability of {name}")
curve.set_xticks(shifts[::16])
for start in (0, period):
    overlay.plot(chances[start : start + period + 1], label=f"shifts {start} to {start + period}")
overlay.set(title="Padding: the two periods are alike, not equal", xlabel="shift within the period")
overlay.set_xticks(range(0, period + 1, 8))
overlay.sharey(curve)
overlay.legend(frameon=False)
plt.show()
