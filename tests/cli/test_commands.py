import json

import numpy as np
import pytest

NET = "net = sc.Sequential(sc.Conv((3, 3), padding=1), sc.ReLU(), sc.MaxPool((2, 2)))"
FILTERS = """
from scipy import ndimage
def odd(x): return ndimage.uniform_filter(x, 3)
def even(x): return ndimage.uniform_filter(x, 2)
def colour(x): return x.cumsum(-1)
def both(x): return {"odd": odd(x), "even": even(x)}
def clipped(x): return even(x) if x.max() > 1 else x
"""


def test_analyze_describes_the_unet(symconv):
    text = symconv("analyze symconv.zoo:unet --shape 572,572")
    assert (text.status, text.err) == (0, "") and "388x388" in text.out
    fields = json.loads(symconv("analyze symconv.zoo:unet --shape 572,572 --json").out)
    assert (fields["period"], fields["stride"]) == ([16, 16], [1, 1])


@pytest.mark.parametrize(
    "shape", ["8,12", "8x12", "8X12", "8×12", "(8, 12)", "[8,12]", " 8 12 ", "8 x 12", "(8,12,)", "torch.Size([8, 12])"]
)
def test_a_shape_may_be_typed_in_many_ways(symconv, shape):
    assert json.loads(symconv(f"analyze mine:net --shape '{shape}' --json", NET).out)["shape"] == [8, 12]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("--equivariance shift:0,4", "proved"),
        ("--equivariance 'Shift(-2, 4)'", "proved"),
        ("--equivariance shift:0,1", "refuted"),
        ("--equivariance shift", "refuted"),
        ("--equivariance shift:0,2 --shape 12,12", "refuted"),
        ("--equivariance shift:0,2 --shape 12,12 --interior", "proved"),
        ("--equivariance shift:0,2 --shape 12,12 --margin 1", "proved"),
        ("--equivariance shift:0,2 --shape 4,4 --interior", "unknown"),
        ("--equivariance roll:2,2 --shape 8,8", "refuted"),
        ("--equivariance flip --shape 8,8", "refuted"),
        ("--invariance shift:0,2", "refuted"),
    ],
)
def test_the_exit_status_is_the_verdict(symconv, claim, verdict):
    run = symconv(f"check mine:net {claim} --json", NET)
    assert json.loads(run.out)["verdict"] == verdict
    assert run.status == {"proved": 0, "refuted": 1, "unknown": 3}[verdict]


@pytest.mark.parametrize(
    ("symmetry", "status"),
    [("c4", 0), ("C4", 0), ("rot90", 0), ("rot90:2", 0), ("d4", 1), ("flip:-2", 1), ("transpose", 1)],
)
def test_turns_and_flips(symconv, symmetry, status):
    run = symconv(f"check symconv.zoo:p4_net --shape 8,8 --equivariance {symmetry}")
    assert run.status == status and run.out.startswith(["Proved", "Refuted"][status])


def test_channels_may_be_permuted(symconv):
    line, source = "check mine:lift --shape 8,8 --equivariance c4", "lift = sc.LiftConv((3, 3), sc.C4)"
    assert symconv(line, source).status == 1
    assert symconv(f"{line} --channels any", source).status == 0


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("numpy:abs --equivariance d4", 3),
        ("mine:odd --equivariance flip", 3),
        ("mine:even --equivariance flip --seed 7 --dtype float32 --ndim 1", 1),
        ("mine:both --equivariance flip --output odd", 3),
        ("mine:both --equivariance flip --output -1", 1),
        ("mine:colour --equivariance flip --shape 4,4,3", 1),
        ("mine:colour --equivariance flip --shape 4,4,3 --axes -3,-2", 3),
        ("mine:clipped --equivariance flip --bounds -1,1", 3),
        ("mine:clipped --equivariance flip --bounds 0,2.5 --max-seconds 60", 1),
    ],
)
def test_functions_are_searched(symconv, arguments, status):
    assert symconv(f"check {arguments} --max-examples 30", FILTERS).status == status


@pytest.mark.parametrize("tile", ["16", "16,16", "15x16"])
def test_tiles(symconv, tile):
    plan = json.loads(symconv(f"tiles mine:net --shape 32,48 --tile {tile} --json", NET).out)
    assert (plan["tile"], plan["halo"], len(plan["tiles"])) == ([16, 16], [2, 2], 6)
    assert "6 tiles" in symconv(f"tiles mine:net --shape 32,48 --tile {tile}").out


NETWORKS = """
import torch
import torch.nn.functional as F
def stereo(left, right, gain):
    fine = F.avg_pool2d(gain * (left - right), 3, 1)
    return {"fine": fine, "coarse": F.max_pool2d(fine, 2)}
def frames(x): return (x[:, 1:] - x[:, :-1]).relu()
"""
PAIR = "mine:stereo --shape left=1,1,16,16 --shape right=1x1x16x16"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--inputs gain=2 --equivariance shift:0,2", 0),
        ("--inputs gain=2 --equivariance shift:0,1", 1),
        ("--inputs gain=[2] --equivariance shift:0,1 --output fine", 0),
        ("--inputs 2=ramp.npy --equivariance shift:0,1 --output fine", 1),
    ],
)
def test_a_function_of_several_tensors(symconv, arguments, status):
    pytest.importorskip("torch")
    np.save("ramp.npy", np.arange(16.0))
    assert symconv(f"check {PAIR} {arguments}", NETWORKS).status == status


def test_errors_ask_for_options_that_the_command_has(symconv):
    pytest.importorskip("torch")
    assert "--inputs gain=..." in symconv(f"analyze {PAIR}", NETWORKS).err
    assert "--axes 1 if" in symconv("analyze mine:frames --shape 1,50,16").err
    assert json.loads(symconv("analyze mine:frames --shape 1,50,16 --axes 1 --json").out)["receptive_field"] == [2]
    for option in ("--axes", "--spatial-axes"):
        assert symconv(f"check mine:frames --shape 1,50,16 {option} 1 --equivariance shift:1").status == 0
