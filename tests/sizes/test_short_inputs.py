"""Sizes at which a layer fails or a crop leaves nothing, and the model goes on all the same."""

import pytest

import symconv as sc

torch = pytest.importorskip("torch")
F = torch.nn.functional

from tests.sizes.test_modules import FLIP, LINE, PLANE, Lambda  # noqa: E402


def blur(x):
    return F.avg_pool1d(x, 9, 1)


def catching(layer, fallback):
    def forward(x):
        try:
            return layer(x)
        except RuntimeError:
            if (y := fallback(x)) is None:
                raise
            return y

    return Lambda(forward)


@pytest.mark.parametrize(("fallback", "width"), [
    (lambda x: x.cumsum(-1), 2),
    (lambda x: x.cumsum(-1) if x.shape[-1] == 4 else None, 4),
])  # fmt: skip
def test_a_model_that_catches_the_error_of_a_short_input(fallback, width):
    result = sc.check(catching(blur, fallback), FLIP, LINE)
    assert result.counterexample.image.shape == (1, 1, width) and (1, 1, 10) in result.sizes


def test_a_fallback_that_keeps_the_claim_is_proved():
    result = sc.prove(catching(blur, torch.abs), FLIP, LINE)
    assert result.proof.verify() and [n for n in range(1, 12) if (1, 1, n) not in result.sizes] == [1, 9]


def test_a_handler_that_branches_on_the_size():
    pairs = catching(lambda x: x.view(1, 1, -1, 2).sum(3), lambda x: x.cumsum(-1) if x.shape[-1] == 777 else None)
    assert sc.check(pairs, FLIP, LINE).counterexample.image.shape == (1, 1, 777)


@pytest.mark.parametrize("shape", [LINE, PLANE])
def test_a_model_that_looks_at_an_empty_slice(shape):
    def model(short):
        return Lambda(lambda x: short(x) if x[..., 1000:].numel() == 0 else x)

    assert sc.check(model(lambda x: x.cumsum(-1)), FLIP, shape).verdict == "refuted"
    result = sc.prove(model(torch.abs), FLIP, shape)
    assert result.proof.verify() and (1, 1, 500, 500)[: len(shape)] in result.sizes


def test_a_constant_that_is_empty_at_short_sizes():
    model = Lambda(lambda x: x if torch.ones(max(x.shape[-1] - 8, 0)).any() else x.cumsum(-1))
    assert sc.check(model, FLIP, LINE).verdict == "refuted"
    model = Lambda(lambda x: x if x.shape[-1] < 8 or torch.ones(x.shape[-1] - 8).any() else x.cumsum(-1))
    assert sc.check(model, FLIP, LINE).counterexample.image.shape == (1, 1, 8)


@pytest.mark.parametrize("crop", [
    lambda x: x[..., 2:-2],
    lambda x: F.pad(x, (-2, -2)),
    lambda x: x[..., 2:-2] + F.avg_pool2d(x, (1, 5), 1),
])  # fmt: skip
def test_sizes_that_give_no_output_do_not_count(crop):
    result = sc.prove(Lambda(crop), FLIP, PLANE)
    assert result.proof.verify() and str(result.sizes) == "(1, 1, n, m) with n >= 2 and m >= 6"


def test_a_table_of_one_entry_is_no_feature_map():
    table = torch.arange(50.0)
    model = Lambda(lambda x: x.cumsum(-1) if table[: x.shape[-1] // 100 + 1].shape[0] == 1 else x)
    assert sc.check(model, FLIP, LINE).counterexample.image.shape == (1, 1, 2)


def test_a_model_that_reads_the_size_from_its_own_error():
    def complain(side):
        raise ValueError(f"{side}")

    def reading(x):
        try:
            complain(x.shape[-1])
        except ValueError as error:
            return x.cumsum(-1) if str(error) == "777" else x

    assert sc.prove(Lambda(reading), FLIP, (1, 1, 776)).verdict == "proved"
    assert (1, 1, 777) not in sc.prove(Lambda(reading), FLIP, LINE).sizes


def test_a_refusal_inside_a_context():
    def even(x):
        with torch.no_grad():
            if x.shape[-1] % 2:
                raise ValueError(f"{x.shape[-1]} is odd")
            return F.avg_pool1d(x, 2)

    assert sc.prove(Lambda(even), FLIP, LINE).proof.verify()


def test_a_layer_that_nothing_catches_costs_no_case():
    net = torch.nn.Sequential(*(torch.nn.AvgPool2d(3, 1) for _ in range(10)))
    assert len(sc.prove(net, FLIP, PLANE).proof.certificates) == 1


def test_a_side_that_is_always_refused_is_not_tried_with_ever_longer_others():
    cell, window, widths = torch.nn.GRU(1, 1, batch_first=True).eval(), torch.hann_window(4), []

    def along_rows(x):
        widths.append(x.shape[-1])
        y = cell((x[0, 0, 2:] + x[0, 0, :-2])[..., None])[0][..., 0]  # of two rows, none is left for the spectrum
        spectrum = torch.stft(y, 4, 2, window=window, return_complex=True)
        return torch.istft(spectrum, 4, 2, window=window, length=y.shape[-1])[None, None]

    assert (1, 1, 9, 9) in sc.prove(Lambda(along_rows), sc.Equivariance(sc.Flip(-2)), PLANE).sizes
    assert max(width for width in widths if type(width) is int) < 1000
