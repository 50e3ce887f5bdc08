"""Uses symconv as installed with no extras, or with the one that is the argument, in an empty folder.

That extra's main job must run, and the job of each other extra must fail with an error that names it.
"""

import re
import subprocess
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import symconv as sc

README = Path(__file__).parents[1] / "README.md"
INSIDE = sc.Equivariance(sc.Shift(0, 2), interior=True)
BLUR = sc.Conv(weights=np.ones((3, 3)), padding="same")
IMAGE = np.random.default_rng(0).random((1, 1, 32, 32), np.float32)


def symconv(line, status=0):
    done = subprocess.run([Path(sys.executable).with_name("symconv"), *line.split()], capture_output=True, text=True)
    assert done.returncode == status, f"symconv {line}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def assert_verbs_take(model, call):
    """``call`` gives the model's output for an array."""
    assert sc.check(model, INSIDE, (1, 1, None, None)).verdict == "proved"
    assert sc.check(model, sc.Equivariance(sc.Shift(0, 1)), IMAGE.shape).verdict == "refuted"
    assert sc.measure(model, sc.Equivariance(sc.Shift(0, 1)), IMAGE).error > 0
    assert np.allclose(sc.plan_tiles(model, IMAGE.shape, memory="50MB").run(IMAGE), call(IMAGE), atol=1e-5)
    live = sc.stream(model, (1, 1, 32, 4))
    assert np.allclose(np.concatenate([live.push(IMAGE), live.flush()], -1), call(IMAGE), atol=1e-5)


def use_no_extra():
    assert (files("symconv") / "py.typed").is_file()
    exec(re.search(r"```python\n(.*?)```", README.read_text("utf-8"), re.DOTALL)[1], {})
    assert "388x388" in symconv("analyze symconv.zoo:unet --shape 572,572")
    assert "'plot' extra" in symconv("audit symconv.zoo:wavenet(depth=2) --shape 32")
    symconv("run mine:blur image.npy blurred.npy")
    assert np.allclose(np.load("blurred.npy"), BLUR(IMAGE[0, 0]), atol=1e-5)


def use_torch():
    import torch

    module = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3, padding=1), torch.nn.MaxPool2d(2))
    assert_verbs_take(module, lambda x: module(torch.tensor(x)).detach().numpy())


def use_onnx():
    import onnx
    import onnxruntime

    text = """<ir_version: 10, opset_import: ["": 20]>
    net (float[1, 1, H, W] x) => (float[1, 1, h, w] y) {
        smooth = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1> (x)
        y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (smooth)
    }"""
    onnx.save(onnx.parser.parse_model(text), "net.onnx")
    assert_verbs_take("net.onnx", lambda x: onnxruntime.InferenceSession("net.onnx").run(None, {"x": x})[0])
    sc.stream("net.onnx", (1, 1, 32, 4)).export("step.onnx")
    onnx.checker.check_model("step.onnx")
    symconv("check net.onnx --shape 1,1,32,32 --equivariance shift:0,2 --interior")


def use_plot():
    sc.analyze(BLUR, (16, 16)).plot()[0].figure.savefig("geometry.png")
    symconv("audit symconv.zoo:wavenet(depth=2) --shape 32")
    assert "data:image/png" in Path("audit.html").read_text("utf-8")


def use_dask():
    import dask.array

    lazy = sc.plan_tiles(BLUR, (32, 32), tile=8).run(dask.array.from_array(IMAGE[0, 0]))
    assert np.allclose(lazy.compute(), BLUR(IMAGE[0, 0]), atol=1e-5)


def use_files():
    symconv("run mine:same image.npy image.tif")
    symconv("run mine:same image.tif image.zarr")
    symconv("run mine:same image.zarr image.png --output-scale 255")
    symconv("run mine:same image.png back.npy --scale 1/255")
    assert np.allclose(np.load("back.npy"), IMAGE[0, 0], atol=1 / 255)
    np.save("sound.npy", IMAGE.ravel())
    symconv("run mine:echo sound.npy sound.wav --sample-rate 8000")
    symconv("measure mine:blur image.png --resize 16 --equivariance flip --at-most 1e-5")


#: A command that needs each extra. Dask has none: only its own arrays call for it.
NEEDS = {
    "torch": "analyze network:net --shape 1,1,8,8",
    "onnx": "analyze empty.onnx",
    "plot": "measure mine:blur image.npy --equivariance flip --plot found.png",
    "files": "run mine:blur image.npy blurred.tif",
}


def main(extra="no_extra"):
    Path("mine.py").write_text(
        "import symconv as sc\n"
        "blur = sc.Conv(weights=[[1] * 3] * 3, padding='same')\n"
        "same, echo = sc.Conv(weights=[[1]]), sc.Conv(weights=[0.5, 0.5])\n"
    )
    Path("network.py").write_text("import torch\n")
    Path("empty.onnx").touch()
    np.save("image.npy", IMAGE[0, 0])
    assert (find_spec("torch") is not None) == (extra == "torch")
    globals()[f"use_{extra}"]()
    for other in NEEDS.keys() - {extra}:
        assert f"{other!r} extra" in symconv(NEEDS[other], status=2)


main(*sys.argv[1:])
