"""Reads slices of a tensor at computed positions."""

from converter.graph import DataType, Graph, Value
from converter.graph.dtypes import INDEX_DTYPES
from converter.graph.slices import END

from .sizes import int64, require_at_most, reshape


def take(g: Graph, x: Value, indices: Value, axis: int = 0) -> Value:
    """Gather, for any dtype. ONNX Runtime's copies only the first string of each slice."""
    if x.dtype != DataType.STRING or axis == -1 or axis == x.rank - 1:
        return g.op.Gather(x, indices, axis=axis)
    return _gather_slices(g, x, indices, axis % x.rank, 0)


def gather(g: Graph, x: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Value:
    """Gather, in which the first `batch_dims` axes of `x` and `indices` go together."""
    if indices.dtype not in INDEX_DTYPES:
        indices = int64(g, indices)
    if batch_dims < 0:
        batch_dims += indices.rank
    if not batch_dims:
        return take(g, x, indices, axis)
    require_at_most(indices.rank, batch_dims, "batch_dims")
    if x.rank == indices.rank == batch_dims + 1:
        return g.op.GatherElements(x, indices, axis=batch_dims)
    return _gather_slices(g, x, indices, axis % x.rank, batch_dims)


def _gather_slices(g: Graph, x: Value, indices: Value, axis: int, batch_dims: int) -> Value:
    batch, between = range(batch_dims), range(batch_dims, axis)
    x = g.op.Transpose(x, perm=[*batch, axis, *between, *range(axis + 1, x.rank)])
    places = g.op.Unsqueeze(int64(g, indices), [-1])
    found = g.op.GatherND(x, places, batch_dims=batch_dims or None)
    end = indices.rank + len(between)
    order = [*range(indices.rank, end), *range(batch_dims, indices.rank)]
    return g.op.Transpose(found, perm=[*batch, *order, *range(end, found.rank)])


def where(g: Graph, condition: Value) -> Value:
    """The coordinates of the elements that are not zero, one row for each."""
    places = g.op.NonZero(g.op.Cast(condition, to=DataType.BOOL))
    return g.op.Transpose(places, perm=[1, 0])


def true_positions(g: Graph, mask: Value) -> Value:
    """Where a boolean vector is true."""
    return g.op.Squeeze(g.op.NonZero(mask), [0])


def column(g: Graph, matrix: Value, number: int) -> Value:
    return g.op.Gather(matrix, g.make_const(number, DataType.INT64), axis=1)


def as_rows(g: Graph, x: Value, ids: Value) -> tuple[Value, Value]:
    """`ids`, which label the leading axes of `x`, as an int64 vector; and a row of `x` for each."""
    if ids.dims is None:
        row = g.op.Slice(g.op.Shape(x), g.op.Shape(g.op.Shape(ids)), [END])
        x = reshape(g, x, [g.op.Size(ids), row])
    elif ids.rank != 1:
        x = reshape(g, x, [g.op.Size(ids), g.op.Shape(x, start=ids.rank)])
    return x, g.op.Reshape(int64(g, ids), [-1])
