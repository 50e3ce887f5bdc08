import json
import os
import wave
from pathlib import Path

import numpy as np
import pytest

import symconv as sc

BLUR = "model = sc.Conv(weights=[[1, 2, 0], [0, 1, 3]], padding='same')"
COLOUR = "from torch import nn\ndef build(): return nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.InstanceNorm2d(3))"
IMAGE = np.random.default_rng(0).integers(0, 30, (21, 17)).astype(np.uint8)
BLURRED = sc.Conv(weights=[[1, 2, 0], [0, 1, 3]], padding="same")(IMAGE)


def save(name, array):
    match Path(name).suffix.lower():
        case ".npy":
            np.save(name, array)
        case ".tif":
            pytest.importorskip("tifffile").imwrite(name, array, compression="zlib")
        case ".png":
            pytest.importorskip("imageio.v3").imwrite(name, array)
        case ".zarr":
            pytest.importorskip("zarr").save_array(name, array)


def load(name):
    if name.endswith(".zarr"):
        return pytest.importorskip("zarr").load(name)
    return np.load(name) if name.endswith(".npy") else pytest.importorskip("imageio.v3").imread(name)


def colour_model():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    exec(COLOUR, names := {})
    model = names["build"]().requires_grad_(False)
    return lambda image: (
        model(torch.tensor(image, dtype=torch.float32).permute(2, 0, 1)[None])[0].permute(1, 2, 0).numpy()
    )


@pytest.mark.parametrize(
    ("source", "target"), [("a.npy", "b.png"), ("a.png", "b.tif"), ("a.TIF", "b.zarr"), ("a.zarr", "b.npy")]
)
def test_every_format_is_read_and_written(symconv, source, target):
    save(source, IMAGE)
    run = symconv(f"run mine:model {source} {target} --memory 1MB", BLUR)
    assert (run.status, run.err) == (0, "")
    assert np.array_equal(load(target), BLURRED)
    assert f"Read {source}: 21x17 (yx) uint8" in run.out and f"from {BLURRED.min()} to {BLURRED.max()}" in run.out
    assert set(os.listdir()) - {"__pycache__"} == {"mine.py", source, target}


@pytest.mark.parametrize("channels_first", [False, True])
def test_the_array_is_fitted_to_the_model_and_back(symconv, channels_first):
    image = np.random.default_rng(0).random((20, 14, 3))
    expected, order = colour_model()(image), (2, 0, 1) if channels_first else (0, 1, 2)
    save("a.npy", image.transpose(order))
    account = json.loads(symconv("run mine:build a.npy b.npy --json", COLOUR).out)
    assert account["input"]["layout"] == ("cyx" if channels_first else "yxc")
    assert account["input"]["model_shape"] == [1, 3, 20, 14] and account["passes"] == 2
    np.testing.assert_allclose(load("b.npy"), expected.transpose(order), atol=1e-4)


def test_an_image_goes_back_to_its_own_units_and_is_clipped(symconv):
    image = np.random.default_rng(0).integers(0, 256, (20, 14, 3), np.uint8)
    expected = np.rint(255 * colour_model()(image / 255))
    save("a.png", image)
    run = symconv("run mine:build a.png b.png --scale 1/255", COLOUR)
    assert np.abs(load("b.png") - expected.clip(0, 255)).max() <= 1
    assert f"{((expected < 0) | (expected > 255)).sum()} of them were clipped" in run.out


SAME = """import numpy as np
model = sc.Conv(weights=np.eye({0}, dtype=int)[..., None, None], in_channels={0}, out_channels={0})"""


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_a_png_of_16_bits_keeps_them(symconv, channels):
    codecs, image = pytest.importorskip("imagecodecs"), np.random.default_rng(0).integers(2**16, size=(9, 8, channels))
    Path("a.png").write_bytes(codecs.png_encode(image.astype(np.uint16)))
    assert symconv("run mine:model a.png b.png", SAME.format(channels)).status == 0
    assert np.array_equal(codecs.png_decode(Path("b.png").read_bytes()), image)


@pytest.mark.parametrize("mode", ["P", "RGBA"])
def test_a_png_with_a_palette_or_an_opaque_alpha_channel_is_colour(symconv, mode):
    picture = pytest.importorskip("PIL.Image").fromarray(np.dstack([IMAGE, 2 * IMAGE, 5 * IMAGE])).convert(mode)
    picture.save("a.png")
    assert symconv("run mine:model a.png b.npy", SAME.format(3)).status == 0
    assert np.array_equal(load("b.npy"), picture.convert("RGB"))


def test_transparency_and_further_frames_are_not_dropped(symconv):
    picture = pytest.importorskip("PIL.Image").fromarray(np.dstack([IMAGE] * 4))
    picture.save("a.png")
    assert "does not take this array of 21x17x4" in symconv("run mine:model a.png b.npy", SAME.format(3)).err
    picture.save("a.png", save_all=True, append_images=[picture.rotate(180)])
    assert "animation" in symconv("run mine:model a.png b.npy", SAME.format(4)).err


@pytest.mark.parametrize("kind", ["one by one", "planar", "lzw"])
def test_all_of_a_tiff_is_read(symconv, kind):
    tifffile, stack = pytest.importorskip("tifffile"), np.stack([IMAGE, 2 * IMAGE, 3 * IMAGE])
    if kind == "one by one":
        for page in stack:
            tifffile.imwrite("a.tif", page, append=True)
    else:
        compression = "lzw" if kind == "lzw" and pytest.importorskip("imagecodecs") else None
        tifffile.imwrite("a.tif", stack, photometric="rgb", planarconfig="separate", compression=compression)
    assert symconv("run mine:model a.tif b.npy", SAME.format(3)).status == 0
    assert np.array_equal(load("b.npy"), stack)


@pytest.mark.parametrize(("width", "scale"), [(1, 2**15), (2, 2**15), (3, 2**31)])
def test_each_channel_of_a_wav_of_any_depth(symconv, width, scale):
    pytest.importorskip("torch")
    wavfile, samples = pytest.importorskip("scipy.io.wavfile"), np.random.default_rng(0).integers(-128, 128, (50, 2))
    stored = (samples + 128 if width == 1 else samples << 8 * (width - 1)).astype("<i4")
    with wave.open("a.wav", "wb") as file:
        file.setparams((2, width, 8000, 0, "NONE", ""))
        file.writeframes(stored[..., None].view(np.uint8)[..., :width].tobytes())
    mono = "from torch import nn\nmodel = nn.Conv1d(1, 1, 1, bias=False)\nmodel.weight.data[:] = 2"
    assert "such as tn for each channel" in symconv("run mine:model a.wav b.wav", mono).err
    assert f"times 1/{scale}" in symconv(f"run mine:model a.wav b.wav --layout tn --scale 1/{scale}", mono).out
    assert np.array_equal(wavfile.read("b.wav")[1], samples / 64)


def test_a_zarr_group_names_its_arrays_and_is_never_replaced(symconv):
    pytest.importorskip("zarr").save_group("a.zarr", fine=IMAGE, coarse=IMAGE[::2])
    assert f"{Path('a.zarr/coarse')} and {Path('a.zarr/fine')}" in symconv("run mine:model a.zarr b.npy", BLUR).err
    assert symconv("run mine:model a.zarr/fine b.npy", BLUR).status == 0
    assert "no Zarr array" in symconv("run mine:model b.npy a.zarr --overwrite", BLUR).err


@pytest.mark.parametrize("array", [np.asfortranarray(IMAGE), IMAGE.astype(">i2")])
def test_an_npy_in_another_order(symconv, array):
    save("a.npy", array)
    assert symconv("run mine:model a.npy b.npy --memory 4kB", BLUR).status == 0
    assert np.array_equal(load("b.npy"), BLURRED)


def test_a_stack_is_a_batch_only_if_the_user_says_so(symconv):
    pytest.importorskip("torch")
    source = "from torch import nn\nmodel = nn.Conv2d(1, 1, 1, stride=2)\nmodel.weight.data[:] = model.bias.data[:] = 2"
    save("a.npy", np.stack([IMAGE, 2 * IMAGE]))
    assert "give --layout" in symconv("run mine:model a.npy b.npy", source).err
    assert symconv("run mine:model a.npy b.npy --layout nyx", source).status == 0
    assert np.array_equal(load("b.npy"), 2 * load("a.npy")[:, ::2, ::2] + 2)


def test_an_ambiguous_layout_is_asked_for(symconv):
    save("a.npy", np.random.default_rng(0).random((3, 8, 3)))
    colour_model()
    run = symconv("run mine:build a.npy b.npy", COLOUR)
    assert run.status == 2 and "--layout cyx or --layout yxc" in run.err
    assert symconv("run mine:build a.npy b.npy --layout yxc", COLOUR).status == 0
    np.testing.assert_allclose(load("b.npy"), colour_model()(load("a.npy")), atol=1e-4)


def test_a_sound_keeps_its_duration(symconv):
    wavfile = pytest.importorskip("scipy.io.wavfile")
    wavfile.write("a.wav", 8000, sound := np.arange(-500, 500, dtype=np.int16))
    assert symconv("run mine:model a.wav b.wav --scale 1/512 --dtype float32", "model = sc.AvgPool((2,))").status == 0
    rate, halved = wavfile.read("b.wav")
    assert rate == 4000 and np.array_equal(halved, sound.reshape(-1, 2).mean(1) / 512)


@pytest.mark.parametrize("target", ["b.npy", "b.zarr"])
def test_it_overwrites_only_when_told_to(symconv, target):
    save("a.npy", IMAGE), save(target, IMAGE[:2])
    run = symconv(f"run mine:model a.npy {target}", BLUR)
    assert run.status == 2 and "--overwrite" in run.err and np.array_equal(load(target), IMAGE[:2])
    assert symconv(f"run mine:model a.npy {target} --overwrite", BLUR).status == 0
    assert np.array_equal(load(target), BLURRED)


def test_a_file_may_be_replaced_by_its_own_output(symconv):
    save("a.npy", IMAGE)
    assert symconv("run mine:model a.npy a.npy --overwrite", BLUR).status == 0
    assert np.array_equal(load("a.npy"), BLURRED)


def test_a_run_that_fails_leaves_the_old_output_and_nothing_else(symconv):
    save("a.npy", np.where(IMAGE[-1, -1] == IMAGE, np.nan, IMAGE)), save("b.npy", IMAGE)
    run = symconv("run mine:model a.npy b.npy --dtype uint8 --output-scale 1 --overwrite", BLUR)
    assert run.status == 2 and "NaN" in run.err
    assert np.array_equal(load("b.npy"), IMAGE)
    assert set(os.listdir()) - {"__pycache__"} == {"mine.py", "a.npy", "b.npy"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.npy b.npy", "there is no file missing.npy"),
        ("a.npy b.jpg", "no suffix that symconv knows"),
        ("broken.npy b.npy", "cannot be read as one NPY array"),
        ("a.npy nowhere/b.npy", "nowhere is not a folder"),
        ("a.npy folder.zarr --overwrite", "no Zarr array, so it is not replaced"),
        ("a.npy b.png", "Give --output-scale, such as 255"),
        ("a.npy b.png --dtype float32", "PNG cannot hold float32"),
        ("a.npy b.wav", "WAV cannot hold an output of 21x17"),
        ("a.npy b.npy --layout yxc", "a letter for each of its axes"),
        ("a.npy b.npy --dtype text", "not a type of real numbers"),
        ("a.npy b.npy --scale 1/0", "not a factor"),
        ("a.npy b.npy --memory 10", "--memory"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(symconv, arguments, message):
    save("a.npy", IMAGE / 30), Path("broken.npy").write_text("no array"), Path("folder.zarr").mkdir()
    run = symconv(f"run mine:model {arguments}", BLUR)
    assert run.status == 2 and message in run.err
    assert not list(Path().glob("b.*")) and not list(Path().glob(".symconv*"))
