"""Running a module: its state, its precision, its inputs and outputs, and bad input."""

import copy
import dataclasses
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest

from symconv.errors import SymconvError
from symconv.frontends.recognition import as_model, open_model
from symconv.frontends.usage import Usage
from symconv.graph.evaluation import evaluate
from tests.pytorch.lowering import Lambda, randn, torch

nn, F = torch.nn, torch.nn.functional
SHAPE = (1, 2, 6, 6)
IMAGE = randn(*SHAPE).numpy()


def run(module, image=IMAGE, precise=False, **options):
    with as_model(module, Usage(**options)).running(precise=precise) as function:
        return function(image)


class Restless(nn.Module):
    """Changes all that it can reach, and then fails if it is told to."""

    def __init__(self, fails=False):
        super().__init__()
        self.conv, self.norm, self.frozen = nn.Conv2d(2, 2, 3), nn.BatchNorm2d(2), nn.Dropout().eval()
        self.register_buffer("calls", torch.zeros(()))
        self.history, self.fails, self.rng = {"outputs": []}, fails, np.random.default_rng(0)

    def forward(self, x):
        self.calls += 1
        self.conv.weight.data *= 2
        self.conv.bias.data = self.conv.bias.data + 1
        self.register_buffer("cache", torch.ones(1))
        self.conv.register_forward_hook(lambda *_: None)
        self.last = self.frozen(self.norm(self.conv(x))) * self.calls
        self.history["outputs"].append(self.last)
        if self.fails:
            F.batch_norm(self.last, self.norm.running_mean, self.norm.running_var, training=True)
            raise ValueError(random.random() + np.random.rand() + self.rng.random() + torch.rand(1))  # noqa: NPY002
        return self.last


def state_of(model):
    return (
        {name: (tensor.tolist(), tensor.dtype) for name, tensor in model.state_dict().items()},
        [(module.training, list(vars(module)), len(module._forward_hooks)) for module in model.modules()],
        (copy.copy(model.history["outputs"]), model.rng.bit_generator.state),
        (random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()),  # noqa: NPY002
    )


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("use", [lambda m: as_model(m).graph(SHAPE), run, lambda m: run(m, precise=True)])
def test_the_module_and_the_random_state_are_left_as_they_were(use, fails, monkeypatch):
    monkeypatch.setattr("symconv.randomness.is_alone", lambda: True)  # a test runner may have threads
    model = Restless(fails)
    before = state_of(model)
    with pytest.raises(SymconvError) if fails else nullcontext():
        use(model)
    assert state_of(model) == before


def test_the_graph_keeps_the_weights_that_the_call_used():
    model = Restless().double()
    expected = copy.deepcopy(model).eval()(torch.tensor(IMAGE)).detach()
    np.testing.assert_allclose(evaluate(as_model(model).graph(SHAPE), IMAGE), expected)
    np.testing.assert_allclose(run(model), expected)


def test_a_random_module_is_random_from_call_to_call():
    with as_model(Lambda(lambda x: x + torch.rand(1))).running() as function:
        assert (function(IMAGE) != function(IMAGE)).all()


def test_threads_share_a_module():
    model = Restless()
    before, expected = state_of(model), run(model)
    with ThreadPoolExecutor(4) as pool:
        graphs = pool.map(lambda _: as_model(model).graph(SHAPE), range(8))
        outputs = pool.map(lambda _: run(model), range(8))
    assert all(graph.opaque is None for graph in graphs)
    assert all(np.array_equal(output, expected) for output in outputs)
    assert state_of(model) == before


def test_a_model_pickles():
    cloudpickle = pytest.importorskip("cloudpickle")
    model = as_model(nn.Sequential(nn.Conv2d(2, 2, 3), Lambda(lambda x: (x, -x))).float(), Usage(output=1))
    model.graph(SHAPE)
    again = pickle.loads(cloudpickle.dumps(model))
    assert again.graph(SHAPE).output.origin.name == "1"
    np.testing.assert_array_equal(run(again), run(model))


def test_the_image_is_not_written_to():
    image = IMAGE.copy()
    run(Lambda(torch.relu_), image)
    np.testing.assert_array_equal(image, IMAGE)


class Mixed(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.conv, self.wrap = nn.Conv2d(2, 2, 3), wrap

    def forward(self, x):
        return self.wrap(self.conv, x)


def under_autocast(conv, x):
    with torch.autocast("cpu", torch.float16):
        return conv(x).float()


@pytest.mark.parametrize(
    ("wrap", "dtype", "usual", "precise"),
    [
        (lambda conv, x: conv(x), torch.float32, "f4", "f8"),
        (lambda conv, x: conv(x), torch.float16, "f2", "f8"),
        (lambda conv, x: conv(x), torch.bfloat16, "f4", "f8"),
        (lambda conv, x: conv(x.float()), torch.float32, "f4", "f8"),
        (lambda conv, x: conv(x + torch.zeros(SHAPE)).half().double(), torch.float32, "f2", "f8"),
        (lambda conv, x: conv(x).float().double(), torch.float64, "f4", "f8"),
        (lambda conv, x: conv(torch.from_numpy(x.numpy().astype("f4"))).double(), torch.float32, "f4", "f4"),
        (under_autocast, torch.float32, "f2", "f8"),
    ],
)
def test_the_dtype_tells_the_precision(wrap, dtype, usual, precise):
    model = Mixed(wrap).to(dtype)
    exact = copy.deepcopy(model.conv).double()(torch.tensor(IMAGE)).detach()
    for output, expected in ((run(model), usual), (run(model, precise=True), precise)):
        assert output.dtype == expected
        np.testing.assert_allclose(output, exact, rtol=0, atol=8 * np.finfo(expected).eps)


def test_images_of_any_dtype_and_layout():
    conv = nn.Conv2d(2, 2, 3)
    image = np.arange(72).reshape(SHAPE)
    for variant in (
        image.astype(np.uint8),
        image.astype(">f4"),
        image.astype(object),
        image[..., ::-1].copy()[..., ::-1],
    ):
        np.testing.assert_array_equal(run(conv, variant), run(conv, image.astype(np.float32)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_module_without_weights_keeps_the_dtype_of_the_image(dtype):
    assert run(nn.MaxPool2d(2), IMAGE.astype(dtype)).dtype == dtype


@dataclasses.dataclass
class Outputs:
    first: object
    second: object


@pytest.mark.parametrize(
    ("function", "output"),
    [
        (lambda x: (x, -x), 1),
        (lambda x: {"out": -x}, None),
        (lambda x: [-x, None], None),
        (lambda x: {"a": x, "b": (x, -x)}, ("b", -1)),
        (lambda x: Outputs(x, -x), "second"),
    ],
)
def test_an_output_is_picked(function, output):
    np.testing.assert_array_equal(
        evaluate(as_model(Lambda(function), Usage(output=output)).graph(SHAPE), IMAGE), -IMAGE
    )
    np.testing.assert_array_equal(run(Lambda(function), output=output), -IMAGE)


class Conditioned(nn.Module):
    def forward(self, scale, x, shift=0):
        return x * scale + shift


@pytest.mark.parametrize("inputs", [{"scale": 2, "shift": np.ones(1)}, {0: torch.tensor(2), 2: 1}])
def test_other_inputs_are_fixed(inputs):
    np.testing.assert_allclose(
        evaluate(as_model(Conditioned(), Usage(inputs=inputs)).graph(SHAPE), IMAGE), IMAGE * 2 + 1
    )
    np.testing.assert_allclose(run(Conditioned(), precise=True, inputs=inputs), IMAGE * 2 + 1)


def insists(x):
    if x.shape[-1] != 8:
        raise ValueError("the side must be 8")
    return x


@pytest.mark.parametrize(
    ("module", "shape", "options", "words"),
    [
        (nn.ReLU(), None, {}, "give the shape"),
        (nn.Sequential(nn.Conv2d(3, 2, 3)), SHAPE, {}, r"rejects shape=\(1, 2, 6, 6\) at layer 0 \(Conv2d"),
        (nn.Conv2d(2, 2, 7), SHAPE, {}, "rejects shape"),
        (nn.AvgPool3d(3, ceil_mode=True), (1, 1, 2, 6, 6), {}, "rejects shape"),
        (nn.Sequential(nn.Flatten(), nn.Linear(5, 2)), SHAPE, {}, r"at layer 1 \(Linear\)"),
        (Lambda(insists), SHAPE, {}, "the side must be 8"),
        (Conditioned(), SHAPE, {}, r"several inputs.*inputs=\{'x': ...\}"),
        (Conditioned(), SHAPE, {"inputs": {"size": 1}}, "names 'size'"),
        (nn.ReLU(), SHAPE, {"inputs": {"input": 1}}, "no argument left"),
        (nn.ReLU(), SHAPE, {"inputs": [1]}, "give a dict"),
        (Lambda(lambda x: (x, x)), SHAPE, {}, "pick one with output="),
        (Lambda(lambda x: None), SHAPE, {}, "returns no array"),
        (nn.LazyConv2d(2, 3), SHAPE, {}, "lazy"),
    ],
)
def test_bad_input(module, shape, options, words):
    with pytest.raises(SymconvError, match=words):
        as_model(module, Usage(**options)).graph(shape)


def test_a_module_on_the_meta_device_is_traced_but_not_run():
    conv = nn.Conv2d(2, 2, 3, device="meta")
    assert as_model(conv).graph(SHAPE).output.sides == (4, 4)
    with pytest.raises(SymconvError, match="meta device"):
        run(conv)


class Stereo(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 2, 3, padding=1)

    def forward(self, left, /, gain, *, right):
        fine = gain * self.conv(torch.cat([left, right], 1))
        return {"fine": fine, "rest": Outputs(F.max_pool2d(fine, 2), None)}


def test_several_inputs_and_outputs_share_one_trace():
    module, arrays = Stereo().double().requires_grad_(False), {"right": IMAGE[:, :1] + 1, "left": IMAGE}
    model, shape = open_model(module, {name: x.shape for name, x in arrays.items()}, Usage(inputs={1: 2}))
    packed, views = model.packing.pack(arrays), model.outputs(shape)
    expected = module(torch.tensor(IMAGE), 2, right=torch.tensor(arrays["right"]))
    assert (list(views), model.held) == (["fine", "rest.first"], ("gain",))
    assert views["fine"].graph(shape).output in views["rest.first"].graph(shape).nodes
    for outputs in (model.infer(packed), {name: evaluate(view.graph(shape), packed) for name, view in views.items()}):
        assembled = model.assemble(outputs)
        np.testing.assert_allclose(assembled["fine"], expected["fine"])
        np.testing.assert_allclose(assembled["rest"].first, expected["rest"].first)


def test_an_output_that_cannot_be_traced_spoils_no_other():
    graphs = as_model(Lambda(lambda x: (-x, torch.ones(3)))).graphs(SHAPE)
    assert [graph.opaque is None for graph in graphs.values()] == [True, False]


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
@pytest.mark.parametrize("converts", [False, True])
def test_what_runs_is_what_was_traced_for_a_dtype(dtype, precise, converts):
    conv = nn.Conv2d(2, 2, 1).requires_grad_(False)
    by_dtype = Lambda(lambda x: x.float() if x.is_floating_point() else 2 * x.float())
    module, image = nn.Sequential(*[by_dtype] * converts, conv), np.arange(72).reshape(SHAPE).astype(dtype)
    model = as_model(module).with_dtype(dtype)
    expected = module(torch.tensor(image) if converts else torch.tensor(image).float())
    with model.running(precise=precise) as function:
        for output in (function(image), model.infer(image)[""], evaluate(model.graph(SHAPE), image)):
            np.testing.assert_allclose(output, expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("wrap", [torch.jit.script, nn.utils.parametrizations.weight_norm])
def test_scripted_and_parametrized_modules_pickle(wrap):
    model = as_model(nn.Sequential(wrap(nn.Conv2d(2, 2, 3)), nn.ReLU()))
    np.testing.assert_array_equal(run(pickle.loads(pickle.dumps(model))), run(model))


def test_coarse_float32_is_off_for_each_operator_and_unseen_by_the_model():
    seen = {}

    @torch.library.custom_op("symconv_tests::note_precision", mutates_args=())
    def note(x: torch.Tensor) -> torch.Tensor:
        seen["operator"] = torch.backends.mkldnn.matmul.fp32_precision
        return x.clone()

    def forward(x):
        seen["model"] = torch.backends.mkldnn.matmul.fp32_precision
        return note(x)

    with torch.backends.flags(fp32_precision="tf32"):
        run(Lambda(forward))
    assert seen == {"operator": "ieee", "model": "tf32"}
    assert torch.backends.mkldnn.matmul.fp32_precision == "none"  # it is still inherited
