"""The models of each zoo, built without downloads and without the cost of drawing their weights."""

import re
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode


class Entry(NamedTuple):
    family: str
    name: str
    build: Callable[[], torch.nn.Module]
    shape: tuple[int, ...] | None = None  # or the one that the model declares


class _NoInitialisation(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensor = args[0] if args else kwargs.get("tensor")
        draws = re.search(r"(uniform|normal|orthogonal|erfinv|mul|add|clamp|div)_$", getattr(func, "__name__", ""))
        return tensor if draws and tensor.numel() > 4096 else func(*args, **kwargs)


def built(entry, *, weights=False):
    """The model in eval mode, and its input shape."""
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        if not weights:
            stack.enter_context(_NoInitialisation())
            # It draws until all values are in range.
            stack.enter_context(mock.patch("torch.nn.init._no_grad_trunc_normal_"))
        model = entry.build().eval()
    return model, entry.shape or (1, *model.pretrained_cfg["input_size"])


def torchvision_entries():
    from torchvision import models

    for name in models.list_models(models):
        family = models.get_model_builder(name).__module__.rpartition(".")[2]
        side = 299 if family == "inception" else 224
        options = {"init_weights": False} if family in ("inception", "googlenet") else {}
        yield Entry(family, name, partial(models.get_model, name, **options), (1, 3, side, side))
    for name in models.list_models(models.segmentation):
        yield Entry(
            name.partition("_")[0], name, partial(models.get_model, name, weights_backbone=None), (1, 3, 224, 224)
        )
    for name in ("r3d_18", "mc3_18", "r2plus1d_18", "s3d"):
        yield Entry("video", name, partial(models.get_model, name), (1, 3, 16, 224, 224))


def timm_entries():
    """One model of each family, a small one where the name tells."""
    import timm

    hints = ("atto", "femto", "pico", "nano", "xxs", "tiny", "xs", "0", "_t", "18", "small", "_s", "50", "base")
    for family in timm.list_modules():
        names = [name for name in timm.list_models(module=family) if not name.startswith("test_")]
        if names:
            name = next((name for hint in hints for name in names if hint in name.removeprefix(family)), names[0])
            yield Entry(family, name, partial(timm.create_model, name))


def monai_entries():
    from monai.networks import nets

    volume, image, levels = (1, 1, 64, 64, 64), (1, 1, 64, 64), ((4, 8, 16), (2, 2))
    for name, shape, *arguments in [
        ("UNet", volume, 3, 1, 2, *levels),
        ("BasicUNet", volume, 3, 1, 2),
        ("BasicUNet_batch_norm", volume, 3, 1, 2, (4, 4, 8, 8, 8, 4), "relu", "batch"),
        ("BasicUNetPlusPlus", volume, 3, 1, 2),
        ("AttentionUnet", volume, 3, 1, 2, *levels),
        ("DynUNet", volume, 3, 1, 2, (3, 3, 3), (1, 2, 2), (2, 2)),
        ("SegResNet", volume),
        ("SegResNetDS", volume),
        ("VNet", volume),
        ("HighResNet", volume),
        ("MedNeXt", volume),
        ("AHNet", (1, 1, 128, 128, 64)),
        ("DenseNet121", volume, 3, 1, 2),
        ("AutoEncoder", image, 2, 1, 1, (4, 8), (2, 2)),
        ("RegUNet", volume, 3, 1, 4, 2),
        ("FlexibleUNet", image, 1, 2, "efficientnet-b0"),
    ]:
        yield Entry(name, name, partial(getattr(nets, name.partition("_")[0]), *arguments), shape)


def steerable(turns, export=True):
    """A small network of e2cnn whose output is a scalar field."""
    from e2cnn import gspaces, nn

    space = gspaces.Rot2dOnR2(turns)
    scalar, regular = nn.FieldType(space, [space.trivial_repr]), nn.FieldType(space, 2 * [space.regular_repr])
    network = nn.SequentialModule(
        nn.R2Conv(scalar, regular, 5, padding=2),
        nn.InnerBatchNorm(regular),
        nn.ReLU(regular),
        nn.PointwiseMaxPool(regular, 3, 2, 1),
        nn.R2Conv(regular, regular, 3, padding=1),
        nn.GroupPooling(regular),
    )
    return network.eval().export() if export else _OnTensors(network)


class _OnTensors(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x):
        from e2cnn.nn import GeometricTensor

        return self.network(GeometricTensor(x, self.network.in_type)).tensor


def e2cnn_entries():
    for turns in (4, 8):
        yield Entry(f"C{turns}", f"C{turns}_exported", partial(steerable, turns), (1, 1, 33, 33))
        yield Entry(f"C{turns}", f"C{turns}_trainable", partial(steerable, turns, export=False), (1, 1, 33, 33))


ZOOS = {"torchvision": torchvision_entries, "timm": timm_entries, "monai": monai_entries, "e2cnn": e2cnn_entries}
