"""Parses an ONNX file, or copies a ModelProto, while stepping over the weights, which protobuf would copy too.

For a ResNet-50 that takes 2 ms where ``onnx.load`` takes 120, ten times as long as the analysis that follows.
"""

import math
import mmap
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

#: The locations of external data that lies in the model's own file, and in the user's ``ModelProto``.
OWN_FILE, IN_MEMORY = ".", "\0"

_SMALL = 1024  # bytes; shapes, pads and scales are smaller, and stay in the model
_LENGTH_PREFIXED = 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_WIRE_TYPES = frozenset({0, _LENGTH_PREFIXED, *_FIXED_WIDTHS})
_GRAPH = {onnx.ModelProto.GRAPH_FIELD_NUMBER}
_INITIALIZER = {onnx.GraphProto.INITIALIZER_FIELD_NUMBER}
# Packed floats lie in the file exactly as raw data does.
_DATA = {onnx.TensorProto.RAW_DATA_FIELD_NUMBER, onnx.TensorProto.FLOAT_DATA_FIELD_NUMBER}


def parse_without_weights(path: Path) -> onnx.ModelProto:
    """The model, whose large initializers say where their data lies in ``OWN_FILE``, as external ones do."""
    model = onnx.ModelProto()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for graph in _merge_except(model, data, range(len(data)), _GRAPH):
            for initializer in _merge_except(model.graph, data, graph, _INITIALIZER, least=0):
                _parse_initializer(model.graph.initializer.add(), data, initializer)
    return model


def copy_without_weights(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[onnx.TensorProto]]:
    """A copy whose large initializers lie ``IN_MEMORY``, each at its ``offset`` in the list that comes with it."""
    copy = onnx.ModelProto(**_fields(model, "graph"), graph=_fields(model.graph, "initializer"))
    large: list[onnx.TensorProto] = []
    for tensor in model.graph.initializer:
        if math.prod(tensor.dims) < _SMALL or tensor.data_location == onnx.TensorProto.EXTERNAL:
            copy.graph.initializer.append(tensor)
        else:
            own = copy.graph.initializer.add(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            _locate(own, location=IN_MEMORY, offset=len(large))
            large.append(tensor)
    return copy, large


def _fields(message: Message, skipped: str) -> dict[str, object]:
    return {field.name: value for field, value in message.ListFields() if field.name != skipped}


def _locate(tensor: onnx.TensorProto, **entries: str | int) -> None:
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def _parse_initializer(tensor: onnx.TensorProto, data: mmap.mmap, span: range) -> None:
    skipped = _merge_except(tensor, data, span, _DATA)
    if len(skipped) == 1 and not (tensor.raw_data or tensor.float_data or tensor.external_data):
        _locate(tensor, location=OWN_FILE, offset=skipped[0].start, length=len(skipped[0]))
    elif skipped:
        tensor.ParseFromString(data[span.start : span.stop])  # protobuf knows how several pieces combine


def _merge_except(
    message: Message, data: mmap.mmap, span: range, numbers: set[int], least: int = _SMALL
) -> list[range]:
    """Parse ``span`` into ``message``, but for the fields of these numbers and ``least`` bytes; return their spans."""
    kept, skipped, start = [], [], span.start
    for number, field_start, payload in _prefixed_fields(data, span):
        if number in numbers and len(payload) >= least:
            kept.append(data[start:field_start])
            skipped.append(payload)
            start = payload.stop
    message.MergeFromString(b"".join([*kept, data[start : span.stop]]))
    return skipped


def _prefixed_fields(data: mmap.mmap, span: range) -> Iterator[tuple[int, int, range]]:
    """The number, start and payload of each field of a message that has a length."""
    at = span.start
    while at < span.stop:
        start = at
        tag, at = _varint(data, at)
        number, wire_type = tag >> 3, tag & 7
        if not number or wire_type not in _WIRE_TYPES:
            raise DecodeError(f"byte {start} starts no field")
        if wire_type == _LENGTH_PREFIXED:
            length, first = _varint(data, at)
            at = first + length
        else:
            at = at + _FIXED_WIDTHS[wire_type] if wire_type else _varint(data, at)[1]
        if at > span.stop:
            raise DecodeError(f"the field at byte {start} is cut short")
        if wire_type == _LENGTH_PREFIXED:
            yield number, start, range(first, at)


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 0x80:  # tags and most lengths take one byte
        return data[at], at + 1
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise DecodeError(f"the number at byte {at} has no end")
