"""Stacking tensors, and taking them apart."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from converter.graph import DataType, Graph, Value, dim, elements, vector

from .gathering import take
from .sizes import entries, is_natural, with_length


def stack(g: Graph, parts: Sequence[Value], axis: int) -> Value:
    return g.op.Concat(*(g.op.Unsqueeze(part, [axis]) for part in parts), axis=axis)


def unstack(g: Graph, x: Value, count: int, axis: int) -> list[Value]:
    return [take(g, x, g.make_const(n, DataType.INT64), axis) for n in range(count)]


def split_evenly(g: Graph, x: Value, count: int, axis: int) -> list[Value]:
    if count == 1:
        return [x]
    if x.dims is not None and isinstance(size := x.dims[axis], int):
        return _split_at(g, x, [size // count] * count, axis)
    # `num_outputs` would fail on an empty axis.
    sizes = g.op.Div(dim(g, x, axis), [count] * count)
    return g.ops(count).Split(x, sizes, axis=axis)


def split(g: Graph, x: Value, sizes: Value, count: int, axis: int) -> list[Value]:
    """One of `sizes` may be -1, which takes what the others leave."""
    if count == 1:
        return [x]
    sizes = vector(g, [with_length(g, sizes, count)])
    if not all(map(is_natural, entries(g, sizes))):
        rest = g.op.Sub(dim(g, x, axis), g.op.ReduceSum(g.op.Max(sizes, 0)))
        if (given := sizes.array) is None:
            sizes = g.op.Where(g.op.Less(sizes, 0), rest, sizes)
        else:
            sizes = vector(g, [rest if size < 0 else size for size in given.tolist()])
    if (fixed := sizes.array) is not None:
        return _split_at(g, x, fixed.tolist(), axis)
    return g.ops(count).Split(x, sizes, axis=axis)


def _split_at(g: Graph, x: Value, sizes: list[int], axis: int) -> list[Value]:
    if x.is_const or elements(x) is not None:  # Slices of weights and of shapes fold.
        bounds = pairwise(accumulate(sizes, initial=0))
        return [g.op.Slice(x, [start], [stop], [axis]) for start, stop in bounds]
    return g.ops(len(sizes)).Split(x, sizes, axis=axis)
