"""Several inputs and outputs in one plan, named axes, and functions of tensors."""

import json

import numpy as np
import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from tests.tiling.modules import Around  # noqa: E402

PAIR = {"left": (1, 3, 70, 45), "right": (1, 1, 70, 45)}


class Pyramid(nn.Module):
    """Two inputs, and outputs at four scales."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.downs = nn.ModuleList(nn.Conv2d(4, 4, 3, 2, padding) for padding in (1, 0, 1))
        self.requires_grad_(False)

    def forward(self, left, right):
        levels = [torch.cat([left, right], 1)]
        for down in self.downs:
            levels.append(down(levels[-1]).tanh())
        return {"levels": tuple(levels[1:]), "labels": levels[0].argmax(1)}


@pytest.fixture
def x():
    return {name: torch.rand(shape, generator=torch.Generator().manual_seed(0)) for name, shape in PAIR.items()}


def test_one_pass_gives_every_output_in_the_models_own_structure(x):
    model, calls = Pyramid(), []
    plan = sc.plan_tiles(model, PAIR, tile=12)
    assert (plan.tile, plan.shape, plan.output_shape["levels.2"]) == ((16, 16), PAIR, (1, 4, 9, 6))
    assert "1x70x45 (labels)" in str(plan)
    model.register_forward_pre_hook(lambda *_: calls.append(1))
    tiled = plan.run(x)
    assert len(calls) <= len(plan) + 2  # the seam, and the trace that looks for changes
    torch.testing.assert_close(tiled, model(**x))


def test_several_outputs_in_dask_and_in_out(x):
    model, da = Pyramid(), pytest.importorskip("dask.array")
    plan, whole = sc.plan_tiles(model, PAIR, tile=16), model(**x)
    lazy = plan.run({"left": da.from_array(x["left"].numpy(), chunks=20), "right": x["right"]})
    np.testing.assert_allclose(lazy["levels"][1].compute(), whole["levels"][1], atol=1e-6)
    np.testing.assert_array_equal(lazy["labels"].compute(), whole["labels"])
    out = {name: np.zeros(shape) for name, shape in plan.output_shape.items()}
    assert plan.run(x, out=out)["labels"] is out["labels"]
    np.testing.assert_allclose(out["levels.2"], whole["levels"][2], atol=1e-6)


def test_the_listed_tiles_name_each_input_and_output(x):
    model = Pyramid()
    plan, out = sc.plan_tiles(model, PAIR, tile=16), torch.zeros(1, 4, 17, 11)
    for read, keep, write in plan:
        out[write["levels.1"]] = model(**{name: x[name][read[name]] for name in x})["levels"][1][keep["levels.1"]]
    torch.testing.assert_close(out, model(**x)["levels"][1])
    assert json.loads(json.dumps(plan.to_dict()))["tiles"][0]["write"]["labels"] == [[0, 1], [0, 16], [0, 16]]


def test_mistaken_inputs_and_outputs(x):
    plan = sc.plan_tiles(Pyramid(), PAIR, tile=32)
    for given, out, message in [
        (x["left"], None, "keys"),
        ({**x, "right": x["left"]}, None, r"x\['right'\] has the shape"),
        ({**x, "right": x["right"].double()}, None, "convert them to one"),
        (x, np.zeros((1, 70, 45)), "an array for each"),
    ]:
        with pytest.raises(sc.SymconvError, match=message):
            plan.run(given, out=out)


def test_features_are_not_cut():
    model, x = (
        Around(lambda x, layer: layer(x + F.pad(x, (0, 0, 1, 0))[:, :-1]), nn.Linear(16, 5)),
        torch.rand(1, 50, 16),
    )
    plan = sc.plan_tiles(model, x.shape, tile=8, axes=1)
    assert plan.counts == (7,)
    torch.testing.assert_close(plan.run(x), model(x))


def test_a_function_of_tensors():
    x = torch.rand(1, 2, 30, 30)
    plan = sc.plan_tiles(lambda x: F.avg_pool2d(x, 5, 1, 2), x.shape, tile=8)
    assert plan.halo == (2, 2)
    torch.testing.assert_close(plan.run(x), F.avg_pool2d(x, 5, 1, 2))


def test_a_flip_that_is_undone():
    model, x = Around(lambda x, layer: layer(x) + layer(x.flip(-1)).flip(-1)), torch.rand(1, 1, 20, 50)
    plan = sc.plan_tiles(model, x.shape, tile=16)
    assert plan.halo == (1, 1)
    torch.testing.assert_close(plan.run(x), model(x))
