"""The kinds of file that hold an array."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from symconv.arguments import shape_text
from symconv.errors import SymconvError, import_extra
from symconv.tiling.arrays import Array
from symconv.wording import joined, listed

_TIFF_AXES = {"Y": "s", "X": "s", "Z": "s", "S": "c", "C": "c"}
_PNG_DEPTH = 24  # the byte of a header that holds the bits of a sample


class Source(NamedTuple):
    """The ``array`` in a file, with its ``layout`` and its ``sample_rate`` if the file tells them.

    ``opaque`` is the array without its alpha channel, if it has one that hides nothing.
    """

    array: Array
    layout: str | None = None
    sample_rate: int | None = None
    opaque: Array | None = None


class Contents(NamedTuple):
    """The array that a file is to hold."""

    shape: tuple[int, ...]
    layout: str
    dtype: np.dtype
    sample_rate: int | None = None

    @property
    def channels(self) -> int:
        return self.shape[-1] if self.layout.endswith(("c", "n")) else 1


class Format(ABC):
    """One kind of file. ``dtypes`` are those that it can hold, the usual one first; none stands for all."""

    name: str
    dtypes: tuple[str, ...] = ()
    #: The layouts that it can hold; none stands for all.
    layouts: tuple[str, ...] = ()

    @abstractmethod
    def read(self, path: Path) -> Source: ...

    @abstractmethod
    def writing(self, path: Path, target: Contents) -> AbstractContextManager[Array]:
        """An array to fill. The file is complete after the ``with`` block."""

    def check(self, target: Contents) -> None:
        """Raise unless a file of this kind can hold ``target``."""
        if self.dtypes and target.dtype.name not in self.dtypes:
            raise SymconvError(f"{self.name} cannot hold {target.dtype}; give --dtype {' or '.join(self.dtypes)}.")
        if self.layouts and target.layout not in self.layouts:
            raise self._misfit(target)

    def _misfit(self, target: Contents) -> SymconvError:
        return SymconvError(f"{self.name} cannot hold an output of {shape_text(target.shape)}; write .npy or .zarr.")


@contextmanager
def _flushed(array: np.memmap) -> Iterator[Array]:
    yield array
    array.flush()


class Npy(Format):
    """NumPy's own, mapped into memory."""

    name = "NPY"

    def read(self, path: Path) -> Source:
        return Source(np.lib.format.open_memmap(path, "r"))

    def writing(self, path: Path, target: Contents) -> AbstractContextManager[Array]:
        return _flushed(np.lib.format.open_memmap(path, "w+", target.dtype, target.shape))


class Tiff(Format):
    """Mapped into memory. One that is compressed is first decoded into a temporary file."""

    name = "TIFF"

    def read(self, path: Path) -> Source:
        with import_extra("tifffile", "files").TiffFile(path) as file:
            first = file.series[0]
            # Images that were saved one by one are a series each. Those of other shapes are thumbnails and the like.
            alike = [series for series in file.series if series.shape == first.shape]
            if alike[1:]:
                pages = [page.index for series in alike for page in series.pages]
                return Source(file.asarray(pages, out="memmap").reshape(len(alike), *first.shape))
            axes, array = first.axes, file.asarray(out="memmap")
        is_told = set(axes) <= _TIFF_AXES.keys() and len(axes) == array.ndim and not {"S", "C"} <= set(axes)
        return Source(array, "".join(map(_TIFF_AXES.__getitem__, axes)) if is_told else None)

    def writing(self, path: Path, target: Contents) -> AbstractContextManager[Array]:
        options = {"photometric": "rgb" if target.channels in (3, 4) else "minisblack"}
        if target.channels > 1:
            options["planarconfig"] = "contig"
        tifffile = import_extra("tifffile", "files")
        return _flushed(tifffile.memmap(path, shape=target.shape, dtype=target.dtype, **options))

    def check(self, target: Contents) -> None:
        if target.layout.count("s") < 2:
            raise self._misfit(target)


class Png(Format):
    """Decoded and encoded whole. Pillow would cut colour of 16 bits down to 8, so that goes through imagecodecs."""

    name, dtypes, layouts = "PNG", ("uint8", "uint16"), ("ss", "ssc", "ssn")

    def read(self, path: Path) -> Source:
        data = path.read_bytes()
        if data[_PNG_DEPTH] == 16 and data[_PNG_DEPTH + 1]:  # the next byte is 0 for plain grey
            array = import_extra("imagecodecs", "files").png_decode(data)
        else:
            array, *others = islice(import_extra("imageio.v3", "files").imiter(data, plugin="pillow"), 2)
            if others:
                raise SymconvError(f"{path} is an animation; save its frames as one TIFF.")
        has_alpha = array.shape[2:] in ((2,), (4,))
        is_opaque = has_alpha and array[..., -1].min() == np.iinfo(array.dtype).max
        return Source(array, self.layouts[array.ndim - 2], opaque=array[..., :-1] if is_opaque else None)

    @contextmanager
    def writing(self, path: Path, target: Contents) -> Iterator[Array]:
        if target.dtype == np.uint16 and target.channels > 1:
            encode = import_extra("imagecodecs", "files").png_encode
        else:
            encode = partial(import_extra("imageio.v3", "files").imwrite, "<bytes>", plugin="pillow", extension=".png")
        yield (array := np.empty(target.shape, target.dtype))
        path.write_bytes(encode(array))

    def check(self, target: Contents) -> None:
        super().check(target)
        if target.channels > 4:
            raise self._misfit(target)


class Zarr(Format):
    """A folder of chunks, which are read and written as they are needed."""

    name = "Zarr"

    def read(self, path: Path) -> Source:
        zarr = import_extra("zarr", "files")
        if isinstance(found := zarr.open(str(path), mode="r"), zarr.Group):
            members = listed([str(path / name) for name in sorted(found)] or ["nothing"])
            raise SymconvError(f"{path} is a Zarr group, which holds {members}; give the path of one array.")
        return Source(found)

    def is_array(self, path: Path) -> bool:
        if not any((path / name).is_file() for name in ("zarr.json", ".zarray")):
            return False
        zarr = import_extra("zarr", "files")
        return isinstance(zarr.open(str(path), mode="r"), zarr.Array)

    @contextmanager
    def writing(self, path: Path, target: Contents) -> Iterator[Array]:
        yield import_extra("zarr", "files").open_array(str(path), mode="w-", shape=target.shape, dtype=target.dtype)


class Wav(Format):
    """Mapped into memory. The output waits in a temporary file, from which it is copied behind its header.

    Samples of 8 and of 24 bits are widened to fill int16 and int32.
    """

    name, dtypes, layouts = "WAV", ("float32", "int16", "int32", "float64"), ("s", "sc", "sn")

    def read(self, path: Path) -> Source:
        wavfile = import_extra("scipy.io.wavfile", "files")
        try:
            rate, array = wavfile.read(path, mmap=True)
        except ValueError:  # samples of three bytes cannot be mapped
            rate, array = wavfile.read(path)
        if array.dtype == np.uint8:  # whose silence is 128
            array = (array.astype(np.int16) - 128) << 8
        return Source(array, self.layouts[array.ndim - 1], rate)

    @contextmanager
    def writing(self, path: Path, target: Contents) -> Iterator[Array]:
        wavfile = import_extra("scipy.io.wavfile", "files")
        array = np.memmap(path.with_suffix(".samples"), target.dtype, "w+", shape=target.shape)
        yield array
        wavfile.write(path, target.sample_rate, array)

    def check(self, target: Contents) -> None:
        super().check(target)
        if target.sample_rate is None or not 0 < target.sample_rate < 2**32:
            raise SymconvError("the output's sample rate is not known; give it in Hz, as in --sample-rate 16000.")


FORMATS = {".npy": Npy(), ".tif": Tiff(), ".tiff": Tiff(), ".png": Png(), ".zarr": Zarr(), ".wav": Wav()}


def format_of(path: Path) -> Format:
    """By its suffix. An array within a Zarr group has that suffix further up its path."""
    if any(parent.suffix.lower() == ".zarr" for parent in path.parents) and not path.suffix:
        return FORMATS[".zarr"]
    if path.suffix.lower() not in FORMATS:
        raise SymconvError(f"{path} has no suffix that symconv knows; those are {joined(list(FORMATS))}.")
    return FORMATS[path.suffix.lower()]


def read(path: Path) -> Source:
    """The array of real numbers in a file."""
    kind = format_of(path)
    if not path.exists():
        raise SymconvError(f"there is no file {path}; check its path.")
    try:
        source = kind.read(path)
    except SymconvError:
        raise
    except Exception as error:  # each library has its own
        raise SymconvError(f"{path} cannot be read as one {kind.name} array: {error}") from error
    if source.array.dtype.kind not in "biuf" or min(source.array.shape, default=0) == 0:
        raise SymconvError(
            f"{path} holds {source.array.dtype} of the shape {source.array.shape}; give an array of real numbers."
        )
    return source
