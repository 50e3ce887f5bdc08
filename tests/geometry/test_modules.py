"""What only PyTorch modules show: code that depends on the size, resizing without a period, and users' names."""

import pickle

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
    assert (str(sizes), sizes.nearest()) == ("n = 49", (49,))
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


def read_by_jacobian(model, shape):
    """For each output position of a signal, whether it reads each input position."""
    jacobian = torch.func.jacrev(model.double())(torch.randn(shape).double())
    return jacobian.ne(0).any(3).any(3).flatten(0, 1).any(0)


def unshuffled(x):
    return x.unflatten(-1, (-1, 2)).transpose(-1, -2).flatten(1, 2)


def shuffled(x):
    return x.unflatten(1, (-1, 2)).transpose(-1, -2).flatten(2)


@pytest.mark.parametrize(
    ("function", "layer", "field"),
    [
        (lambda x, layer: shuffled(unshuffled(x).tanh()), None, 1),
        (lambda x, layer: shuffled(layer(unshuffled(x))), nn.Conv1d(4, 4, 1), 2),
        (lambda x, layer: shuffled(layer(unshuffled(x))), nn.Conv1d(4, 4, 3, padding=1, groups=4), 5),
        (lambda x, layer: layer(unshuffled(x)[:, ::2]), nn.Conv1d(2, 1, 3), 5),
        (lambda x, layer: torch.cat([x, layer(x)], 1).tanh()[:, :2], nn.Conv1d(2, 1, 5, padding=2), 1),
    ],
)
def test_channels_that_hold_positions_are_followed_one_by_one(function, layer, field):
    found, reads = (
        sc.analyze(Around(function, layer), (1, 2, 24)),
        read_by_jacobian(Around(function, layer), (1, 2, 24)),
    )
    assert found.receptive_field == (field,) == (max(int(r.nonzero().max() - r.nonzero().min()) + 1 for r in reads),)
    late = max(int(row.nonzero().max()) + 1 - (i + 1) * found.stride[0] for i, row in enumerate(reads))
    assert found.latency == (max(late, 0),) and "receptive_field" not in found.upper_bounds


def test_a_shuffle_undoes_an_unshuffle():
    found = sc.analyze(nn.Sequential(nn.PixelUnshuffle(2), nn.ReLU(), nn.PixelShuffle(2)), (2, 3, 8, 8))
    assert (found.receptive_field, found.latency, found.upper_bounds) == ((1, 1), (0, 0), ("period",))


def test_a_bound_is_called_one():
    found = sc.analyze(Around(lambda x, layer: x + x.flip(-1)), (1, 1, 8))
    assert found.upper_bounds == ("receptive_field", "window_span") == tuple(found.to_dict()["upper_bounds"])
    assert "at most 8 (an upper bound)" in str(found) and "<= 8" in found.table() and found.latency == (7,)


def test_uneven_resizing_has_no_one_offset():
    found = sc.analyze(nn.Upsample(size=8), (1, 1, 5))
    assert found.mirror_offset == (None,) and "between 0 and 8/5" in str(found)
    even = nn.Upsample(size=8, mode="linear", align_corners=True)
    assert sc.analyze(even, (1, 1, 5)).mirror_offset == (0,)
    assert sc.analyze(nn.Sequential(even, nn.Conv1d(1, 1, 1, 2)), (1, 1, 5)).mirror_offset == (None,)


def test_behind_a_norm_the_windows_still_have_a_span():
    def block(stride):
        return [nn.Conv2d(2, 2, 4, stride, 2), nn.InstanceNorm2d(2), nn.LeakyReLU()]

    model = nn.Sequential(nn.AvgPool2d(3, 2, 1), *(layer for stride in (2, 2, 2, 1, 1) for layer in block(stride)))
    found = sc.analyze(model, (1, 2, 256, 256))
    assert (found.receptive_field, found.window_span, found.latency) == ((None, None), (141, 141), (None, None))
    assert "141 x 141" in str(found) and "causal" not in str(found)


def test_subtracting_the_first_sample_is_causal():
    assert sc.analyze(Around(lambda x, layer: x - x[..., :1]), (1, 1, 16)).latency == (0,)
    assert sc.analyze(Around(lambda x, layer: x - x[..., -1:]), (1, 1, 16)).latency == (15,)


def test_a_block_has_one_row():
    block = Around(lambda x, layer: x + layer(x.tanh()).relu(), nn.Conv1d(1, 1, 3, padding=1))
    rows = sc.analyze(nn.Sequential(block, nn.ReLU()), (1, 1, 8)).layers
    assert [(row.name, row.receptive_field) for row in rows] == [("0.layer", (3,)), ("0", (3,)), ("1", (3,))]


def test_several_inputs_and_outputs():
    class Stereo(nn.Module):
        def forward(self, left, right):
            fine = F.avg_pool2d(torch.cat([left, right], 1), 3, 1, 1)
            return {"fine": fine, "<coarse>": F.max_pool2d(fine, 2)}

    shapes = {"left": (1, 3, 12, 12), "right": (1, 1, 12, 12)}
    found = pickle.loads(pickle.dumps(sc.analyze(Stereo(), shapes)))
    assert {name: own.receptive_field for name, own in found.items()} == {"fine": (3, 3), "<coarse>": (4, 4)}
    assert found["fine"].shape == shapes and found.to_dict()["<coarse>"]["stride"] == [2, 2]
    assert str(sc.analyze(Stereo(), shapes, output="fine")) in str(found) and "<coarse>" not in found._repr_html_()
    with pytest.raises(AttributeError, match="pick an output"):
        _ = found.stride


def test_only_the_stated_axes_hold_positions():
    model = nn.Sequential(nn.ZeroPad2d((0, 0, 1, 0)), nn.Conv2d(1, 4, (2, 3), (1, 2)), nn.Linear(4, 5))
    found = sc.analyze(model, (1, 1, 20, 9), axes=(2,))
    assert (found.receptive_field, found.latency, found.global_layers) == ((2,), (0,), ())


def test_a_pickled_geometry_traces_other_sizes_only_if_it_kept_its_model():
    layer = nn.Conv1d(1, 1, 3, 2, 1)
    assert 101 in pickle.loads(pickle.dumps(sc.analyze(layer, (1, 1, 16)))).mirror_sizes[0]
    found = sc.analyze(Around(lambda x, layer: layer(x), layer), (1, 1, 16))
    copy = pickle.loads(pickle.dumps(found))
    assert str(copy) == str(found) and 101 in copy.mirror_sizes[0] and 100 not in copy.mirror_sizes[0]
    with pytest.raises(sc.SymconvError, match="could not be pickled"):
        _ = 1 in copy.mirror_sizes[0]


def test_joining_chunks_is_no_boundary():
    found = sc.analyze(Around(lambda x, layer: torch.cat([F.avg_pool1d(c, 2) for c in x.split(4, -1)], -1)), (1, 1, 16))
    assert (found.stride, found.period, found.mirror_offset) == ((2,), (2,), (0,)) and not found.spoiled.any()


@pytest.mark.parametrize("frames", [9, 17])
def test_a_causal_video_encoder_that_loops_over_chunks(frames):
    diffusers = pytest.importorskip("diffusers")
    coder = diffusers.AutoencoderKLWan(base_dim=3, z_dim=4, dim_mult=[1, 1, 1, 1], num_res_blocks=1)
    found = sc.analyze(Around(lambda x, layer: layer.encode(x).latent_dist.mean, coder), (1, 3, frames, 16, 16))
    assert (found.sides[0], found.stride[0], found.period[0], found.latency[0]) == (1 + frames // 4, 4, 4, 0)


def test_a_first_frame_that_is_treated_apart_keeps_the_stride_of_the_others():
    def by_frames(x, layer):
        return torch.cat([x[..., :1].tanh(), *(layer(x[..., n - 2 : n + 1]) for n in range(2, x.shape[-1], 2))], -1)

    found = sc.analyze(Around(by_frames, nn.Conv1d(1, 1, 3, 2)), (1, 1, 9))
    assert (found.stride, found.period, found.receptive_field, found.lookahead) == ((2,), (2,), (3,), (0,))


def test_a_row_that_is_spoiled_in_one_chunk_is_a_bound_for_the_others():
    def halves(x, layer):
        return torch.cat([layer(x[..., :4]), x[..., 4:].tanh()], -1)

    found = sc.analyze(Around(halves, nn.Conv2d(1, 1, (3, 1), padding=(1, 0))), (1, 1, 8, 8))
    assert found.spoiled[0].all() and "spoiled" in found.upper_bounds and "at most 25%" in str(found)


@pytest.mark.parametrize(("shaped", "mirrors"), [(torch.abs, True), (torch.neg, False)])
def test_a_fixed_map_mirrors_only_if_a_flip_leaves_it_as_it_is(shaped, mirrors):
    model = Around(lambda x, layer: layer(x + shaped(torch.linspace(-2, 2, x.shape[-1]))), nn.ReLU())
    assert (5 in sc.analyze(model, (1, 1, 5)).mirror_sizes[0]) == mirrors
