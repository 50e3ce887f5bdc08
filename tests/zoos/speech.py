"""Speech models that no installed package ships, written from their papers' descriptions."""

import torch
from torch import nn
from torch.nn import functional as F


class TemporalBlock(nn.Module):
    """Two dilated convolutions that pad both ends and drop the outputs past the input's end."""

    def __init__(self, width, dilation):
        super().__init__()
        convolutions = (nn.Conv1d(width, width, 3, padding=2 * dilation, dilation=dilation) for _ in range(2))
        self.layers = nn.ModuleList(map(nn.utils.parametrizations.weight_norm, convolutions))

    def forward(self, x):
        y = x
        for layer in self.layers:
            y = layer(y)[..., : -layer.padding[0]].relu()
        return (x + y).relu()


def tcn():
    return nn.Sequential(nn.Conv1d(1, 16, 1), *(TemporalBlock(16, 2**level) for level in range(4)))


class CumulativeNorm(nn.Module):
    """Normalises each frame by the statistics of all channels up to it."""

    def __init__(self, width):
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.ones(width, 1)), nn.Parameter(torch.zeros(width, 1))

    def forward(self, x):
        counts = x.shape[1] * torch.arange(1, x.shape[2] + 1, dtype=x.dtype)
        mean, power = (y.sum(1, keepdim=True).cumsum(2) / counts for y in (x, x**2))
        return self.gain * (x - mean) / (power - mean**2 + 1e-8).sqrt() + self.bias


class ChannelNorm(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x.mT).mT


NORMS = {
    "global": lambda width: nn.GroupNorm(1, width),
    "cumulative": CumulativeNorm,
    "channel": ChannelNorm,
    "batch": nn.BatchNorm1d,
}


class ConvTasNet(nn.Module):
    """Masks a learned filter bank for each of two speakers."""

    def __init__(self, norm, *, causal=True, filters=32, width=8):
        super().__init__()
        self.encoder, self.decoder = nn.Conv1d(1, filters, 16, 8), nn.ConvTranspose1d(filters, 1, 16, 8)
        self.narrow = nn.Sequential(NORMS[norm](filters), nn.Conv1d(filters, width, 1))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, filters, 1),
                nn.PReLU(),
                NORMS[norm](filters),
                nn.ZeroPad1d((2 * dilation, 0) if causal else dilation),
                nn.Conv1d(filters, filters, 3, dilation=dilation, groups=filters),
                nn.PReLU(),
                NORMS[norm](filters),
                nn.Conv1d(filters, 2 * width, 1),
            )
            for dilation in (1, 2, 4) * 2
        )
        self.masks = nn.Sequential(nn.PReLU(), nn.Conv1d(width, 2 * filters, 1), nn.Sigmoid())

    def forward(self, x):
        frames = self.encoder(x).relu()
        y, skipped = self.narrow(frames), 0
        for block in self.blocks:
            residual, skip = block(y).chunk(2, 1)
            y, skipped = y + residual, skipped + skip
        masked = self.masks(skipped).unflatten(1, (2, -1)) * frames[:, None]
        return self.decoder(masked.flatten(0, 1)).view(len(x), 2, -1)


class LogMel(nn.Module):
    """Whisper's front end. With ``floored`` it also limits the range below the loudest bin, as Whisper does."""

    def __init__(self, *, floored):
        super().__init__()
        self.floored = floored
        self.register_buffer("filters", torch.rand(80, 201))

    def forward(self, x):
        spectrum = torch.stft(x, 400, 160, window=torch.hann_window(400, dtype=x.dtype), return_complex=True)
        levels = (self.filters @ spectrum[..., :-1].abs() ** 2).clamp(min=1e-10).log10()
        return (torch.maximum(levels, levels.max() - 0.1) if self.floored else levels) / 4 + 1


class Denoiser(nn.Module):
    """A convolutional recurrent network that predicts a complex mask for a short-time spectrum."""

    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(2, 4, (3, 2), (2, 1), (1, 0)), nn.ConvTranspose2d(4, 2, (3, 1), (2, 1), (1, 0))
        self.memory = nn.GRU(68, 68, batch_first=True)

    def forward(self, x):
        window = torch.hamming_window(64, dtype=x.dtype)
        spectrum = torch.stft(x, 64, 32, window=window, pad_mode="constant", return_complex=True)
        y = F.elu(self.down(F.pad(torch.view_as_real(spectrum).permute(0, 3, 1, 2), (1, 0))))
        y = self.up(self.memory(y.flatten(1, 2).mT)[0].mT.reshape(y.shape)).tanh()
        return torch.istft(spectrum * torch.complex(y[:, 0], y[:, 1]), 64, 32, window=window)
