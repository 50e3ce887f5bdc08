"""The file that holds a counterexample: an ``.npz`` archive of arrays and one JSON header.

Version 2 added several inputs, and version 3 the witnesses of leaks and disagreements. Each witness is written in the
oldest version that holds it.
"""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from symconv import display, limits
from symconv.claims.symmetries import Flip, Roll, Rot90, Rotate, Shift, Symmetry, Transpose, Turn
from symconv.counterexamples.witness.counterexample import Counterexample, WitnessKind
from symconv.errors import SymconvError
from symconv.reports.files import as_path, written_whole

FORMAT = "symconv counterexample"
VERSION = 3
_Fields = dict[str, Any]  # by name, as a file holds them, and not yet checked
_ARRAYS = ("output", "moved_output", "expected_output", "compared")
_AXES = {"output_spatial": "moved_output", "source_axes": "output"}  # and whose axes they are
_SYMMETRIES = {kind.__name__: kind for kind in (Shift, Roll, Flip, Rot90, Transpose, Turn, Rotate)}


@display.save.register(Counterexample)
def save(found: Counterexample, path: object) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION if found.symmetry is None else 2 if isinstance(found.image, Mapping) else 1,
        "kind": found.kind,
        "symmetry": found.symmetry and [type(found.symmetry).__name__, vars(found.symmetry)],
        "weights": list(found.weights),
        "sizes": dict(found.sizes),
        **{name: getattr(found, name) for name in ("position", "sources", "remark", "spatial", *_AXES)},
    }
    arrays: _Fields = {name: getattr(found, name) for name in _ARRAYS}
    arrays |= {f"weights_{number}": array for number, array in enumerate(found.weights.values())}
    for number, given in enumerate(found.inputs()):
        suffix = f"_{number}" if isinstance(found.image, Mapping) else ""
        arrays |= {f"image{suffix}": given.image, f"moved{suffix}": given.moved}
    with written_whole(path) as file:
        np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@display.load.register(Counterexample)
def load(path: object) -> Counterexample:
    try:
        file = as_path(path).open("rb")
    except OSError as error:
        raise SymconvError(f"path={str(path)!r} cannot be read: {error.strerror}. Check the name.") from error
    with file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(_read(archive, "header").tobytes())
                if header["format"] != FORMAT:
                    raise ValueError("another format")
                if header["version"] <= VERSION:
                    return Counterexample(**_fields(header, archive))
        except Exception as error:  # damage surfaces as any error of zipfile, zlib, JSON or NumPy
            raise SymconvError(
                f"path={str(path)!r} is damaged, or is not a counterexample that symconv saved ({error}). "
                "Restore it, or search and save again."
            ) from error
    raise SymconvError(
        f"path={str(path)!r} has version {header['version']} of the format, newer than the version {VERSION} that "
        "this symconv reads. Upgrade symconv."
    )


def _read(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        limits.refuse_above(limits.ARRAY_VALUES, math.prod(shape), f"the size of {name}", "It cannot be a witness")
        if dtype.kind not in "biufc" or member.tell() + math.prod(shape) * dtype.itemsize != _length(archive, name):
            raise ValueError(f"{name} is not a whole array of numbers")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


def _length(archive: zipfile.ZipFile, name: str) -> int:
    return archive.getinfo(f"{name}.npy").file_size


def _fields(header: _Fields, archive: zipfile.ZipFile) -> _Fields:
    fields: _Fields = {name: _read(archive, name) for name in _ARRAYS}
    if not isinstance(header["spatial"], dict):
        fields["image"], fields["moved"], fields["spatial"] = _input(archive, "", header["spatial"])
    else:
        inputs = [_input(archive, f"_{number}", axes) for number, axes in enumerate(header["spatial"].values())]
        for name, parts in zip(("image", "moved", "spatial"), zip(*inputs, strict=True), strict=True):
            fields[name] = dict(zip(header["spatial"], parts, strict=True))
    fields["kind"] = WitnessKind(header["kind"]) if header["version"] >= 3 else WitnessKind.ASYMMETRY
    fields["symmetry"] = _symmetry(*header["symmetry"]) if fields["kind"] is WitnessKind.ASYMMETRY else None
    fields["weights"] = {name: _read(archive, f"weights_{number}") for number, name in enumerate(header["weights"])}
    fields["sizes"] = {name: int(value) for name, value in header["sizes"].items()}
    fields["remark"] = str(header["remark"])
    for name, array in _AXES.items():
        fields[name] = tuple(range(fields[array].ndim)[axis] for axis in header[name])
    fields["sources"] = tuple((float(share), _index_into(fields["output"], at)) for share, at in header["sources"])
    fields["position"] = None
    if header["position"] is not None:
        fields["position"] = _index_into(fields["moved_output"], header["position"])
        if not fields["moved_output"].shape == fields["expected_output"].shape == fields["compared"].shape:
            raise ValueError("its outputs do not fit together")
    return fields


def _symmetry(name: str, settings: _Fields) -> Symmetry:
    if name == "Flip":
        settings = {"axis": settings["axes"] or -1}
    return _SYMMETRIES[name](*settings.pop("offsets", ()), **settings)


def _input(archive: zipfile.ZipFile, suffix: str, axes: list[int]) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
    image = _read(archive, f"image{suffix}")
    return image, _read(archive, f"moved{suffix}"), tuple(range(image.ndim)[axis] for axis in axes)


def _index_into(array: np.ndarray, index: list[int]) -> tuple[int, ...]:
    return tuple(range(side)[at] for side, at in zip(array.shape, index, strict=True))
