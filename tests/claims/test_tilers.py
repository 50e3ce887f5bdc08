"""``Agrees`` on tilers and streamers as people write them."""

import itertools

import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

torch.manual_seed(0)


class ChannelNorm(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class Skipping(nn.Sequential):
    def forward(self, x):
        return self[-1](torch.cat([x, self[1](self[0](x))], 1))


NET = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), ChannelNorm(4), nn.GLU(1), nn.Conv2d(2, 3, 7, padding=3))
UNET = Skipping(nn.Conv2d(3, 4, 3, 2, 1), nn.ConvTranspose2d(4, 2, 4, 2, 1), nn.Conv2d(5, 3, 3, padding=1))
UPSCALER = nn.Sequential(nn.Conv2d(3, 4, 5, padding=2), nn.PReLU(4), nn.Conv2d(4, 48, 3, padding=1), nn.PixelShuffle(4))
UP, GRU, HEAD = nn.ConvTranspose1d(4, 2, 8, 4), nn.GRU(4, 4, batch_first=True), nn.Linear(4, 2)
TCN = nn.Sequential(nn.ZeroPad1d((2, 0)), nn.Conv1d(2, 4, 3), nn.Tanh(), nn.ZeroPad1d((4, 0)), nn.Conv1d(4, 2, 5))


def clamped(model, tile, halo, scale=1):
    """Halos end at the image's edge, and the last tiles are ragged."""

    def tiled(x: torch.Tensor):
        output = x.new_zeros(1, 3, *(scale * side for side in x.shape[2:]))
        for top, left in itertools.product(*(range(0, side, tile) for side in x.shape[2:])):
            row, column = max(top - halo, 0), max(left - halo, 0)
            y = model(x[..., row : top + tile + halo, column : left + tile + halo])
            core = y[..., scale * (top - row) :, scale * (left - column) :][..., : scale * tile, : scale * tile]
            output[..., scale * top : scale * (top + tile), scale * left : scale * (left + tile)] = core
        return output

    return tiled


def in_batches(model, window, halo):
    """Windows of one size are pushed back inside the image, and run four at a time."""

    def tiled(x: torch.Tensor):
        (height, width), output, tile = x.shape[2:], torch.empty_like(x), window - 2 * halo
        cores = itertools.product(range(0, height, tile), range(0, width, tile))
        boxes = [
            (i, j, min(max(i - halo, 0), height - window), min(max(j - halo, 0), width - window)) for i, j in cores
        ]
        for some in (boxes[start : start + 4] for start in range(0, len(boxes), 4)):
            results = model(torch.stack([x[0, :, a : a + window, b : b + window] for *_, a, b in some]))
            for y, (i, j, a, b) in zip(results, some, strict=True):
                output[0, :, i : i + tile, j : j + tile] = y[:, i - a : i - a + tile, j - b : j - b + tile]
        return output

    return tiled


def mirrored(x: torch.Tensor):
    return NET(F.pad(x, (4,) * 4, "reflect"))[..., 4:-4, 4:-4]


def padded_first(x: torch.Tensor):
    padded = F.pad(x, (4,) * 4, "reflect")
    results = NET(torch.cat([padded[..., left : left + 108] for left in range(0, x.shape[-1], 100)]))
    return torch.cat([y[..., 4:-4, 4:-4] for y in results.split(1)], -1)


def overlap_add(bias_counts_once):
    def streamed(x: torch.Tensor):
        outputs, tail = [], 0
        for y in map(UP, x.split(10, -1)):
            y[..., :4] += tail
            outputs.append(y[..., :-4])
            tail = y[..., -4:] - UP.bias[:, None] if bias_counts_once else y[..., -4:]
        return torch.cat([*outputs, y[..., -4:]], -1)

    return streamed


def into_a_buffer(x: torch.Tensor):
    output = x.new_zeros(1, 2, 4 * x.shape[-1] + 4)
    for start in range(0, x.shape[-1], 10):
        output[..., 4 * start : 4 * start + 44] += F.conv_transpose1d(x[..., start : start + 10], UP.weight, stride=4)
    return output + UP.bias[:, None]


def sample_by_sample(x: torch.Tensor):
    first, second, outputs = x.new_zeros(1, 2, 3), x.new_zeros(1, 4, 5), []
    for sample in x.unbind(-1):
        first, second = torch.cat([first[..., 1:], sample[..., None]], -1), second.roll(-1, -1)
        second[..., -1] = TCN[1](first).tanh()[..., 0]
        outputs.append(TCN[4](second)[..., 0])
    return torch.stack(outputs, -1)


def recurrent(x: torch.Tensor):
    return HEAD(GRU(x)[0])


def frame_by_frame(x: torch.Tensor):
    state, outputs = None, []
    for frame in x.split(1, 1):
        y, state = GRU(frame, state)
        outputs.append(HEAD(y[:, 0]))
    return torch.stack(outputs, 1)


def centred(x: torch.Tensor):
    return x - x.cumsum(-1) / torch.arange(1, x.shape[-1] + 1)


def carrying(next_total):
    def streamed(x: torch.Tensor):
        total, outputs = x.new_zeros(1, 2, 1), []
        for number, chunk in enumerate(x.split(16, -1)):
            sums = total + chunk.cumsum(-1)
            outputs.append(chunk - sums / torch.arange(16 * number + 1, 16 * number + 17))
            total = next_total(total, chunk, sums)
        return torch.cat(outputs, -1)

    return streamed


def beside_a_longer_one(x: torch.Tensor):
    return recurrent(nn.utils.rnn.pad_sequence([x[0], torch.ones(40, 4)], batch_first=True))[:1, : x.shape[1]]


def blended(x: torch.Tensor):
    left, right, ramp = NET(x[..., :32]), NET(x[..., 24:]), torch.linspace(0, 1, 8)
    return torch.cat([left[..., :24], left[..., 24:] * (1 - ramp) + right[..., :8] * ramp, right[..., 8:]], -1)


IMAGE, SMALL = (1, 3, 300, 500), (1, 3, 16, 56)
RIGHT = {
    "ragged tiles": (clamped(NET, 128, 4), NET, IMAGE),
    "a strided U-Net": (clamped(UNET, 128, 4), UNET, IMAGE),
    "an upscaler": (clamped(UPSCALER, 128, 10, scale=4), UPSCALER, IMAGE),
    "batches of tiles": (in_batches(NET, 128, 4), NET, IMAGE),
    "batches through a U-Net": (in_batches(UNET, 128, 4), UNET, IMAGE),
    "an input that is padded first": (padded_first, mirrored, IMAGE),
    "overlap and add": (overlap_add(True), UP, (1, 4, 50)),
    "overlap and add into a buffer": (into_a_buffer, UP, (1, 4, 50)),
    "sample by sample": (sample_by_sample, TCN, (1, 2, 24)),
    "frame by frame": (frame_by_frame, recurrent, (1, 24, 4)),
    "the last sum is carried": (carrying(lambda total, chunk, sums: sums[..., -1:]), centred, (1, 2, 64)),
    "a total is carried": (carrying(lambda total, chunk, sums: total + chunk.sum(-1, True)), centred, (1, 2, 64)),
    "a padded batch": (beside_a_longer_one, recurrent, (1, 30, 4)),
}
WRONG = {
    "reads 2 pixels around its core, and 3 are needed": (clamped(UPSCALER, 16, 2, scale=4), UPSCALER, SMALL),
    "reads 3 pixels around its core, and 4 are needed": (in_batches(NET, 16, 3), NET, SMALL),
    "blends 2 overlapping tiles": (blended, NET, SMALL),
    "pads with zeros where this model has values of its own": (padded_first, NET, (1, 3, 8, 200)),
    "not made of the same operations": (overlap_add(False), UP, (1, 4, 30)),
    "does not start where": (carrying(lambda total, chunk, sums: chunk.sum(-1, True)), centred, (1, 2, 64)),
}


@pytest.mark.parametrize("name", RIGHT)
def test_one_that_is_right_is_proved_for_all_weights(name):
    own, whole, shape = RIGHT[name]
    result = sc.prove(own, sc.Agrees(whole), shape)
    assert result.verdict == "proved" and result.proof.all_weights and result.proof.verify()


@pytest.mark.parametrize("words", WRONG)
def test_one_that_is_wrong_is_refuted_with_its_cause(words):
    own, whole, shape = WRONG[words]
    result = sc.check(own, sc.Agrees(whole), shape)
    assert result.verdict == "refuted" and words in result.reason


def test_attention_notices_padding_without_a_mask():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    result = sc.check(lambda x: layer(F.pad(x, (0, 0, 0, 5)))[:, :-5], sc.Agrees(layer), (1, 12, 8))
    assert result.verdict == "refuted" and "reads all samples at once" in result.reason
