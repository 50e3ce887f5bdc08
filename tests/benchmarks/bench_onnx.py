"""Answers about an ONNX file, from its path, beside one random trial in ONNX Runtime."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import symconv as sc
from tests.benchmarks.timing import Row, best_time
from tests.onnx_files.building import Net

STAGES = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))  # width, blocks and stride


def resnet50_trunk():
    """As exporters write it, with the batch norms folded into the convolutions."""
    net, rng = Net((1, 3, "height", "width")), np.random.default_rng(0)

    def conv(x, inputs, outputs, size=1, stride=1):
        weights = rng.standard_normal((outputs, inputs, size, size), np.float32) / (size * inputs**0.5)
        return net.Conv(x, weights, np.zeros(outputs, np.float32), strides=[stride] * 2, pads=[size // 2] * 4)

    x, channels = net.MaxPool(net.Relu(conv("x", 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for width, blocks, stride in STAGES:
        for block in range(blocks):
            y = net.Relu(conv(net.Relu(conv(x, channels, width)), width, width, 3, 1 if block else stride))
            skip = x if block else conv(x, channels, 4 * width, 1, stride)
            x, channels = net.Relu(net.Add(conv(y, width, 4 * width), skip)), 4 * width
    return net.model(x)


def two_layers():
    net, weights = Net((1, 3, "height", "width")), np.ones((3, 3, 3, 3), np.float32)
    return net.model(net.Conv(net.Relu(net.Conv("x", weights, pads=[1] * 4)), weights, pads=[1] * 4))


def trial(session, shape):
    image = np.random.default_rng(0).standard_normal(shape, np.float32)
    return [session.run(None, {"x": x}) for x in (image, np.roll(image, 32, -1))]


def compare(name, path, side, floors):
    shape, claim = (1, 3, side, side), sc.Equivariance(sc.Shift(32, 32), interior=True)
    session = onnxruntime.InferenceSession(path)
    loading = best_time(partial(onnxruntime.InferenceSession, path), 2)
    theirs = best_time(partial(trial, session, shape), 2)
    works = {"analyze": partial(sc.analyze, path, shape), "prove a shift of": partial(sc.prove, path, claim, shape)}
    for verb, floor in floors.items():
        if verb != "analyze":
            assert works[verb]().verdict == "proved"
        note = f"ours opens the file each time; ONNX Runtime's session takes {loading:.3f} s more"
        yield Row(f"{verb} {name} in ONNX, {side}x{side}", best_time(works[verb]), "one trial", theirs, floor, note)


def run():
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.onnx"), Path(folder, "large.onnx")
        onnx.save(two_layers(), small)
        onnx.save(resnet50_trunk(), large)
        yield from compare("two layers", small, 64, {"analyze": None, "prove a shift of": None})
        yield from compare("ResNet-50's trunk", large, 224, {"analyze": 2})
        yield from compare("ResNet-50's trunk", large, 1024, {"analyze": 10, "prove a shift of": 10})
