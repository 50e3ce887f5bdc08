"""``Causal`` and ``Agrees`` on PyTorch modules: codecs, masks, tilers and streamers."""

import copy
import itertools
import pickle

import pytest

import symconv as sc

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Past(nn.Module):
    """A causal convolution, which can also take one chunk and its cache."""

    def __init__(self, inputs, size, stride=1, dilation=1, mode="constant"):
        super().__init__()
        self.conv, self.mode = nn.Conv1d(inputs, 4, size, stride, dilation=dilation), mode
        self.register_buffer("room", torch.tensor(dilation * (size - 1) + 1 - stride))

    def forward(self, x):
        # As EnCodec does, it works its padding out in floats.
        return F.elu(self.conv(F.pad(x, (int(torch.ceil(self.room / 1)), 0), self.mode)))

    def step(self, x, cache):
        x = torch.cat([x.new_zeros(1, x.shape[1], self.room) if cache is None else cache, x], -1)
        return F.elu(self.conv(x)), x[..., -int(self.room) :]


class Skip(nn.Sequential):
    def forward(self, x):
        return x + self[0](x)

    def step(self, x, cache):
        y, cache = self[0].step(x, cache)
        return y + x, cache


class Up(nn.ConvTranspose1d):
    def forward(self, x):
        return super().forward(x)[..., :-4]

    def step(self, x, cache):
        x = torch.cat([x.new_zeros(1, 4, 1) if cache is None else cache, x], -1)
        return self(x)[..., 4:], x[..., -1:]


class Recurrent(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.cell = nn.LSTM(4, 4, 2, batch_first=True, **options)

    def forward(self, x):
        return self.step(x, None)[0]

    def step(self, x, cache):
        y, cache = self.cell(x.mT, cache)
        return y.mT, cache


def codec(mode="constant"):
    return nn.Sequential(
        Past(1, 7), Skip(Past(4, 3, dilation=9)), Past(4, 4, 2, mode=mode), Recurrent(), Past(4, 8, 4), Up(4, 4, 8, 4)
    )


def streamer(model, chunk, forgetful=None):
    def streamed(x: torch.Tensor):
        caches, outputs = [None] * len(model), []
        for piece in x.split(chunk, -1):
            for number, layer in enumerate(model):
                piece, caches[number] = layer.step(piece, None if number == forgetful else caches[number])
            outputs.append(piece)
        return torch.cat(outputs, -1)

    return streamed


@pytest.mark.parametrize("length", [10**9, None])
def test_an_encoder_is_causal_for_all_weights_at_any_length(length):
    result = sc.prove(codec()[:-1], sc.Causal(), (1, 1, length))
    assert result.verdict == "proved" and result.proof.all_weights and result.proof.verify()


def test_reflection_leaks_and_zeros_mend_it():
    model = codec("reflect")[:3]
    result = sc.check(model, sc.Causal(), (1, 1, 32))
    repair = next(repair for repair in result.repairs if "zero padding" in repair.description)
    assert (result.verdict, result.culprit, model[2].mode) == ("refuted", "2", "reflect")
    assert sc.check(repair.model, sc.Causal(), (1, 1, 32)).verdict == "proved"


def test_centred_layers_get_their_padding_before_the_start():
    model = nn.Sequential(nn.Conv1d(1, 2, 5, padding=2), nn.MaxPool1d(3, 1, 1), nn.ConvTranspose1d(2, 2, 8, 4, 2))
    repaired = next(r.model for r in sc.prove(model, sc.Causal(), (1, 1, 12)).repairs if r.kind == "padding")
    x = torch.randn(1, 1, 12)
    reads = torch.autograd.functional.jacobian(repaired, x)[0, :, :, 0, 0].any(0)
    assert repaired(x).shape == model(x).shape and all(j <= i // 4 for i, j in reads.nonzero().tolist())


def test_a_leak_through_many_layers_is_tiny_and_is_found():
    model = nn.Sequential(*(nn.Sequential(nn.Conv1d(1, 1, 3, padding=1), nn.LeakyReLU()) for _ in range(6)))
    for layer in model:
        layer[0].weight.data[..., -1] = 1e-4
    assert sc.check(model, sc.Causal(latency=5), (1, 1, 32)).verdict == "refuted"


def test_terms_that_cancel_are_no_leak():
    result = sc.check(lambda x: x.cumsum(dim=-1) - torch.clone(x), sc.Causal(latency=-1), (1, 1, 16), max_examples=100)
    assert result.verdict == "unknown" and not result.empty


def test_a_layer_that_runs_backwards_has_no_latency():
    result = sc.prove(nn.Sequential(Past(1, 3), Recurrent(bidirectional=True)), sc.Causal(), (1, 1, 16))
    assert result.culprit == "1.cell" and "backwards" in result.reason and not result.repairs


def test_time_may_come_before_the_features_and_every_output_needs_it():
    lstm = nn.LSTM(4, 4, batch_first=True)
    assert sc.check(lstm, sc.Causal(axis=1), (2, 9, 4), output=0).verdict == "proved"
    with pytest.raises(sc.SymconvError, match=r"time axis.*output="):
        sc.check(lstm, sc.Causal(axis=1), (2, 9, 4))


def test_several_inputs_and_outputs():
    def shifts(a: torch.Tensor, b: torch.Tensor):
        return F.pad(a + b, (1, -1)), F.pad(a, (-1, 1)), F.pad(b, (-3, 3))

    result = sc.check(shifts, sc.Causal(), {"a": (1, 1, 8), "b": (1, 1, 8)})
    assert (result.output, result.repairs[0].property.latency) == ("1", 3)
    assert result.counterexample.moved["a"].any() and not result.counterexample.moved["b"].any()


class Masked(nn.Conv2d):
    def __init__(self, inputs, centre):
        super().__init__(inputs, 3, 3, padding=1)
        self.register_buffer("mask", torch.tensor([[1.0, 1, 1], [1, centre, 0], [0, 0, 0]]))

    def forward(self, x):
        return F.conv2d(x, self.weight * self.mask, self.bias, padding=1)


def test_pixelcnn_needs_its_first_mask_to_hide_the_centre():
    claim = sc.Causal((-2, -1), -1)
    right, wrong = (nn.Sequential(Masked(1, centre), nn.Tanh(), Masked(3, 1)) for centre in (0, 1))
    proof = sc.check(right, claim, (2, 1, 7, 6)).proof
    assert not proof.all_weights and sc.check(wrong, claim, (2, 1, 7, 6)).culprit == "0"
    right[0].mask[1, 1] = 1
    with pytest.raises(sc.SymconvError, match="does not hold"):
        proof.verify()


def test_a_shuffle_that_undoes_an_unshuffle_reads_nothing_ahead():
    model = nn.Sequential(nn.PixelUnshuffle(2), nn.ReLU(), nn.PixelShuffle(2))
    assert sc.check(model, sc.Causal(), (1, 1, 8, 8)).proof.all_weights


def hourglass():
    convs = (nn.Conv2d(inputs, 2, 3, padding=1) for inputs in (1, 2, 2))
    return nn.Sequential(next(convs), nn.AvgPool2d(2), next(convs), nn.Tanh(), nn.Upsample(scale_factor=2), next(convs))


def tiler(model, halo, how="write", tile=16):
    def tiled(x: torch.Tensor):
        output, counts = torch.empty(1, 2, *x.shape[2:]), torch.zeros(1, 1, *x.shape[2:])
        output, rows = output.zero_() if how == "add" else output, {}
        for top, left in itertools.product(*(range(0, side, tile) for side in x.shape[2:])):
            row, column = max(top - halo, 0), max(left - halo, 0)
            y = model(x[..., row : top + tile + halo, column : left + tile + halo])
            y, core = (
                y[..., top - row :, left - column :][..., :tile, :tile],
                (slice(top, top + tile), slice(left, left + tile)),
            )
            rows.setdefault(top, []).append(y)
            counts[..., *core] += 1
            output[..., *core] = output[..., *core] + y if how == "add" else y
        return torch.cat([torch.cat(row, -1) for row in rows.values()], -2) if how == "cat" else output / counts

    return tiled


@pytest.mark.parametrize("how", ["cat", "write", "add"])
def test_a_tiler_is_proved_for_all_weights(how):
    model = hourglass()
    result = sc.check(tiler(model, 6, how), sc.Agrees(model), (1, 1, 48, 40))
    assert result.verdict == "proved" and result.proof.all_weights and result.trial and result.proof.verify()


def test_the_size_of_the_tiles_costs_nothing_and_either_model_may_be_the_tiler():
    model = hourglass()
    assert sc.prove(model, sc.Agrees(tiler(model, 6, "cat", 1024)), (1, 1, 2048, 2048)).verdict == "proved"


def test_a_copy_of_the_weights_is_proved_until_it_changes():
    model = hourglass()
    twin = copy.deepcopy(model)
    proof = sc.prove(tiler(twin, 6), sc.Agrees(model), (1, 1, 16, 32)).proof
    assert not proof.all_weights and proof.verify() and "other model" in str(proof)
    model[0].bias.data += 1
    with pytest.raises(sc.SymconvError, match="does not hold"):
        proof.verify()


def test_a_short_halo_is_measured_and_its_seam_is_found():
    model = hourglass()
    result = sc.check(tiler(model, 2), sc.Agrees(model), (1, 1, 16, 48))
    assert "each tile reads 2 pixels around its core, and 5 are needed" in result.reason
    assert "outside columns 13..18 and 29..34" in result.reason
    assert 13 <= result.counterexample.position[-1] <= 18 or 29 <= result.counterexample.position[-1] <= 34


def test_a_tile_off_the_grid_of_the_strides_is_told():
    model = hourglass()
    result = sc.prove(
        lambda x: torch.cat([model(x[..., :24])[..., :16], model(x[..., 7:])[..., 8:]], -1),
        sc.Agrees(model),
        (1, 1, 4, 32),
    )
    assert "starts at 7" in result.reason


def test_a_seam_far_below_the_rounding_of_float32_is_found():
    model = nn.Conv1d(1, 1, 3, padding=1)
    model.weight.data[..., ::2] = 1e-11
    halves = lambda x: torch.cat([model(half) for half in x.chunk(2, -1)], -1)  # noqa: E731
    assert sc.check(halves, sc.Agrees(model), (1, 1, 16)).counterexample.position[-1] in (7, 8)


@pytest.mark.parametrize("chunk", [8, 40])
def test_a_streamer_with_a_cache_in_every_layer_is_proved(chunk):
    model = codec()
    result = sc.check(streamer(model, chunk), sc.Agrees(model), (1, 1, 80))
    assert result.verdict == "proved" and result.proof.all_weights


@pytest.mark.parametrize(("layer", "words"), [(2, "pads with zeros where the other model has real"), (3, "remembers")])
def test_a_streamer_that_forgets_is_refuted(layer, words):
    model = codec()
    result = sc.check(streamer(model, 16, forgetful=layer), sc.Agrees(model), (1, 1, 32))
    assert result.verdict == "refuted" and words in result.reason


def test_a_cache_from_the_wrong_place_is_told():
    conv = nn.Conv1d(1, 1, 3)

    def streamed(x: torch.Tensor):
        return torch.cat([conv(F.pad(x[..., :8], (2, 0))), conv(torch.cat([x[..., 5:7], x[..., 8:]], -1))], -1)

    result = sc.prove(streamed, sc.Agrees(nn.Sequential(nn.ZeroPad1d((2, 0)), conv)), (1, 1, 16))
    assert "1 sample earlier" in result.reason and "outside samples 8..9" in result.reason


def test_padding_a_batch_changes_only_what_reads_ahead():
    def check(model, length):
        return sc.check(lambda x: model(F.pad(x, (0, 9)))[..., : x.shape[-1]], sc.Agrees(model), (1, 1, length))

    assert check(nn.Sequential(Past(1, 3), Recurrent()), None).verdict == "proved"
    assert check(nn.Sequential(Past(1, 3), nn.Conv1d(4, 4, 3, padding=1)), 16).counterexample.position[-1] == 15
    assert "reads all samples at once" in check(nn.Sequential(Past(1, 3), nn.GroupNorm(1, 4)), 16).reason


def test_weights_that_were_folded_in_float32_are_rounding():
    model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8)).eval()
    model[1].running_var.uniform_(0.1, 2)
    folded = nn.utils.fuse_conv_bn_eval(*model)
    result = sc.check(folded, sc.Agrees(model), (1, 1, 8, 8), max_examples=40)
    assert result.verdict == "unknown" and not result.empty
    folded.bias.data += 0.01
    assert sc.check(folded, sc.Agrees(model), (1, 1, 8, 8)).verdict == "refuted"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_copy_in_half_precision_is_rounding(dtype):
    model = nn.Conv2d(1, 2, 5)
    result = sc.check(model, sc.Agrees(copy.deepcopy(model).to(dtype)), (1, 1, 8, 8), max_examples=30)
    assert result.verdict == "unknown" and not result.empty


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_neither_overflows_nor_rounds_its_way_to_a_refutation(dtype):
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.InstanceNorm2d(4), nn.GELU())

    def mixed(x):
        with torch.no_grad(), torch.autocast("cpu", dtype):
            return model(torch.from_numpy(x)).float().numpy()

    result = sc.check(model, sc.Agrees(mixed), (1, 1, 10, 10), max_examples=60)
    assert result.verdict == "unknown" and not result.empty
    assert sc.check(model, sc.Agrees(lambda x: mixed(x[..., ::-1].copy())), (1, 1, 10, 10)).verdict == "refuted"


def test_features_may_come_last_without_being_told():
    dense = nn.Linear(6, 6)
    halves = lambda x: torch.cat([dense(half) for half in x.chunk(2, 1)], 1)  # noqa: E731
    assert sc.check(halves, sc.Agrees(dense), (1, 10, 6)).verdict == "proved"


def test_results_pickle_with_the_other_model_or_without():
    model = hourglass()
    assert pickle.loads(pickle.dumps(sc.prove(model, sc.Agrees(model), (1, 1, 4, 4)))).proof.verify()
    left = pickle.loads(pickle.dumps(sc.prove(model, sc.Agrees(tiler(model, 6)), (1, 1, 4, 4))))
    assert left.verdict == "proved" and "tiled" in str(left)
    with pytest.raises(sc.SymconvError, match="left behind"):
        left.proof.verify()
