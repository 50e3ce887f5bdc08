"""One run from file to file, and the account of it that is printed."""

import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from symconv.arguments import shape_text
from symconv.cli.running import formats, layouts
from symconv.cli.running.arranged import Arranged
from symconv.cli.running.formats import Contents, Format, Source
from symconv.errors import SymconvError
from symconv.frontends.outputs import lone
from symconv.frontends.usage import Usage
from symconv.geometry.analysis import geometry_of
from symconv.tiling.graphs import traced
from symconv.tiling.plan import TilePlan
from symconv.tiling.planning import plan_tiles
from symconv.tiling.sweeps.trial import output_dtypes
from symconv.wording import bytes_text


@dataclass(frozen=True)
class FileJob:
    """What the command line asks for. Each field is the option of its name."""

    source: Path
    target: Path
    memory: str | None = None
    layout: str | None = None
    scale: float = 1
    output_scale: float | None = None
    dtype: str | None = None
    sample_rate: int | None = None
    scratch: str | None = None
    overwrite: bool = False


class End(NamedTuple):
    """A file, and how its array lies in the model's input or output."""

    path: str
    shape: tuple[int, ...]
    layout: str
    dtype: str
    model_shape: tuple[int, ...]
    model_dtype: str
    scale: float

    @classmethod
    def of(cls, path: Path, layout: str, array: Arranged, scale: float) -> "End":
        stored = array.wrapped
        return cls(
            str(path), stored.shape, layouts.spelled(layout), stored.dtype.name, array.shape, array.dtype.name, scale
        )

    @property
    def in_file(self) -> str:
        return f"{self.path}: {shape_text(self.shape)} ({self.layout}) {self.dtype}"

    @property
    def in_model(self) -> str:
        return f"{shape_text(self.model_shape)} {self.model_dtype}"

    @property
    def scaling(self) -> str:
        if self.scale == 1:
            return "not scaled"
        is_reciprocal = 0 < self.scale < 1 and 1 / round(1 / self.scale) == self.scale
        return f"times 1/{round(1 / self.scale)}" if is_reciprocal else f"times {self.scale:g}"


class Account(NamedTuple):
    """What a run did. ``values`` are the least and the greatest of the output, before any were ``clipped``."""

    source: End
    plan: TilePlan
    target: End
    values: tuple[float, float]
    clipped: int
    sample_rate: int | None

    def to_dict(self) -> dict[str, object]:
        figures = {name: getattr(self.plan, name) for name in ("passes", "scratch", "overhead")}
        values = [value if math.isfinite(value) else None for value in self.values]
        facts = {"values": values, "clipped": self.clipped, "sample_rate": self.sample_rate}
        return {"input": self.source._asdict(), "output": self.target._asdict() | facts, **figures}

    def __str__(self) -> str:
        source, target = self.source, self.target
        rate = f" at {self.sample_rate} Hz" if self.sample_rate else ""
        clipped = f"; {self.clipped:,} of them were clipped" if self.clipped else ""
        return (
            f"Read {source.in_file}, as {source.in_model}, {source.scaling}.\n{self.plan}\n"
            f"Wrote {target.in_file}{rate}, {target.scaling}. "
            f"Its values run from {self.values[0]:.4g} to {self.values[1]:.4g}{clipped}."
        )


def run(model: object, usage: Usage, job: FileJob) -> Account:
    """Everything that can be refused is, before the work starts."""
    kind = formats.format_of(job.target)
    _require_free(job)
    source, fit = _fitted(model, usage, job)
    x = Arranged(source.array, fit.order, _input_dtype(fit.model.dtype, source, job), job.scale)
    graphs = traced(fit.model, fit.shape)
    output, dtype = lone(graphs).output_layout, lone(output_dtypes(fit.model, graphs, None))
    layout, order = layouts.stored(output, fit, channels_last=bool(kind.layouts))
    shape = tuple(output.shape[order.index(axis)] for axis in range(len(layout)))
    rate = _sample_rate(fit, source, job) if isinstance(kind, formats.Wav) else None
    target = Contents(shape, layout, _stored_dtype(kind, dtype, source, job), rate)
    kind.check(target)
    scale = _output_scale(dtype, target, source, job)
    plan = plan_tiles(fit.model, fit.shape, memory=job.memory)
    with _drafted(job, target) as draft, kind.writing(draft, target) as array:
        y = Arranged(array, order, dtype, scale)
        plan.run(x, out=y, scratch=job.scratch)
        ends = End.of(job.source, fit.layout, x, job.scale), End.of(job.target, layout, y, scale)
    return Account(ends[0], plan, ends[1], (y.least, y.greatest), y.clipped, rate)


def _fitted(model: object, usage: Usage, job: FileJob) -> tuple[Source, layouts.InputFit]:
    """An alpha channel that hides nothing is dropped, unless the model takes it."""
    source = formats.read(job.source)
    stated = source.layout if job.layout is None else layouts.parsed(job.layout, source.array.shape)
    try:
        return source, layouts.fitted(model, usage, source.array.shape, stated)
    except SymconvError:
        if source.opaque is None:
            raise
        return source._replace(array=source.opaque), layouts.fitted(model, usage, source.opaque.shape, stated)


def _input_dtype(wanted: np.dtype, source: Source, job: FileJob) -> np.dtype:
    if wanted.kind != "f" and (job.scale != 1 or not np.can_cast(source.array.dtype, wanted)):
        given = source.array.dtype if job.scale == 1 else f"{source.array.dtype} times --scale"
        raise SymconvError(f"the model takes {wanted}, which cannot hold {given}; store the input as {wanted}.")
    return wanted


def _stored_dtype(kind: Format, own: np.dtype, source: Source, job: FileJob) -> np.dtype:
    if job.dtype is None:
        own = np.dtype(np.uint8) if own.kind == "b" else own
        fitting = [dtype for dtype in (own, source.array.dtype) if dtype.name in kind.dtypes]
        return np.dtype(own if not kind.dtypes else fitting[0].name if fitting else kind.dtypes[0])
    if job.dtype not in {np.dtype(code).name for code in np.typecodes["AllInteger"] + "efd"}:
        raise SymconvError(f"--dtype {job.dtype} is not a type of real numbers; use one such as uint8 or float32.")
    return np.dtype(job.dtype)


def _output_scale(own: np.dtype, target: Contents, source: Source, job: FileJob) -> float:
    """An output that is rounded goes back to the units of the input, if those were whole numbers too."""
    if job.output_scale is not None:
        return job.output_scale
    if own.kind != "f" or target.dtype.kind == "f":
        return 1
    if source.array.dtype.kind not in "iu":
        raise SymconvError(
            f"the output is to be rounded to {target.dtype}, and its range is not known. Give --output-scale, such as "
            f"{np.iinfo(target.dtype).max} for values up to 1, or 1 to keep them as they are."
        )
    return 1 / job.scale


def _sample_rate(fit: layouts.InputFit, source: Source, job: FileJob) -> int | None:
    if job.sample_rate is not None or source.sample_rate is None:
        return job.sample_rate
    stride = geometry_of(fit.model, fit.shape).stride[0]
    return round(source.sample_rate / stride) if stride else None


def _require_free(job: FileJob) -> None:
    target = job.target
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise SymconvError(f"{target.parent} is not a folder that can be written; make it, or choose another.")
    if os.path.lexists(target) and not job.overwrite:
        raise SymconvError(f"{target} exists; give --overwrite to replace it.")
    if target.is_dir() and not formats.Zarr().is_array(target):
        raise SymconvError(f"{target} is a folder that is no Zarr array, so it is not replaced; choose another name.")
    if target.resolve() in job.source.resolve().parents:
        raise SymconvError(f"{target} holds the input, so it is not replaced; choose another name.")


@contextmanager
def _drafted(job: FileJob, target: Contents) -> Iterator[Path]:
    """A path to write to. What is there takes the target's name if the block ends well, and goes away if not."""
    folder, size = job.target.parent, math.prod(target.shape) * target.dtype.itemsize
    if size > (free := shutil.disk_usage(folder).free):
        raise SymconvError(f"the output takes {bytes_text(size)}, but {folder} has only {bytes_text(free)} free.")
    with tempfile.TemporaryDirectory(prefix=".symconv-", dir=folder) as hidden:
        draft = Path(hidden, f"draft{job.target.suffix}")
        yield draft
        _require_free(job)
        if job.target.is_dir() or (draft.is_dir() and os.path.lexists(job.target)):  # which a rename does not replace
            job.target.rename(Path(hidden, "replaced"))
        draft.replace(job.target)
