"""
Can a vocoder run chunk by chunk without clicks?
================================================

This decoder turns each frame into 64 samples, and its windows reach over several frames. Run on each chunk alone, it
pads every chunk as if the signal ended there, and clicks at each joint. A stream keeps what each layer will read again,
and gives the offline output.
"""

import matplotlib.pyplot as plt
import numpy as np

import symconv as sc

# sphinx_gallery_thumbnail_panel = "Each chunk"


def smoothing(taps):
    window = np.hanning(taps + 2)[1:-1]
    return window / window.sum()


decoder = sc.Sequential(
    sc.Conv(weights=smoothing(3), padding=1),
    sc.ConvTranspose(weights=8 * smoothing(24), stride=8, padding=8),
    sc.Tanh(),
    sc.ConvTranspose(weights=8 * smoothing(24), stride=8, padding=8),
)
time = np.arange(48)
frames = np.sin(0.4 * time) + 0.5 * np.sin(0.9 * time + 1)
chunks, offline = np.split(frames, 8), decoder(frames)

stream = sc.stream(decoder, chunks[0].shape)
print(stream)
pieces = [*map(stream.push, chunks), stream.flush()]
print("\nSamples from each push, and from the flush:", [len(piece) for piece in pieces])


def draw(title, parts):
    joined, (_, ax) = np.concatenate(parts), plt.subplots(figsize=(6.4, 4), layout="constrained")
    ax.plot(offline, color="0.82", linewidth=7, label="offline")
    for number, samples in enumerate(np.split(np.arange(len(joined)), np.cumsum([len(part) for part in parts[:-1]]))):
        ax.plot(samples, joined[samples], color=f"C{number % 2}", label="pieces, in turn" if number == 0 else None)
    ax.set(title=f"{title}: off by at most {np.abs(joined - offline).max():.1g}", xlabel="sample", ylim=(-1, 1.2))
    ax.legend(frameon=False, loc="upper right", ncols=2)
    plt.show()


draw("A stream", pieces)

# %%
# The first push gives fewer samples than the others, since the rest must wait for frames that are still to come. The
# flush makes up for that. Without waiting, each joint is a click:

draw("Each chunk by itself", [decoder(chunk) for chunk in chunks])
