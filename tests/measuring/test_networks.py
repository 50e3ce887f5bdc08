"""Modules and files: loaders, batches, and the table of layers."""

import copy
import warnings

import numpy as np
import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn = torch.nn

IMAGES = torch.randn(6, 1, 24, 24, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
FLIP, SHIFT = sc.Equivariance(sc.Flip()), sc.Equivariance(sc.Shift(0, 1))


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        yield


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def chain(*layers):
    return nn.Sequential(*layers).double().eval()


def conv(inputs=3, size=3, stride=1, padding=0, **options):
    return nn.Conv2d(inputs, 3, size, stride, padding, **options)


def mirrored(layer):
    layer.weight += layer.weight.flip(-1)
    return layer


def classifier():
    return chain(conv(1, 3, 2, 1), nn.ReLU(), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 4))


def relative(actual, expected):
    return float((actual - expected).norm() / expected.norm())


def faults(found):
    return {row.name: row.faults for row in found.layers if row.added}


def test_every_way_to_give_the_images():
    model, data = chain(conv(1), nn.Tanh(), conv()), torch.utils.data.TensorDataset(IMAGES, torch.arange(6))
    actual, expected = model(IMAGES.flip(-1)), model(IMAGES).flip(-1)

    def refilled():
        array = np.empty((1, 1, 24, 24))
        for image in IMAGES:
            array[0] = image.numpy()
            yield array

    ways = [torch.utils.data.DataLoader(data, 4, shuffle=True), refilled(), IMAGES.tolist(), data]
    for images in [*ways, IMAGES.clone().requires_grad_()]:
        found = sc.measure(model, FLIP, images, (1, 1, 24, 24))
        assert (found.images, found.error) == (6, pytest.approx(relative(actual, expected)))
        assert found.consistency == pytest.approx(float((actual.argmax(1) == expected.argmax(1)).double().mean()))
        assert found.layers[0].error == pytest.approx(relative(model[0](IMAGES.flip(-1)), model[0](IMAGES).flip(-1)))


def test_a_data_set_ends_at_its_length():
    class Endless(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, number):
            return IMAGES[number % 6].expand(3, -1, -1)

    found = sc.measure(chain(conv()), FLIP, Endless())
    assert (found.images, found.shape) == (4, (3, 24, 24)) and 0 < found.consistency < 1


def test_a_loader_of_dicts():
    model, batches = chain(conv(1)), [{"image": IMAGES, "label": torch.arange(6)}]
    assert sc.measure(model, FLIP, batches, {"image": (24, 24)}).error == sc.measure(model, FLIP, IMAGES).error
    with pytest.raises(sc.SymconvError, match="name the others in shape="):
        sc.measure(model, FLIP, batches)


def test_a_period_of_shifts_runs_in_few_batches():
    model, batches = classifier(), []
    scene = IMAGES[:1]
    plain = model(scene[..., 3:-1, 3:-1])
    errors = {
        sc.Shift(a, b): relative(model(scene[..., 3 - a : 23 - a, 3 - b : 23 - b]), plain)
        for a in range(4)
        for b in range(4)
        if a or b
    }
    model.register_forward_hook(lambda *_: batches.append(1))
    found = sc.measure(model, sc.Invariance(sc.Shift()), scene)
    assert found.by_element == pytest.approx(errors) and found.map.shape == ()
    assert len(batches) < 8  # traces included


@pytest.mark.parametrize(
    "mixing",
    [lambda x: x / x.max(), lambda x: x + x.roll(1, 0), lambda x: x.reshape(1, 3, 24, 24), lambda x: x.cumsum(0)],
)
def test_images_are_not_joined_for_a_model_that_mixes_its_batch(mixing):
    model, images = chain(conv(1, padding=1), Lambda(mixing), nn.Tanh()), IMAGES.split(1)
    actual, expected = ([model(x.flip(-1)) for x in images], [model(x).flip(-1) for x in images])
    assert sc.measure(model, FLIP, images).error == pytest.approx(relative(torch.cat(actual), torch.cat(expected)))
    rolls = sc.measure(model, [sc.Equivariance(sc.Roll(0, k)) for k in range(1, 9)], images[0]).by_element
    assert rolls[sc.Roll(0, 3)] == pytest.approx(relative(model(images[0].roll(3, -1)), model(images[0]).roll(3, -1)))


def test_a_large_batch_runs_in_parts(monkeypatch):
    model, images = chain(conv(1), nn.Tanh(), conv()), torch.cat([IMAGES * k for k in range(1, 5)])
    whole = sc.measure(model, FLIP, images, layers=True)
    monkeypatch.setattr("symconv.measuring.batches._CPU_VALUES", 8000)
    monkeypatch.setattr("symconv.measuring.table.tabulation._VALUES", 10000)
    parts = sc.measure(model, FLIP, images)
    np.testing.assert_allclose(parts.map, whole.map)
    assert [row.added for row in parts.layers] == pytest.approx([row.added for row in whole.layers])


def test_the_model_is_left_as_it_was():
    model = chain(conv(1), nn.BatchNorm2d(3), nn.Dropout()).train()
    before = copy.deepcopy(model).eval()
    found = sc.measure(model, FLIP, IMAGES)
    assert found.error == pytest.approx(relative(before(IMAGES.flip(-1)), before(IMAGES).flip(-1)))
    assert found.culprit == "0" and model.training and not model[1].running_mean.any()


def test_aliasing_is_told_from_padding():
    model = chain(conv(1), nn.ReLU(), conv(padding=1), conv(stride=2, padding=1), nn.ReLU(), conv(), conv(padding=1))
    found = sc.measure(model, SHIFT, IMAGES)
    assert faults(found) == {"2": ("padding",), "3": ("aliasing", "padding"), "6": ("padding",)}
    assert found.culprit == "3" and "aliasing at its stride" in str(found)
    assert faults(sc.measure(model, sc.Equivariance(sc.Shift(0, 2)), IMAGES)) == dict.fromkeys("236", ("padding",))
    assert faults(sc.measure(model, sc.Equivariance(sc.Shift(0, 1), interior=True), IMAGES)) == {"3": ("aliasing",)}


def test_a_margin_spares_the_padding_that_does_not_reach_past_it():
    model = chain(conv(1, padding=1), nn.Tanh(), conv(padding=1))
    narrow, wide = (sc.measure(model, sc.Equivariance(sc.Shift(0, 1), margin=n), IMAGES) for n in (1, 2))
    assert faults(narrow) == {"0": ("padding",)} and not faults(wide) and wide.error < 1e-12 < narrow.error


def test_what_a_layer_adds_is_its_error_on_an_input_that_keeps_the_claim():
    model = chain(conv(1), nn.ReLU(), conv(), mirrored(conv(stride=2)))
    found, x = sc.measure(model, FLIP, IMAGES), IMAGES
    for number, (layer, row) in enumerate(zip(model, found.layers, strict=True)):
        assert row.added == pytest.approx(relative(layer(x.flip(-1)), layer(x).flip(-1)))
        x = layer(x)
        assert row.error == pytest.approx(relative(model[: number + 1](IMAGES.flip(-1)), x.flip(-1)))
    assert faults(found) == {"0": ("kernel",), "2": ("kernel",), "3": ("aliasing",)}


def test_an_inner_map_moves_by_a_fraction_of_a_pixel():
    model = chain(conv(1, 4, 4), nn.Tanh(), conv())
    found, plain, moved = sc.measure(model, SHIFT, IMAGES), model[:2](IMAGES[..., 1:]), model[:2](IMAGES[..., :-1])
    assert found.layers[1].error == pytest.approx(relative(moved[..., 1:], (3 * plain[..., 1:] + plain[..., :-1]) / 4))
    assert list(faults(found)) == ["0"]


@pytest.mark.parametrize(
    ("layer", "claim", "fault"),
    [
        (lambda: nn.GroupNorm(1, 3), SHIFT, "global"),
        (lambda: nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True), SHIFT, "resizing"),
        (lambda: Lambda(lambda x: x + torch.arange(x.shape[-1])), SHIFT, "position"),
        (lambda: nn.ZeroPad2d((1, 0, 0, 0)), FLIP, "offset"),
        (conv, sc.Equivariance(sc.Roll(0, 1)), "padding"),
        (conv, sc.Equivariance(sc.Rotate(30)), "kernel"),
        (lambda: conv(padding=1), sc.Causal(), "lookahead"),
        (lambda: nn.ReflectionPad2d((2, 0, 0, 0)), sc.Causal(), "padding"),
        (lambda: nn.GroupNorm(1, 3), sc.Causal(), "global"),
    ],
)
def test_each_kind_of_fault(layer, claim, fault):
    found = sc.measure(chain(conv(1, 1), layer(), nn.Tanh()), claim, IMAGES)
    assert faults(found) == {"1": (fault,)} and found.layers[0].error < 0.01


def test_a_classifier_under_an_invariance():
    assert faults(sc.measure(classifier(), sc.Invariance(sc.Shift(0, 1)), IMAGES)).keys() == {"0", "2", "3"}
    ring = chain(conv(1, padding=1, padding_mode="circular"), nn.ReLU(), *classifier()[3:])
    found = sc.measure(ring, sc.Invariance(sc.Roll()), IMAGES)
    assert found.error < 1e-12 and not faults(found) and found.culprit is None and found.consistency == 1
    assert faults(sc.measure(ring[:2], sc.Invariance(sc.Roll(0, 1)), IMAGES)) == {"1": ("moves",)}


def test_lopsided_layers_that_are_proved_to_cancel_add_nothing():
    model = chain(nn.ZeroPad2d((1, 0, 0, 0)), mirrored(conv(1)), nn.Tanh(), nn.ZeroPad2d((-1, 0, 0, 0)))
    found = sc.measure(model, FLIP, IMAGES)
    assert sc.prove(model, FLIP, IMAGES.shape).verdict == "proved"
    assert not faults(found) and max(row.error for row in found.layers) < 1e-12


def test_the_channels_of_group_convolutions_change_places_also_behind_a_small_fault():
    lift = conv(1, bias=False)
    lift.weight[1], lift.weight[2] = lift.weight[0].flip(-1), lift.weight[2] + lift.weight[2].flip(-1)
    mix = conv(bias=False)
    mix.weight += mix.weight[[1, 0, 2]][:, [1, 0, 2]].flip(-1)
    model = chain(lift, nn.ReLU(), mix, Lambda(lambda x: x.amax(1, keepdim=True)))
    assert max(row.error for row in sc.measure(model, FLIP, IMAGES).layers) < 1e-12
    lift.weight[0, 0, 0, 0] += 0.01
    found = sc.measure(model, FLIP, IMAGES)
    assert faults(found) == {"0": ("kernel",)} and max(row.error for row in found.layers) < 0.05
    unpooled = sc.measure(model[:3], FLIP, IMAGES)
    assert unpooled.layers[0].error > 0.3 and unpooled.layers[0].fault == "kernel"


def test_branches_and_several_outputs_on_a_turned_shape():
    class Pyramid(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.side, self.pool = conv(1, 1), conv(padding=1), nn.AvgPool2d(2)

        def forward(self, x):
            x = self.stem(x)
            return {"fine": x + self.side(x), "coarse": self.pool(x)}

    found = sc.measure(Pyramid().double(), sc.Equivariance(sc.Rot90()), IMAGES[..., :16])
    assert found.by_output["coarse"] < 1e-12 < found.by_output["fine"] and faults(found) == {"side": ("kernel",)}
    assert [row.name for row in found.layers] == ["stem", "side", "", "pool"]


def test_two_modules_of_one_make_are_compared_layer_by_layer():
    model = chain(conv(1, padding=1), nn.ReLU(), conv(padding=1), conv())
    other = copy.deepcopy(model)
    other[2].padding_mode = "reflect"
    assert faults(sc.measure(model, sc.Agrees(other), IMAGES)) == {"2": ("differs",)}
    unlike = sc.measure(model, sc.Agrees(chain(*model, nn.Tanh())), IMAGES)
    assert unlike.error > 0 and unlike.layers == () and "different operations" in unlike.table()


def test_the_table_stops_at_an_opaque_layer():
    found = sc.measure(chain(conv(1), Lambda(lambda x: x.sort(-1).values), conv()), FLIP, IMAGES)
    assert faults(found) == {"0": ("kernel",)} and found.culprit is None and "cannot see into layer 1" in found.table()


def test_the_table_is_not_made_for_a_model_that_has_changed():
    model = chain(conv(1))
    later, at_once = sc.measure(model, FLIP, IMAGES), sc.measure(model, FLIP, iter([IMAGES]), layers=True)
    mirrored(model[0])
    assert at_once.culprit == "0"
    with pytest.raises(sc.SymconvError, match="has changed"):
        _ = later.layers


def test_the_table_says_when_it_rests_on_a_share(monkeypatch):
    model = classifier()
    full = sc.measure(model, sc.Invariance(sc.Shift()), IMAGES, layers=True)
    monkeypatch.setattr("symconv.measuring.table.tabulation._CHEAP_WORK", 0)
    monkeypatch.setattr("symconv.measuring.images._KEPT_BYTES", 0)
    some = sc.measure(model, sc.Invariance(sc.Shift()), IMAGES)
    assert "one in 3 of the runs" in some.table() and "one in" not in full.table()
    assert some.culprit == full.culprit and some.layers[-1].error == full.error
    assert "the first 2 of the images" in sc.measure(model, sc.Invariance(sc.Flip()), iter(IMAGES.split(2))).table()


def test_a_function_of_tensors_and_whole_numbers():
    def edges(x: torch.Tensor):
        return nn.functional.max_pool2d(x.float() / 255, 2)

    photos = (IMAGES.sigmoid() * 255).to(torch.uint8)
    found = sc.measure(edges, sc.Equivariance(sc.Roll(0, 1)), photos)
    plain = edges(photos)
    assert found.error == pytest.approx(relative(edges(photos.roll(1, -1)), (plain + plain.roll(1, -1)) / 2), rel=1e-5)
    assert [row.fault for row in found.layers if row.added] == ["aliasing"]


def test_an_onnx_file_of_one_size_gives_the_frame(tmp_path):
    pytest.importorskip("onnxruntime")
    model, images, claim = classifier().float(), IMAGES.float().split(1), sc.Invariance(sc.Shift(axes=-1))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, images[0][..., :16, :16], tmp_path / "net.onnx", dynamo=False)
    file, module = sc.measure(tmp_path / "net.onnx", claim, images), sc.measure(model, claim, images, (16, 16))
    assert file.shape == (1, 1, 16, 16) and file.error == pytest.approx(module.error, rel=1e-3)
    assert [row.added for row in file.layers] == pytest.approx([row.added for row in module.layers], rel=1e-3)


def test_images_that_a_module_rejects():
    with pytest.raises(sc.SymconvError, match="rejects shape"):
        sc.measure(chain(conv(3)), FLIP, IMAGES)
    with pytest.raises(sc.SymconvError, match="Give larger images, and its own size"):
        sc.measure(chain(nn.Flatten(), nn.Linear(24 * 24, 2)), sc.Invariance(sc.Shift(0, 1)), IMAGES)
    with pytest.raises(sc.SymconvError, match="channels that the model takes"):
        sc.measure(chain(conv(3)), FLIP, IMAGES, (1, 3, 16, 16))
