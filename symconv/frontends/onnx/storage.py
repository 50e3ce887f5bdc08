"""Opens an ONNX file or a ModelProto, and reads its weights on demand."""

import math
import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from symconv.errors import SymconvError
from symconv.frontends.onnx.constants import Constant, numpy_dtype
from symconv.frontends.onnx.parsing import parse_without_weights
from symconv.frontends.onnx.upgrading import standard_opset, upgraded

_EXPORT_AGAIN = "Download or export it again; a PyTorch checkpoint must first go through torch.onnx.export."


class _Version(NamedTuple):
    size: int
    modified: int


def _version(path: Path) -> _Version:
    status = path.stat()
    return _Version(status.st_size, status.st_mtime_ns)


class _Place(NamedTuple):
    """Some bytes of a file, as it was when the model was opened."""

    path: Path
    version: _Version
    span: range

    def read(self) -> bytes:
        if _version(self.path) != self.version:
            raise ValueError("the file has changed since it was opened")
        with self.path.open("rb") as file:
            file.seek(self.span.start)
            return file.read(len(self.span))


class Storage:
    """A model without local functions, whose ``weights`` are its initializers. ``proto`` must not be modified."""

    def __init__(self, source: Path | onnx.ModelProto) -> None:
        self._path = source if isinstance(source, Path) else None
        self._external_files: dict[str, tuple[Path, _Version]] = {}
        proto, self._spans = self._open(source) if isinstance(source, Path) else (source, {})
        if not proto.graph.output or not proto.opset_import:
            raise SymconvError(f"it is cut short or not an ONNX model: it has no outputs or no opset. {_EXPORT_AGAIN}")
        if proto.graph.sparse_initializer:
            raise SymconvError("it has sparse weights, which symconv does not read. Save it with dense ones.")
        self.proto = upgraded(proto)
        self.opset = standard_opset(self.proto)
        self.weights = {tensor.name: self.constant(tensor) for tensor in self.proto.graph.initializer}

    def _open(self, path: Path) -> tuple[onnx.ModelProto, dict[str, range]]:
        try:
            self._version = _version(path)
            if not self._version.size:
                raise SymconvError(f"the file is empty. {_EXPORT_AGAIN}")
            return parse_without_weights(path)
        except DecodeError as error:
            raise SymconvError(f"it is cut short or not an ONNX model ({error}). {_EXPORT_AGAIN}") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SymconvError(f"it cannot be opened ({cause}). Give the path of an ONNX file.") from None

    def constant(self, tensor: onnx.TensorProto) -> Constant:
        """One of the model's tensors, wherever its numbers are kept."""
        shape, dtype = tuple(tensor.dims), numpy_dtype(tensor.data_type)
        if min(shape, default=0) < 0:
            raise SymconvError(f"the weights {tensor.name!r} have the shape {shape}. {_EXPORT_AGAIN}")
        place = None
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            place = self._external_place(tensor, math.prod(shape) * dtype.itemsize)
        elif self._path and not tensor.raw_data and (span := self._spans.get(tensor.name)):
            place = _Place(self._path, self._version, span)
        # A file does not say what training may change. Settings are integers, or scalars without a parameter's name.
        learned = dtype.kind not in "biu" and (bool(shape) or "." in tensor.name)
        return Constant.lazy(shape, dtype, partial(self._read, tensor, place), learned)

    def _external_place(self, tensor: onnx.TensorProto, size: int) -> _Place:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset, length = entries.get("location", ""), entries.get("offset", "0"), entries.get("length", size)
        if location not in self._external_files:
            self._external_files[location] = self._external_file(location)
        path, version = self._external_files[location]
        if not (offset.isdecimal() and str(length).isdecimal()):
            raise SymconvError(f"the weights {tensor.name!r} have no valid place. {_EXPORT_AGAIN}")
        span = range(int(offset), int(offset) + int(length))
        if version.size < span.stop:
            raise SymconvError(f"its weights in {location!r} are cut short. Download or export the model again.")
        return _Place(path, version, span)

    def _external_file(self, location: str) -> tuple[Path, _Version]:
        folder = self._path.parent if self._path else Path.cwd()
        way_out = "Keep that file beside the model." if self._path else "Give the model's path, not a ModelProto."
        # A download cache links the model and its weights to files that lie together in another folder.
        homes = [folder.resolve(), *([self._path.resolve().parent] if self._path else [])]
        path = Path(os.path.realpath(folder / location.replace("\0", "")))
        if not any(map(path.is_relative_to, homes)):
            raise SymconvError(f"its weights are in {location!r}, which lies outside {folder}. {way_out}")
        if not os.path.isfile(path):
            raise SymconvError(f"its weights are in {location!r}, which is missing from {folder}. {way_out}")
        return path, _version(path)

    def _read(self, tensor: onnx.TensorProto, place: _Place | None) -> np.ndarray:
        try:
            if place:
                tensor = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
                tensor.raw_data = place.read()
            return numpy_helper.to_array(tensor)
        except (OSError, TypeError, ValueError) as error:
            where = f" of {self._path}" if self._path else ""
            raise SymconvError(f"the weights {tensor.name!r}{where} cannot be read: {error}.") from None
