"""What only PyTorch modules show: code that depends on the size, resizing without a period, and users' names."""

import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

from tests.tiling.modules import Around  # noqa: E402


def test_padding_computed_from_the_size_is_traced_at_each_size():
    def centred(x, layer):
        extra = -x.shape[-1] % 3
        return layer(F.pad(x, (extra // 2, extra - extra // 2)))

    (sizes,) = sc.analyze(Around(centred, nn.Conv1d(1, 2, 3, 3)), (1, 1, 16)).mirror_sizes
    assert [n for n in range(15, 21) if n in sizes] == [15, 16, 18, 19] and str(sizes) == "n = 0, 1 (mod 3)"


@pytest.mark.parametrize("pool", [nn.AvgPool1d(8), nn.AvgPool1d(10, padding=1, count_include_pad=False)])
def test_a_head_of_fixed_size(pool):
    found = sc.analyze(nn.Sequential(nn.Conv1d(1, 2, 3, 2, 1), pool, nn.Flatten(), nn.Linear(2, 3)), (1, 1, 16))
    assert (found.sides, found.receptive_field, found.context, found.global_layers) == ((8,), (3,), ((1, 0),), ("1",))


def test_no_rule_is_printed_for_sizes_that_a_dense_head_rejects():
    model = nn.Sequential(nn.Conv1d(1, 1, 3, 16, 1), nn.Flatten(), nn.Linear(4, 3))
    (sizes,) = sc.analyze(model, (1, 1, 64)).mirror_sizes
    assert (str(sizes), sizes.nearest()) == ("n = 49 (of the sizes from 48 to 79)", (49,))
    assert "mod" not in str(sc.analyze(model, (1, 1, 49)).mirror_sizes[0])


@pytest.mark.parametrize(("side", "align_corners"), [(24, True), (25, False), (25, True)])
def test_resizing_by_the_size_has_a_receptive_field_but_no_period(side, align_corners):
    def hourglass(x, layer):
        return x + F.interpolate(F.avg_pool1d(x, 2), side, mode="linear", align_corners=align_corners)

    found = sc.analyze(Around(hourglass), (1, 1, side))
    jacobian = torch.func.jacrev(Around(hourglass))(torch.zeros(1, 1, side).double()).reshape(side, side)
    reads = [(row > 1e-9).nonzero() for row in jacobian]
    assert found.receptive_field == (max(int(read[-1] - read[0]) + 1 for read in reads),)
    assert (found.stride, found.period, found.context, found.global_layers) == ((1,), (None,), (None,), ())


def test_an_unknown_operator_is_named():
    with pytest.raises(sc.SymconvError, match=r"1 \(Around"):
        sc.analyze(nn.Sequential(nn.ReLU(), Around(lambda x, layer: x.sort(-1).values)), (1, 1, 8, 8))


def test_names_stay_text_in_html():
    model = nn.Sequential()
    model.add_module("<script>", nn.GroupNorm(1, 2))
    html = sc.analyze(model, (1, 2, 8, 8))._repr_html_()
    assert html.count("&lt;script&gt;") == 2 and "<script>" not in html


def test_a_stepped_slice_of_one_pixel_still_has_its_stride():
    class EveryOther(torch.nn.Module):
        def forward(self, x):
            return x[..., ::2]

    assert sc.analyze(EveryOther(), (1, 1, 4, 1)).stride == (1, 2)
