"""Attention within windows commutes with flips and turns, unless a bias tells the pixels of a window apart."""

import pytest

import symconv as sc

torch = pytest.importorskip("torch")
SIDE = 3


class WindowAttention(torch.nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend, self.norm, self.project = attend, torch.nn.LayerNorm(4), torch.nn.Linear(4, 12)
        self.bias = torch.nn.Parameter(torch.arange(float(SIDE**4)).reshape(SIDE**2, -1).sin())

    def forward(self, x):
        batch, channels, rows, columns = x.shape
        blocks = x.view(batch, channels, rows // SIDE, SIDE, columns // SIDE, SIDE).permute(0, 2, 4, 3, 5, 1)
        tokens = self.project(self.norm(blocks.reshape(-1, SIDE**2, channels)))
        y = self.attend(*tokens.view(-1, SIDE**2, 3, 2, 2).permute(2, 0, 3, 1, 4), self.bias)
        return x + y.transpose(1, 2).reshape(blocks.shape).permute(0, 5, 1, 3, 2, 4).reshape(x.shape)


@pytest.mark.parametrize(
    ("attend", "verdict"),
    [
        (lambda q, k, v, bias: (q @ k.mT / 2).softmax(-1) @ v, "proved"),
        (lambda q, k, v, bias: torch.nn.functional.scaled_dot_product_attention(q, k, v), "proved"),
        (lambda q, k, v, bias: (q[..., None, :] * k[..., None, :, :]).sum(-1).softmax(-1) @ v, "proved"),
        (lambda q, k, v, bias: (q @ k.mT + bias).softmax(-1) @ v, "refuted"),
    ],
)
def test_window_attention_under_flips_and_turns(attend, verdict):
    torch.manual_seed(0)
    result = sc.check(WindowAttention(attend), sc.Equivariance(sc.D4), (2, 4, 30, 30))
    assert result.verdict == verdict and (result.proof is None or result.proof.all_weights)


def test_blocks_are_undone_along_all_axes_at_once_though_a_crop_comes_to_one_first():
    def cropped(x):
        blocks = x.view(1, 4, 20, SIDE, 20, SIDE)
        return (blocks * blocks.amax((3, 5), keepdim=True)).reshape(x.shape)[..., 1:-1, 1:-1]

    assert sc.prove(cropped, sc.Equivariance(sc.D4), (1, 4, 60, 60)).verdict == "proved"
