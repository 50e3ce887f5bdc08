"""One model of each family against PyTorch itself: the graph's values, and the geometry by probing."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.recognition import as_model
from symconv.graph.evaluation import evaluate

torch = pytest.importorskip("torch")
catalogue = import_module("tests.zoos.catalogue")
pytestmark = pytest.mark.filterwarnings("ignore")

MODELS = {
    "torchvision": """alexnet convnext_tiny densenet121 efficientnet_b0 googlenet inception_v3 mnasnet0_5 mobilenet_v2
        mobilenet_v3_small regnet_x_400mf resnet18 shufflenet_v2_x0_5 squeezenet1_1 vgg11 fcn_resnet50
        deeplabv3_mobilenet_v3_large lraspp_mobilenet_v3_large""",
    "timm": "ghostnet_050 inception_next_atto fasternet_t0 mobilevit_xxs edgenext_small ese_vovnet19b_slim",
    "monai": "UNet SegResNetDS RegUNet AutoEncoder",
    "e2cnn": "C4_exported C8_trainable",
}
FIXED_SIZE_HEADS = ("alexnet", "vgg11")


def calibrated(entry, shape):
    """The model in float64, with norms set so that the signal does not die out on the way."""
    model, _ = catalogue.built(entry, weights=True)
    model = model.features if entry.name in FIXED_SIZE_HEADS else model
    for layer in model.modules():
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
            layer.train().momentum = 1
    with torch.no_grad():
        model(torch.randn(2, *shape[1:]))
    return model.eval().double()


@pytest.fixture(scope="module", params=[f"{zoo}/{name}" for zoo, names in MODELS.items() for name in names.split()])
def case(request):
    """A model and a small shape for it."""
    zoo, name = request.param.split("/")
    if find_spec(zoo) is None:
        pytest.skip(f"needs {zoo}")
    entry = next(entry for entry in catalogue.ZOOS[zoo]() if entry.name == name)
    declared = entry.shape or (1, 3, 0, 0)
    side = 8 if len(declared) == 5 else 96 if name == "inception_v3" else 64
    shape = (*declared[:2], *[side] * (len(declared) - 3), max(side, 16))
    return calibrated(entry, shape), shape


def output_of(model, image):
    with torch.no_grad():
        result = model(image)
    return result["out"] if isinstance(result, dict) else result


def feature_map(model, image, sides):
    """The last tensor with these sides that any layer returns."""
    found = []

    def keep(layer, inputs, output):
        if isinstance(output, torch.Tensor) and output.shape[2:] == sides:
            found[:] = [output]

    with torch.nn.modules.module.register_module_forward_hook(keep):
        output = output_of(model, image)
    return output if output.shape[2:] == sides else found[0]


def test_the_graph_computes_what_the_module_does(case):
    model, shape = case
    image = torch.randn(shape, dtype=torch.float64)
    expected = output_of(model, image).numpy()
    sensitivity = np.abs(expected - output_of(model, image.flip(-1)).numpy()).max()
    assert np.abs(evaluate(as_model(model).graph(shape), image.numpy()) - expected).max() < 1e-6 * sensitivity


def test_the_geometry_is_what_probing_finds(case):
    """Along the last axis. A NaN reaches every output that reads it."""
    model, shape = case
    small = sc.analyze(model, shape)
    stride, period, context = small.stride[-1], small.period[-1], small.context[-1]
    wider = (*shape[:-1], shape[-1] + 2 * int(stride) * 8)
    assert sc.analyze(model, wider).sides[-1] == small.sides[-1] + 16
    if context is None:
        image = torch.randn(wider, dtype=torch.float64)
        image[..., 0] = np.nan
        assert feature_map(model, image, sc.analyze(model, wider).sides).isnan().any(1).all()
        return
    before, after = context
    start = -(-before // period) * period + period
    shape = (*shape[:-1], start + -(-after // period) * period + 3 * period)
    geometry = sc.analyze(model, shape)
    outputs = slice(int(start / stride), int((start + period) / stride))
    image = torch.randn(shape, dtype=torch.float64)
    plain = feature_map(model, image, geometry.sides)

    def is_untouched(first, stop):
        cut = torch.full_like(image, np.nan)
        cut[..., first:stop] = image[..., first:stop]
        return not feature_map(model, cut, geometry.sides)[..., outputs].isnan().any()

    first, stop = start - before, start + period + after
    assert is_untouched(first, stop)
    assert before == 0 or not is_untouched(first + 1, stop)
    assert after == 0 or not is_untouched(first, stop - 1)
    if stride == period:
        assert geometry.receptive_field[-1] == stop - first

    # A shift by the period moves the outputs that are not spoiled.
    moved = feature_map(
        model, torch.cat([torch.randn_like(image[..., :period]), image[..., :-period]], -1), geometry.sides
    )
    step, spoiled = int(period / stride), np.zeros(geometry.sides[-1], bool)
    for run in geometry.spoiled_runs[-1]:
        spoiled[slice(*run)] = True
    clean = ~spoiled[step:] & ~spoiled[:-step]
    gaps = (moved[..., step:] - plain[..., :-step]).abs().flatten(0, -2).amax(0).numpy() / plain.abs().max().item()
    assert clean.any() and gaps[clean].max() < 1e-9
    assert clean.all() or gaps[~clean].max() > 1e-9
