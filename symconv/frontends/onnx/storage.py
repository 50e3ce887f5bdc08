"""Opens an ONNX file or a ModelProto, and reads its weights on demand."""

import math
import os
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, numpy_helper

from symconv.errors import SymconvError
from symconv.frontends.onnx.constants import Constant, numpy_dtype
from symconv.frontends.onnx.skimming import skim
from symconv.frontends.onnx.upgrading import standard_opset, upgraded

_EXPORT_AGAIN = "Download or export it again; a PyTorch checkpoint must first go through torch.onnx.export."


class Storage:
    """A model without local functions, whose ``weights`` are its initializers. ``proto`` must not be modified."""

    def __init__(self, source: Path | onnx.ModelProto) -> None:
        self._path = source if isinstance(source, Path) else None
        self._folder = source.parent if isinstance(source, Path) else Path.cwd()
        proto, self._places = self._open(source) if isinstance(source, Path) else (source, {})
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
            if not self._version[0]:
                raise SymconvError(f"the file is empty. {_EXPORT_AGAIN}")
            return skim(path)
        except DecodeError as error:
            raise SymconvError(f"it is cut short or not an ONNX model ({error}). {_EXPORT_AGAIN}") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SymconvError(f"it cannot be opened ({cause}). Give the path of an ONNX file.") from None

    def constant(self, tensor: onnx.TensorProto) -> Constant:
        """One of the model's tensors, wherever its numbers are kept."""
        shape, dtype = tuple(tensor.dims), numpy_dtype(tensor.data_type)
        if external_data_helper.uses_external_data(tensor):
            self._check_external(tensor, math.prod(shape) * dtype.itemsize)
        # A file does not say what training may change. Exporters write settings as integers or as scalars.
        learned = bool(shape) and dtype.kind not in "biu"
        return Constant.lazy(shape, dtype, partial(self._read, tensor), learned)

    def _check_external(self, tensor: onnx.TensorProto, size: int) -> None:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset, length = entries.get("location", ""), entries.get("offset", "0"), entries.get("length")
        way_out = "Keep that file beside the model." if self._path else "Give the model's path, not a ModelProto."
        if not os.path.isfile(self._folder / location):
            raise SymconvError(f"its weights are in {location!r}, which is missing from {self._folder}. {way_out}")
        try:
            end = int(offset) + int(length or size)
        except ValueError:
            raise SymconvError(f"the weights {tensor.name!r} have no valid place. {_EXPORT_AGAIN}") from None
        if os.path.getsize(self._folder / location) < end:
            raise SymconvError(f"its weights in {location!r} are cut short. Download or export the model again.")

    def _read(self, tensor: onnx.TensorProto) -> np.ndarray:
        own = onnx.TensorProto()  # some versions of onnx load external data into the tensor that they are given
        own.CopyFrom(tensor)
        try:
            if self._path and (place := self._places.get(tensor.name)):
                if _version(self._path) != self._version:
                    raise ValueError("the file has changed since it was opened")
                with self._path.open("rb") as file:
                    file.seek(place.start)
                    own.raw_data = file.read(len(place))
            return numpy_helper.to_array(own, str(self._folder))
        except (OSError, TypeError, ValueError, onnx.checker.ValidationError) as error:
            where = f" of {self._path}" if self._path else ""
            raise SymconvError(f"the weights {tensor.name!r}{where} cannot be read: {error}.") from None


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
