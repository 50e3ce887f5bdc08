"""PyTorch's two exporters, at old and new opsets, give files with the answers of the module itself."""

import pytest

import symconv as sc
from tests.onnx_files.building import assert_lowered, graph_of

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn = torch.nn

SHAPE = (1, 1, 16, 16)
FIELDS = ("stride", "period", "receptive_field", "context", "lookahead", "mirror_offset", "global_layers")
EXPORTS = {
    "dynamo": {"verbose": False},
    "opset 11": {"dynamo": False, "opset_version": 11},
    "dynamic": {"dynamo": False, "opset_version": 17, "input_names": ["x"], "dynamic_axes": {"x": {2: "h", 3: "w"}}},
}

pytestmark = pytest.mark.filterwarnings("ignore")


class Hourglass(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(1, 4, 3, padding=1, padding_mode="circular")
        self.down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.SiLU())
        self.up = nn.Upsample(scale_factor=2, mode="bilinear")
        self.head = nn.Sequential(nn.Conv2d(8, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, x):
        x = self.stem(x)
        return self.head(torch.cat([x, self.up(self.down(x))], 1))


@pytest.fixture(scope="module", params=EXPORTS)
def exported(request, tmp_path_factory):
    torch.manual_seed(0)
    module, path = Hourglass().eval(), tmp_path_factory.mktemp("exports") / "model.onnx"
    torch.onnx.export(module, (torch.zeros(SHAPE),), path, **EXPORTS[request.param])
    return module, path


@pytest.mark.parametrize("shape", [SHAPE, (1, 1, 20, 24)])
def test_the_geometry_is_the_modules(exported, shape):
    assert_lowered(exported[1], shape)
    expected, found = (sc.analyze(model, shape=shape) for model in exported)
    assert [getattr(found, field) for field in FIELDS] == [getattr(expected, field) for field in FIELDS]
    assert found.spoiled.tolist() == expected.spoiled.tolist()
    assert [n for n in range(14, 20) if n in found.mirror_sizes[-1]] == [14, 16, 18]


def test_layers_keep_the_names_that_the_module_gave_them(exported):
    names = {node.origin.name for node in graph_of(exported[1], SHAPE).nodes}
    assert names >= {"stem", "down.0", "down.1", "down.3", "up", "head.0", "head.1"}


@pytest.mark.parametrize(("offset", "verdict", "culprit"), [(2, "proved", None), (1, "refuted", "down.0")])
def test_verdicts(exported, offset, verdict, culprit):
    result = sc.check(exported[1], sc.Equivariance(sc.Shift(0, offset), interior=True), shape=(1, 1, 24, 24))
    assert (result.verdict, result.culprit) == (verdict, culprit)
