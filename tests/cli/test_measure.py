"""`symconv measure`, on files and folders."""

import json
from pathlib import Path

import numpy as np
import pytest

import symconv as sc

imageio = pytest.importorskip("imageio.v3")

PHOTOS = np.random.default_rng(0).integers(0, 256, (3, 20, 24, 3), np.uint8)
SLANTED = "net = sc.Sequential(sc.Conv(weights=[[1, 2, 1.5]], padding='same'), sc.Tanh())"
NET = sc.Sequential(sc.Conv(weights=[[1, 2, 1.5]], padding="same"), sc.Tanh())
FLIP = sc.Equivariance(sc.Flip())
MODULE = """
import torch
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 3, 2), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(98, 3))
"""


@pytest.fixture(autouse=True)
def photos(symconv):
    Path("photos/more").mkdir(parents=True)
    for name, photo in zip(["a.png", "b.bmp", "more/c.png"], PHOTOS, strict=True):
        imageio.imwrite(Path("photos", name), photo)
    Path("photos/notes.txt").write_text("not an image")
    Path("photos/.hidden.png").write_text("nor this")


def measured(symconv, line, source):
    status, out, err = symconv(f"measure mine.py:net {line} --json", source)
    assert status == 0, err
    return json.loads(out)


def test_a_folder_of_photographs_in_grey(symconv):
    data = measured(symconv, "photos --equivariance flip", SLANTED)
    expected = sc.measure(NET, FLIP, list(PHOTOS @ [0.299, 0.587, 0.114] / 255))
    assert (data["images"], data["error"], data["layers"]) == (3, pytest.approx(expected.error), None)


def test_the_limit_sets_the_exit_status(symconv):
    runs = [symconv(f"measure mine.py:net photos --equivariance flip --at-most {x}", SLANTED) for x in (0.5, 1e-3)]
    assert [run.status for run in runs] == [0, 1] and "above --at-most 0.001" in runs[1].err
    assert all(run.out.startswith("Off by") for run in runs)


def test_two_models_and_a_signal(symconv):
    other = "\nother = sc.Sequential(sc.Conv(weights=[[1, 2, 1.5]], padding='same', mode='reflect'), sc.Tanh())"
    gaps = np.array(measured(symconv, "photos --agrees mine.py:other", SLANTED + other)["map"])
    assert gaps[:, [0, -1]].all() and not gaps[:, 1:-1].any()
    np.save("signal.npy", np.arange(1, 50))
    centred = "net = sc.Conv(weights=[1, 2, 1], padding='same')"
    assert [measured(symconv, f"signal.npy --causal --latency {n}", centred)["worst"] for n in (0, 1)] == [49, 0]


def test_the_layers_and_the_plot(symconv):
    pytest.importorskip("matplotlib")
    run = symconv("measure mine.py:net photos/a.png --equivariance d4 --layers --plot found.png", SLANTED)
    assert "Culprit" in run.out and "Tanh" in run.out and imageio.imread("found.png").shape[1] > 1500


def test_a_module_gets_a_batch_with_the_channels_first(symconv):
    torch = pytest.importorskip("torch")
    options = "--invariance shift:0,1 --shape 1,3,16,16 --mean 0.5,0.4,0.3 --std 0.2"
    data, scope = measured(symconv, f"photos {options}", MODULE), {}
    exec(MODULE, scope)
    images = torch.tensor((PHOTOS / 255 - [0.5, 0.4, 0.3]) / 0.2).float().permute(0, 3, 1, 2)
    expected = sc.measure(scope["net"], sc.Invariance(sc.Shift(0, 1)), images, (16, 16))
    assert data["error"] == pytest.approx(expected.error, rel=1e-4)
    np.save("batch.npy", images.numpy())
    assert measured(symconv, "batch.npy --invariance shift:0,1 --shape 16,16", MODULE)["error"] == expected.error
    imageio.imwrite("grey.jpg", PHOTOS[0, :, :20, 0])
    assert measured(symconv, "grey.jpg --invariance flip --resize 16", MODULE)["shape"] == [1, 3, 16, 16]


def test_a_function_gets_the_picture_as_it_is_stored(symconv):
    source = "def net(x): return x.cumsum(1) if x.dtype == 'uint8' and x.shape == (20, 24, 3) else None"
    data = measured(symconv, "photos --equivariance flip:1 --dtype uint8", source)
    assert data["worst"] == sc.measure(lambda x: x.cumsum(1), sc.Equivariance(sc.Flip(1)), list(PHOTOS)).worst


@pytest.mark.parametrize("claim", ["flip", "d4 --shape 16,16,3", "shift:1,2"])
def test_a_functions_colours_are_no_positions(symconv, claim):
    assert measured(symconv, f"photos --equivariance {claim}", "def net(x): return x * [1, 2, 3]")["error"] == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("nowhere", "no file or folder"),
        ("empty", "holds no image"),
        ("photos/notes.txt", "no suffix that symconv knows"),
        ("photos/.hidden.png", "cannot be read"),
        ("photos broken.jpg", "cannot be read"),
        ("photos --shape 64,64", "too small for a frame"),
        ("photos --shape a=4,4", "takes no name"),
        ("photos --mean 1,2", "--mean has 2 numbers"),
        ("photos --std 0", "--std holds a zero"),
        ("photos --at-most nan", "--at-most nan"),
        ("photos --resize 0", "--resize 0"),
        ("photos --plot nowhere/a.png", "no folder"),
    ],
)
def test_bad_input(symconv, line, words):
    Path("empty").mkdir()
    Path("broken.jpg").write_text("no")
    status, out, err = symconv(f"measure mine.py:net {line} --equivariance flip", SLANTED)
    assert (status, out) == (2, "") and words in err
