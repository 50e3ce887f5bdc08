"""Published audio models, streamed beside one call on the whole signal."""

import numpy as np
import pytest

import symconv as sc
from tests.streams.running import assert_close, from_file, streamed

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def assert_streams(model, whole, shape, totals, folder, axis=-1):
    stream = sc.stream(model, shape, axis)
    stream.export(folder / "step.onnx")
    for total in totals:
        x = torch.randn(*shape[:axis], total, *shape[axis:][1:])
        assert_close(streamed(stream, x, shape[axis], axis), whole(x))
    assert_close(from_file(folder / "step.onnx", x, axis), whole(x))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_encodec_encoder(tmp_path):
    encoder = transformers.EncodecModel(transformers.EncodecConfig()).encoder.eval()
    assert_streams(encoder, encoder, (1, 1, 320), [5, 1000, 1921, 3200, 4001], tmp_path)


def test_encodec_decoder(tmp_path):
    decoder = transformers.EncodecModel(transformers.EncodecConfig()).decoder.eval()
    assert_streams(decoder, decoder, (1, 128, 1), [1, 6, 7, 20], tmp_path)


def test_hifi_gan(tmp_path):
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=64, initializer_range=0.1)
    vocoder = transformers.SpeechT5HifiGan(config).eval()
    assert_streams(vocoder, vocoder, (1, 2, 80), [1, 3, 41], tmp_path, axis=1)


def test_the_decoder_of_a_trained_piper_voice(tmp_path):
    onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    download = pytest.importorskip("huggingface_hub").hf_hub_download
    voice = onnx.load(download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))
    latents = next(node.input[0] for node in voice.graph.node if node.name == "/dec/conv_pre/Conv")
    voice.graph.value_info.append(onnx.helper.make_tensor_value_info(latents, onnx.TensorProto.FLOAT, (1, 192, "n")))
    decoder = onnx.utils.Extractor(voice).extract_model([latents], ["output"])
    session = onnxruntime.InferenceSession(decoder.SerializeToString())
    assert_streams(decoder, lambda x: session.run(None, {latents: np.asarray(x)})[0], (1, 192, 2), [1, 31], tmp_path)
