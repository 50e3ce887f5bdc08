"""
Does EnCodec see the future?
============================

EnCodec's encoder is built to be causal: each convolution is padded on the left only. But by default it pads by
reflection, which fills the time before the start with the samples after it. The weights here are untrained, since the
answer does not depend on them.
"""

import matplotlib.pyplot as plt
import torch
from transformers import EncodecConfig, EncodecModel

import symconv as sc

torch.manual_seed(0)
config = EncodecConfig()
encoder = EncodecModel(config).encoder.eval()
claim, shape = sc.Causal(sample_rate=config.sampling_rate), (1, 1, 3840)
result = sc.check(encoder, claim, shape)
print(result)

# %%
# Each fix holds a changed copy. With zeros for padding, the encoder is causal at every length and for all weights.
# ``EncodecConfig(pad_mode="constant")`` builds that model. A trained one would then need tuning, since its first frames
# change.

mended = next(repair.model for repair in result.repairs if "zero padding" in repair.description)
print(sc.prove(mended, claim, (1, 1, None)))

# %%
# The gradients agree. Each bar runs to the last sample that a frame reads, and only the first frames read too far.


def last_reads(model):
    sound = torch.randn(shape, requires_grad=True)
    frames = model(sound)[0].square().sum(0)
    gradients = (torch.autograd.grad(frame, sound, retain_graph=True)[0].flatten() for frame in frames)
    return torch.tensor([gradient.nonzero().max() + 1 for gradient in gradients]) * 1000 / config.sampling_rate


reflected, zeros = last_reads(encoder), last_reads(mended)
figure, ax = plt.subplots(figsize=(6.4, 4.2), layout="constrained")
ax.barh(range(len(reflected)), reflected, color="C3", label="also read by reflection")
ax.barh(range(len(zeros)), zeros, color="0.7", label="read with zeros")
ax.set(title="How far each frame of EnCodec reads", xlabel="input (ms)", ylabel="output frame")
ax.invert_yaxis()
ax.legend(frameon=False, loc="center right")
plt.show()
