"""Other people's architectures, narrowed, beside one whole call. Each is skipped without its package."""

import pytest

import symconv as sc

torch = pytest.importorskip("torch")

from tests.tiling.modules import Around  # noqa: E402


def monai_unet(ndim):
    return pytest.importorskip("monai.networks.nets").UNet(ndim, 1, 2, (4, 8, 16), (2, 2), num_res_units=4 - ndim)


def vae_decoder():
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    return (
        pytest.importorskip("diffusers").AutoencoderKL(block_out_channels=[8, 16], norm_num_groups=4, **blocks).decoder
    )


def swinir():
    build = pytest.importorskip("spandrel.architectures.SwinIR").SwinIR
    return build(
        img_size=16, embed_dim=8, depths=[2], num_heads=[2], window_size=4, upscale=2, upsampler="pixelshuffledirect"
    )


def esrgan():
    return pytest.importorskip("spandrel.architectures.ESRGAN").ESRGAN(num_filters=8, num_blocks=1)


def pyramid():
    fpn = pytest.importorskip("torchvision.ops").FeaturePyramidNetwork([2] * 5, 4)
    pool = torch.nn.functional.avg_pool2d
    return Around(lambda x, layer: layer({f"p{level}": pool(x, 2**level) for level in range(5)}), fpn)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("build", "shape", "options"),
    [
        (lambda: monai_unet(2), (1, 1, 64, 48), {"memory": "200kB"}),
        (lambda: monai_unet(3), (1, 1, 24, 16, 20), {"memory": "300kB"}),
        (vae_decoder, (1, 4, 14, 11), {"memory": "300kB"}),
        (swinir, (1, 3, 37, 30), {"tile": 16}),
        (esrgan, (1, 3, 80, 21), {"memory": "2.5MB"}),
        (pyramid, (1, 2, 96, 80), {"tile": 32}),
        (pyramid, (1, 2, 96, 80), {"memory": "400kB"}),
    ],
)
def test_pieces_equal_one_whole_call(build, shape, options):
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model, x = build().eval(), torch.rand(shape) * torch.linspace(0.1, 1, shape[-1])
        plan = sc.plan_tiles(model, shape, **options)
        assert not str(plan).startswith(("1 tile", "One call"))
        torch.testing.assert_close(plan.run(x), model(x), atol=1e-4, rtol=0)
