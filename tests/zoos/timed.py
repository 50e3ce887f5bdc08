"""Models of audio and video, with their axis of time. Heavy ones have few channels, which changes no geometry."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch

from tests.zoos import speech


class Timed(NamedTuple):
    name: str
    build: Callable[[], torch.nn.Module]
    shape: tuple[int, ...]
    axis: int = -1
    output_axis: int = -1

    def built(self):
        torch.manual_seed(0)
        return self.build().eval().requires_grad_(False)


class Calling(torch.nn.Module):
    """One way to call a model."""

    def __init__(self, model, call):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, x):
        return self.call(self.model, x)


def speech_entries():
    yield Timed("TCN", speech.tcn, (1, 1, 200))
    for norm in speech.NORMS:
        yield Timed(f"Conv-TasNet, causal, {norm} norm", partial(speech.ConvTasNet, norm), (1, 1, 480))
    yield Timed("Conv-TasNet, batch norm", partial(speech.ConvTasNet, "batch", causal=False), (1, 1, 480))
    yield Timed("Log-mel spectrogram", partial(speech.LogMel, floored=False), (1, 1600))
    yield Timed("Log-mel spectrogram, with Whisper's floor", partial(speech.LogMel, floored=True), (1, 1600))
    yield Timed("Recurrent denoiser of spectra", speech.Denoiser, (1, 320))


def _made(model, config, call=None, **settings):
    """A function that builds one of transformers' models, to be called in a way."""

    def build():
        import transformers

        made = getattr(transformers, model)(getattr(transformers, config)(**settings))
        return Calling(made, call) if call else made

    return build


def _mimi_sound(model, z):
    return model.decoder(z)[0]


def _encoder(model, x):
    return model.encoder(x)


def _decoder(model, z):
    return model.decoder(z)


def _encoded(model, x):
    return model.encoder(x)[0]


def transformers_entries():
    encodec = partial(_made, "EncodecModel", "EncodecConfig")
    yield Timed("EnCodec's encoder", encodec(_encoder), (1, 1, 3840))
    yield Timed("EnCodec's decoder", encodec(_decoder), (1, 128, 12))
    yield Timed("EnCodec's encoder, zero padding", encodec(_encoder, pad_mode="constant", num_filters=4), (1, 1, 3840))
    yield Timed("EnCodec's decoder, zero padding", encodec(_decoder, pad_mode="constant", num_filters=4), (1, 128, 12))
    vocoder = _made("SpeechT5HifiGan", "SpeechT5HifiGanConfig", upsample_initial_channel=32, initializer_range=0.2)
    yield Timed("HiFi-GAN (SpeechT5)", vocoder, (1, 64, 80), axis=1)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
    narrow = {"num_filters": 2, "head_dim": 8, "num_key_value_heads": 2, "upsample_groups": 16, "codebook_size": 4}
    mimi = partial(_made, "MimiModel", "MimiConfig", **small, **narrow)
    yield Timed("Mimi's encoder, 2 layers", mimi(_encoded), (1, 1, 11520))
    yield Timed("Mimi's decoder, 2 layers", mimi(_mimi_sound), (1, 16, 6))
    dac = partial(_made, "DacModel", "DacConfig", encoder_hidden_size=2, decoder_hidden_size=32, n_codebooks=1)
    yield Timed("DAC's encoder", dac(_encoder), (1, 1, 12288))
    yield Timed("DAC's decoder", dac(_decoder), (1, 32, 32))
    features = partial(_made, "Wav2Vec2Model", "Wav2Vec2Config", conv_dim=(8,) * 7, **small)
    for norm in ("group", "layer"):
        build = features(lambda model, x: model.feature_extractor(x), feat_extract_norm=norm)
        yield Timed(f"wav2vec 2.0's feature encoder, {norm} norm", build, (1, 3200))
    sizes = {"encoder_layers": 2, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    whisper = _made("WhisperModel", "WhisperConfig", _encoded, d_model=16, max_source_positions=50, **sizes)
    yield Timed("Whisper's encoder, 2 layers", whisper, (1, 80, 100), output_axis=1)


def _autoencoder(name, call, **settings):
    def build():
        import diffusers

        return Calling(getattr(diffusers, name)(**settings), call)

    return build


def _latents(model, x):
    return model.encode(x).latent_dist.mode()


def _sample(model, z):
    return model.decode(z).sample


def diffusers_entries():
    video = partial(Timed, axis=2, output_axis=2)
    narrow = {"block_out_channels": (4,) * 4, "latent_channels": 4, "layers_per_block": 1, "norm_num_groups": 2}
    ltx = {
        "block_out_channels": (8,) * 4,
        "decoder_block_out_channels": (8,) * 4,
        "latent_channels": 4,
        "patch_size": 1,
    }
    for title, name, settings, frames, latents in (
        ("Wan", "AutoencoderKLWan", {"base_dim": 4, "z_dim": 4}, 17, 5),
        ("CogVideoX", "AutoencoderKLCogVideoX", narrow, 33, 9),
        ("HunyuanVideo", "AutoencoderKLHunyuanVideo", narrow, 13, 5),
        ("LTX-Video", "AutoencoderKLLTXVideo", ltx, 33, 32),
    ):
        blocks = ", 1 block a level" if "layers_per_block" in settings else ""
        yield video(f"{title}'s encoder{blocks}", _autoencoder(name, _latents, **settings), (1, 3, frames, 16, 16))
        sides = (2, 1) if latents > 9 else (2, 2)  # a long clip is slow, and the sides change nothing along time
        yield video(f"{title}'s decoder{blocks}", _autoencoder(name, _sample, **settings), (1, 4, latents, *sides))
    oobleck = partial(
        _autoencoder, "AutoencoderOobleck", encoder_hidden_size=4, decoder_channels=2, decoder_input_channels=2
    )
    yield Timed("Stable Audio's encoder", oobleck(_latents), (1, 2, 40960))
    yield Timed("Stable Audio's decoder", oobleck(_sample), (1, 2, 24))


TIMED = {"torch": speech_entries, "transformers": transformers_entries, "diffusers": diffusers_entries}
