"""The forms that MODEL takes."""

import json

import pytest

SOURCE = """
from functools import partial
pool = sc.MaxPool((2, 2))
def build(size=2): return sc.MaxPool((size, size))
triple = partial(build, 3)
class Models:
    @staticmethod
    def small(): return pool
class Net(sc.Sequential):
    def __init__(self): super().__init__(pool, pool)
if __name__ == "__main__":
    raise SystemExit("training")
"""


@pytest.mark.parametrize(
    ("model", "period"),
    [
        ("mine:pool", 2),
        ("mine:build", 2),
        ("mine:triple", 3),
        ("mine:Models.small", 2),
        ("mine:Net", 4),
        ("mine.py:pool", 2),
        ("./mine.py:build()", 2),
        ("mine:build(5)", 5),
        ("symconv.zoo:padded_unet(depth=2, mode='reflect')", 4),
    ],
)
def test_a_name_is_a_model_or_builds_one(symconv, model, period):
    assert json.loads(symconv(f'analyze "{model}" --json', SOURCE).out)["period"] == [period, period]


def test_a_file_elsewhere_imports_its_neighbours(symconv, tmp_path):
    folder = tmp_path / "my modèles"
    folder.mkdir()
    (folder / "neighbour.py").write_text("SIZE = 7")
    (folder / "signal.py").write_text("import neighbour, symconv\npool = symconv.MaxPool((neighbour.SIZE,))")
    assert json.loads(symconv("analyze 'my modèles/signal.py:pool' --json").out)["period"] == [7]


def test_what_the_users_code_prints_stays_out_of_the_result(symconv):
    source = "import os\nprint('loading')\nos.write(1, b'native')\ndef loud(x):\n    print('running')\n    return x"
    run = symconv("check mine:loud --equivariance flip --max-examples 3 --json", source)
    assert json.loads(run.out)["verdict"] == "unknown"
    assert all(word in run.err for word in ("loading", "native", "running"))


def test_an_onnx_file(symconv, tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        pool (float[1, 1, 8, 8] x) => (float[1, 1, 4, 4] y) { y = MaxPool <kernel_shape=[2, 2], strides=[2, 2]> (x) }
    """)
    path = tmp_path / "run 1:best.onnx"
    onnx.save(model, path)
    assert json.loads(symconv(f"analyze '{path.name}' --json").out)["period"] == [2, 2]
    assert symconv(f"check '{path.name}' --equivariance d4").status == 0
    assert symconv(f"check '{path.name}' --equivariance shift:0,1").status == 1
    path.write_bytes(path.read_bytes()[:40])
    broken = symconv(f"analyze '{path.name}'")
    assert broken.status == 2 and path.name in broken.err


def test_a_pytorch_model_is_built_from_the_seed(symconv):
    pytest.importorskip("torch")
    line = "check 'torch.nn:Conv2d(1, 1, 3)' --shape 1x1x5x5 --equivariance flip --json"
    first, again, other = symconv(line), symconv(line), symconv(f"{line} --seed 1")
    assert first.status == 1 and first.out == again.out != other.out
    assert symconv("check torch.nn:ReLU --shape 1x1x5x5 --equivariance d4").status == 0
