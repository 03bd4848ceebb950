"""Padding by a matrix that holds one (before, after) row for each axis."""

from collections.abc import Sequence

from converter.graph import DataType, Graph, Value, dim, dims_of, vector
from converter.graph import dims as d

from .gathering import take
from .sizes import Size, entries, fill, minus, plus, scalar, times, zero

Margins = Sequence[tuple[Size, Size]]


def margins_of(g: Graph, paddings: Value, rank: int | None = None) -> list[tuple[Size, Size]]:
    if rank is not None and not d.is_static(paddings.dims):
        paddings = g.op.Reshape(paddings, [rank, 2])
    amounts = entries(g, paddings)
    return list(zip(amounts[::2], amounts[1::2], strict=True))


def _pads(g: Graph, margins: Margins) -> Value:
    return vector(g, [margin[side] for side in (0, 1) for margin in margins])


def pad(g: Graph, x: Value, margins: Margins, value: Value | None = None) -> Value:
    if all(margin == (0, 0) for margin in margins):
        return x
    if x.dtype == DataType.STRING:
        return _pad_strings(g, x, margins, zero(g, x.dtype) if value is None else value)
    if value is not None and value.array is not None and not any(value.array.tobytes()):
        value = None
    return g.op.Pad(x, _pads(g, margins), value)


def _pad_strings(g: Graph, x: Value, margins: Margins, value: Value) -> Value:
    for axis, margin in enumerate(margins):
        if margin != (0, 0):
            sizes = dims_of(g, x)
            before, after = (fill(g, [*sizes[:axis], n, *sizes[axis + 1 :]], value) for n in margin)
            x = g.op.Concat(before, x, after, axis=axis)
    return x


def mirror_pad(g: Graph, x: Value, margins: Margins, *, repeats_edge: bool) -> Value:
    if all(margin == (0, 0) for margin in margins):
        return x
    is_edge = all(amount in (0, 1) for margin in margins for amount in margin)
    if x.dtype != DataType.STRING and (is_edge or not repeats_edge):
        return g.op.Pad(x, _pads(g, margins), mode="edge" if repeats_edge else "reflect")
    for axis, (before, after) in enumerate(margins):
        if (before, after) != (0, 0):
            size = dim(g, x, axis)
            wanted = g.op.Range(scalar(g, minus(g, 0, before)), scalar(g, plus(g, size, after)), 1)
            low, high = -repeats_edge, plus(g, times(g, size, 2), repeats_edge - 2)
            mirrored = g.op.Min(g.op.Max(wanted, g.op.Sub(low, wanted)), g.op.Sub(high, wanted))
            x = take(g, x, mirrored, axis)
    return x
