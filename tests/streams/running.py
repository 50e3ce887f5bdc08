"""Runs a whole signal through a stream, or through the step that it exported."""

import numpy as np


def streamed(stream, x, lengths, axis=-1):
    """`lengths` is that of every chunk, or a list of those of the first few."""
    cuts = range(lengths, x.shape[axis], lengths) if isinstance(lengths, int) else np.cumsum(lengths)
    return np.concatenate([*map(stream.push, np.split(np.asarray(x), cuts, axis)), stream.flush()], axis)


def from_file(path, x, axis=-1):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    size = int(session.get_modelmeta().custom_metadata_map["chunk"])
    state = {own.name: np.zeros(own.shape, "int64" if "int64" in own.type else "f") for own in session.get_inputs()[1:]}
    x, pieces, finished = np.asarray(x, np.float32), [], False
    while not finished:
        chunk, x = np.split(x, [size], axis)
        y, finished, *following = session.run(None, {"chunk": chunk, **state})
        state = dict(zip(state, following, strict=True))
        pieces.append(y)
    return np.concatenate(pieces, axis)


def assert_close(found, whole):
    found, whole = np.asarray(found), np.asarray(whole)
    assert found.shape == whole.shape
    np.testing.assert_allclose(found, whole, rtol=0, atol=1e-4 * np.abs(whole).max())
