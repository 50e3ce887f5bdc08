"""Image files and folders, read one at a time and laid out as a model takes them."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from symconv.arguments import array_shape
from symconv.cli.running import formats
from symconv.cli.running.arranged import Arranged
from symconv.cli.running.layouts import Order, arrangements, readings
from symconv.cli.values import Keywords
from symconv.counterexamples.options import as_dtype
from symconv.errors import SymconvError, import_extra
from symconv.frontends.model import Shape
from symconv.frontends.recognition import open_model
from symconv.frontends.usage import Usage
from symconv.wording import joined

_PHOTOGRAPHS = (".jpg", ".jpeg", ".bmp", ".webp")
_SUFFIXES = (*_PHOTOGRAPHS, *formats.FORMATS)
_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Preparation:
    """What is done to the values of each file: the options of the same names."""

    scale: float | None = None
    mean: Sequence[float] = (0,)
    std: Sequence[float] = (1,)
    resize: int | None = None
    dtype: str | None = None

    def __post_init__(self) -> None:
        if not all(self.std):
            raise SymconvError("--std holds a zero, and the values are divided by it; give other numbers.")
        if self.resize is not None and not 0 < self.resize <= 2**15:
            raise SymconvError(f"--resize {self.resize} will not do; give the shorter side in pixels, such as 256.")


class _Reading(NamedTuple):
    """A file's array, read as ``layout`` with this many ``colours`` if it is a picture, is ``taken`` in ``order``."""

    layout: str
    colours: int | None
    taken: str
    order: Order


class ImageFiles(Sequence[np.ndarray]):
    """The files among ``paths`` and in the folders among them, each as one input of ``model``.

    The first file settles the layout: the one that fits ``shape`` if that is given, and else one that the model takes.
    """

    def __init__(
        self, paths: Sequence[Path], model: object, shape: Shape | None, usage: Usage, preparation: Preparation
    ) -> None:
        self.paths, self._preparation = [file for path in paths for file in _files_in(path)], preparation
        if shape is None and not callable(model):
            with suppress(SymconvError):
                shape = open_model(model, None, usage)[1]
        self._dtype = np.dtype(np.float32)
        self._reading = self._chosen(self._read(self.paths[0]), model, shape, usage)
        if preparation.dtype is not None:
            self._dtype = as_dtype(preparation.dtype)

    @classmethod
    def of(cls, options: Namespace, model: object, usage: Keywords) -> ImageFiles:
        """``usage`` holds the keywords that every verb takes, and the shape."""
        if isinstance(shape := usage.get("shape"), Mapping):
            raise SymconvError("each file is one input, so --shape takes no name with images; for several, use Python.")
        given = {field.name: getattr(options, field.name) for field in fields(Preparation) if field.name in options}
        others = Usage.of({name: value for name, value in usage.items() if name != "shape"})
        return cls(options.images, model, shape and array_shape(shape), others, Preparation(**given))

    @property
    def axes_before_channels(self) -> tuple[int, ...] | None:
        """The axes that hold positions, if the channels come after them."""
        taken = self._reading.taken
        return tuple(axis for axis, letter in enumerate(taken) if letter == "s") if taken.endswith("c") else None

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: int) -> np.ndarray:  # type: ignore[override]
        path, (layout, colours, _, order) = self.paths[number], self._reading
        source = self._read(path)
        array, preparation = np.asarray(source.array), self._preparation
        scale = preparation.scale
        if scale is None:
            is_normalised = source.layout is not None and array.dtype.kind in "iu" and self._dtype.kind == "f"
            scale = 1 / np.iinfo(array.dtype).max if is_normalised else 1
        values = _with_colours(array, colours) * float(scale)
        if values.ndim != len(layout):
            raise SymconvError(f"{path} has {values.ndim} axes, and {self.paths[0]} has {len(layout)}; give one kind.")
        values = (values - self._by_channel("mean", values)) / self._by_channel("std", values)
        return Arranged(values if self._dtype.kind == "f" else np.rint(values), order, self._dtype, 1)[()]

    def _by_channel(self, option: str, values: np.ndarray) -> np.ndarray:
        numbers, layout = np.array(getattr(self._preparation, option)), self._reading.layout
        channels = values.shape[layout.index("c")] if "c" in layout else 1
        if len(numbers) not in (1, channels):
            raise SymconvError(
                f"--{option} has {len(numbers)} numbers; give one, or one for each of {channels} channels."
            )
        return numbers.reshape([-1 if letter == "c" else 1 for letter in layout])

    def _read(self, path: Path) -> formats.Source:
        source = _photograph(path) if path.suffix.lower() in _PHOTOGRAPHS else formats.read(path)
        if self._preparation.resize is None:
            return source
        if source.layout not in ("ss", "ssc"):
            raise SymconvError(f"{path} holds no picture, so --resize does not apply; drop it.")
        return source._replace(array=_resized(np.asarray(source.array), self._preparation.resize))

    def _chosen(self, source: formats.Source, model: object, shape: Shape | None, usage: Usage) -> _Reading:
        """If none fits, the file is taken as it is stored, and whoever runs the model tells what is wrong."""
        stored = tuple(source.array.shape)
        for reading, own in _candidates(source, model):
            if shape is not None and len(shape) == len(own):
                if any(a != b for a, b, letter in zip(own, shape, reading.taken, strict=True) if letter == "c"):
                    continue
                own = shape
            elif shape is not None and len(shape) != reading.taken.count("s"):
                continue
            elif shape is not None:
                sides = iter(shape)
                own = tuple(next(sides) if letter == "s" else n for n, letter in zip(own, reading.taken, strict=True))
            with suppress(SymconvError):
                opened = open_model(model, own, usage)[0]
                if not opened.is_transparent and own != shape:
                    break
                spatial = tuple(axis for axis, letter in enumerate(reading.taken) if letter == "s")
                if all(graph.input_layout.spatial == spatial for graph in opened.graphs(own).values()):
                    self._dtype = opened.dtype if opened.is_transparent else self._dtype
                    return reading
        layout = source.layout or "s" * len(stored)
        colours = _without_alpha(stored[-1] if layout == "ssc" else 1) if layout in ("ss", "ssc") else None
        layout = "ss" if colours == 1 else layout
        return _Reading(layout, colours, layout, tuple(range(len(layout))))


def _candidates(source: formats.Source, model: object) -> Iterator[tuple[_Reading, Shape]]:
    """Each way to hand a file's array to a model, the likeliest first, and the shape that it then has."""
    stored = tuple(source.array.shape)
    options: list[tuple[str, int | None, Shape]]
    if source.layout in ("ss", "ssc"):
        own = (*stored, 1)[2]
        counts = dict.fromkeys([_without_alpha(own), own, 3, 1])
        options = [("ss", 1, stored[:2]) if n == 1 else ("ssc", n, (*stored[:2], n)) for n in counts]
    else:
        # An array with no layout of its own is first tried as a batch, which is how a network takes it.
        layouts = [source.layout] if source.layout else sorted(readings(len(stored)), key=lambda x: x[0] != "n")
        options = [(layout, None, stored) for layout in layouts]
    for layout, colours, shape in options:
        for taken, order in arrangements(model, shape, layout):
            yield _Reading(layout, colours, taken, order), tuple(1 if axis is None else shape[axis] for axis in order)


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise SymconvError(f"there is no file or folder {path}; check its path.")
    if not path.is_dir() or path.suffix == ".zarr":
        if path.suffix.lower() not in _SUFFIXES:
            raise SymconvError(f"{path} has no suffix that symconv knows; those are {joined(_SUFFIXES)}.")
        return [path]
    found = (file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES)
    if not (files := sorted(x for x in found if not any(part[0] == "." for part in x.relative_to(path).parts))):
        raise SymconvError(f"the folder {path} holds no image; symconv looks for {joined(_SUFFIXES)}.")
    return files


def _photograph(path: Path) -> formats.Source:
    """Upright, as a viewer shows it."""
    imageio = import_extra("imageio.v3", "files")
    try:
        return formats.Source(imageio.imread(path, plugin="pillow", index=0, mode="RGB", rotate=True), "ssc")
    except (OSError, ValueError) as error:
        raise SymconvError(f"{path} cannot be read as an image: {error}") from error


def _without_alpha(channels: int) -> int:
    return {2: 1, 4: 3}.get(channels, channels)


def _with_colours(array: np.ndarray, colours: int | None) -> np.ndarray:
    """A picture with that many channels, of which one has no axis."""
    if colours is None:
        return array
    picture = np.atleast_3d(array)
    if picture.shape[2] != colours:
        picture = picture[..., : _without_alpha(picture.shape[2])]
    if (picture.shape[2], colours) == (3, 1):
        return picture @ _LUMA
    picture = picture.repeat(colours, 2) if picture.shape[2] == 1 else picture
    return picture[..., 0] if colours == picture.shape[2] == 1 else picture


def _resized(picture: np.ndarray, shorter: int) -> np.ndarray:
    pillow = import_extra("PIL.Image", "files")
    size = [round(side * shorter / min(picture.shape[:2])) for side in picture.shape[1::-1]]
    planes = np.moveaxis(np.atleast_3d(picture).astype(np.float32), -1, 0)
    resized = np.dstack([pillow.fromarray(plane).resize(size, pillow.Resampling.BILINEAR) for plane in planes])
    resized = resized if picture.dtype.kind == "f" else np.rint(resized)
    return resized.astype(picture.dtype).reshape(*resized.shape[:2], *picture.shape[2:])
