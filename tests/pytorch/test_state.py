"""What a module reads from its weights, writes to its buffers, or draws beside other threads."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import symconv as sc
from symconv.frontends.recognition import as_model
from tests.pytorch.lowering import Lambda, lowered, torch, traced

nn, F = torch.nn, torch.nn.functional
SHAPE, FLIP = (1, 1, 6, 6), sc.Equivariance(sc.Flip())


class Adapting(nn.Module):
    """Updates its statistics from the image, and may then use them."""

    def __init__(self, norm, uses_them):
        super().__init__()
        self.norm, self.uses_them = norm, uses_them

    def forward(self, x):
        first = self.norm.train()(x)
        return self.norm.eval()(x) if self.uses_them else first


@pytest.mark.parametrize("kind", [nn.BatchNorm2d, nn.InstanceNorm2d])
def test_statistics_that_the_call_updates(kind):
    model = Adapting(kind(1, track_running_stats=True), uses_them=True)
    assert "statistics" in traced(model, SHAPE).opaque.op.reason
    assert model.norm.running_mean.tolist() == [0]
    lowered(Adapting(model.norm, uses_them=False), SHAPE)


class Reading(nn.Module):
    def __init__(self, read):
        super().__init__()
        self.taps, self.read = nn.Parameter(torch.tensor([1.0, 2, 1])), read
        self.register_buffer("count", torch.tensor(1))

    def forward(self, x):
        return self.read(self, x)


def blurred(x, taps):
    return F.conv2d(x, taps.view(1, 1, 1, 3), padding=(0, 1))


@pytest.mark.parametrize(
    ("read", "all_weights"),
    [
        (lambda m, x: blurred(x, torch.from_numpy(m.taps.detach().numpy())), False),
        (lambda m, x: blurred(x, torch.tensor(m.taps.tolist())), False),
        (lambda m, x: blurred(x, torch.tensor([float(tap) for tap in m.taps])), False),
        (lambda m, x: blurred(x, torch.tensor(list(m.taps.detach()))), False),
        (lambda m, x: blurred(x, torch.Tensor(list(m.taps.detach()))), False),
        (lambda m, x: x[..., 2:] * m.taps[0].item() + x[..., :-2] * m.taps[2].item(), False),
        (lambda m, x: x if m.taps.sum() > 0 else x.cumsum(-1), False),
        (lambda m, x: x if torch.equal(m.taps, m.taps.flip(0)) else x.cumsum(-1), False),
        (lambda m, x: x[..., torch.arange(6) * m.taps[0].long()], False),
        (lambda m, x: blurred(x, torch.tensor([1.0, 2, 1])) * m.taps[0], True),
        (lambda m, x: x * m.taps[0] * m.count.item() * torch.ones(2).sum().item(), True),
    ],
)
def test_a_weight_that_python_reads_is_not_any_weight(read, all_weights):
    assert sc.prove(Reading(read), FLIP, SHAPE).proof.all_weights == all_weights


def test_an_array_that_shares_a_weight_is_not_any_weight():
    model = Reading(lambda m, x: blurred(x, torch.tensor(m.array)))
    model.array = model.taps.detach().numpy()
    assert not sc.prove(model, FLIP, SHAPE).proof.all_weights


def test_a_tensor_is_where_it_was_moved_to():
    def negated(x):
        y = x.cpu()
        y.cpu().neg_()  # no copy, since it is there already
        return y

    model = Lambda(negated).to("meta")
    assert [node.op.name for node in as_model(model).graph(SHAPE).nodes[1:]] == ["neg"]


def after_flattening(x):
    x.mT.flatten(2).zero_()  # a copy
    return x


def through_an_array(x):
    array = np.zeros(SHAPE)
    torch.from_numpy(array).copy_(x)
    return x + torch.tensor(array)


@pytest.mark.parametrize("function", [after_flattening, through_an_array])
def test_writes_that_cannot_be_followed(function):
    assert "share" in traced(function, SHAPE).opaque.op.reason


def as_list(x):
    values: list[float] = x.flatten().tolist()
    return x * values[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_compiled_code_cannot_read_a_stand_in():
    for function in torch.jit.script(as_list), lambda x: x + torch.from_dlpack(torch.to_dlpack(x)).flip(-1):
        assert "data pointer" in traced(function, SHAPE).opaque.op.reason


@pytest.mark.parametrize("draw", [random.random, np.random.random, lambda: torch.rand(1).item()])
def test_another_thread_that_draws(draw):
    drawn = []
    with ThreadPoolExecutor(1) as pool:

        def meanwhile(x):
            pool.submit(lambda: drawn.append(draw())).result()
            return x.relu()

        for _ in range(2):
            assert sc.prove(Lambda(meanwhile), FLIP, SHAPE).verdict == "proved"
            with as_model(Lambda(meanwhile)).running() as run:
                run(np.ones(SHAPE))
        assert traced(lambda x: meanwhile(x) * draw(), SHAPE).opaque is not None
    assert len(set(drawn)) == len(drawn) >= 4


def test_another_thread_runs_the_module_meanwhile():
    model, image, results = nn.Sequential(nn.Conv2d(1, 1, 3), nn.BatchNorm2d(1)).eval(), torch.ones(SHAPE), []
    with ThreadPoolExecutor(1) as pool:

        def meanwhile(x):
            results.append(pool.submit(model, image).result())
            return x

        assert as_model(nn.Sequential(model, Lambda(meanwhile))).graph(SHAPE).opaque is None
    assert results[0].requires_grad
    assert torch.equal(results[0], model(image))
