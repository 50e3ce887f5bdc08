"""Opens an ONNX file or a ModelProto, and reads its weights on demand."""

import math
import os
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from symconv.errors import SymconvError
from symconv.frontends.onnx.constants import TypedConstant, numpy_dtype
from symconv.frontends.onnx.files import OpenedFile
from symconv.frontends.onnx.parsing import IN_MEMORY, OWN_FILE, copy_without_weights, parse_without_weights
from symconv.frontends.onnx.upgrading import standard_opsets, upgraded

_EXPORT_AGAIN = "Download or export it again; a PyTorch checkpoint must first go through torch.onnx.export."


class _Place(NamedTuple):
    """The bytes of a file that hold one tensor."""

    file: OpenedFile
    span: range


class Storage:
    """A model as it was opened, without local functions: its ``proto``, which must not be modified, and its weights.

    A pickled copy holds the same nodes, and reads a file's weights from the same bytes or fails. The large weights of
    a ModelProto stay the user's own until they are first read.
    """

    def __init__(self, source: Path | onnx.ModelProto) -> None:
        self._path = source if isinstance(source, Path) else None
        self._files: dict[str, OpenedFile] = {}
        proto, self._in_memory = (self._open(source), []) if isinstance(source, Path) else copy_without_weights(source)
        if not proto.graph.output or not proto.opset_import:
            raise SymconvError(f"it is cut short or not an ONNX model: it has no outputs or no opset. {_EXPORT_AGAIN}")
        if proto.graph.sparse_initializer:
            raise SymconvError("it has sparse weights, which symconv does not read. Save it with dense ones.")
        self.proto = upgraded(proto)
        self.opsets = standard_opsets(self.proto)

    @cached_property
    def weights(self) -> dict[str, TypedConstant]:
        """The initializers, by name."""
        return {tensor.name: self.constant(tensor) for tensor in self.proto.graph.initializer}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "weights"}

    def _open(self, path: Path) -> onnx.ModelProto:
        try:
            self._files[OWN_FILE] = OpenedFile(path)
            if not self._files[OWN_FILE].size:
                raise SymconvError(f"the file is empty. {_EXPORT_AGAIN}")
            return parse_without_weights(path)
        except DecodeError as error:
            raise SymconvError(f"it is cut short or not an ONNX model ({error}). {_EXPORT_AGAIN}") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SymconvError(f"it cannot be opened ({cause}). Give the path of an ONNX file.") from None

    def constant(self, tensor: onnx.TensorProto) -> TypedConstant:
        """One of the model's tensors, wherever its numbers are kept."""
        shape, dtype = tuple(tensor.dims[:]), numpy_dtype(tensor.data_type)
        if min(shape, default=0) < 0:
            raise SymconvError(f"the weights {tensor.name!r} have the shape {shape}. {_EXPORT_AGAIN}")
        place: _Place | onnx.TensorProto | None = None
        entries = {entry.key: entry.value for entry in tensor.external_data[:]}
        if entries.get("location") == IN_MEMORY and self._in_memory:
            place = self._in_memory[int(entries["offset"])]
        elif tensor.data_location == onnx.TensorProto.EXTERNAL:
            size = math.prod(shape) * dtype.itemsize
            place = self._place(tensor, entries, size)
            if dtype.kind in "biuf" and len(place.span) < size:  # other kinds pack several values into a byte
                raise SymconvError(f"the weights {tensor.name!r} do not fill their shape {shape}. {_EXPORT_AGAIN}")
        # A file does not say what training may change. Settings are integers, or scalars without a parameter's name.
        learned = dtype.kind not in "biu" and (bool(shape) or "." in tensor.name)
        return TypedConstant.lazy(shape, dtype, partial(self._read, tensor, place), learned)

    def _place(self, tensor: onnx.TensorProto, entries: Mapping[str, str], size: int) -> _Place:
        location, offset, length = entries.get("location", ""), entries.get("offset", "0"), entries.get("length", size)
        if location not in self._files:
            self._files[location] = self._external_file(location)
        if not (offset.isdecimal() and str(length).isdecimal()):
            raise SymconvError(f"the weights {tensor.name!r} have no valid place. {_EXPORT_AGAIN}")
        span = range(int(offset), int(offset) + int(length))
        if self._files[location].size < span.stop:
            raise SymconvError(f"its weights in {location!r} are cut short. Download or export the model again.")
        return _Place(self._files[location], span)

    def _external_file(self, location: str) -> OpenedFile:
        folder = self._path.parent if self._path else Path.cwd()
        way_out = "Keep that file beside the model." if self._path else "Give the model's path, not a ModelProto."
        # A download cache links the model and its weights to files that lie together in another folder.
        homes = [folder.resolve(), *([self._path.resolve().parent] if self._path else [])]
        path = Path(os.path.realpath(folder / location.replace("\0", "")))
        if not any(map(path.is_relative_to, homes)):
            raise SymconvError(f"its weights are in {location!r}, which lies outside {folder}. {way_out}")
        if not os.path.isfile(path):
            raise SymconvError(f"its weights are in {location!r}, which is missing from {folder}. {way_out}")
        return OpenedFile(path)

    def _read(self, tensor: onnx.TensorProto, place: _Place | onnx.TensorProto | None) -> np.ndarray:
        try:
            if isinstance(place, onnx.TensorProto):
                if (place.dims, place.data_type) != (tensor.dims, tensor.data_type):
                    raise ValueError("they have been replaced since the model was opened")
                tensor = place
            elif place:
                tensor = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
                tensor.raw_data = place.file.read(place.span)
            return numpy_helper.to_array(tensor)
        except (OSError, TypeError, ValueError) as error:
            where = f" of {self._path}" if self._path else ""
            raise SymconvError(f"the weights {tensor.name!r}{where} cannot be read: {error}.") from None
