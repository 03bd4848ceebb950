"""The tensors that a live module or graph holds."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import oneflow as flow
from oneflow.nn.graph.graph_block import GraphTensor

from converter.frontends.oneflow.program import DTYPES, Blob
from converter.graph import Array, Tensor


def top_modules(source: Any) -> dict[str, Any]:
    """A graph's modules by attribute name, or a module itself."""
    if isinstance(source, flow.nn.Graph):
        return {name: block.to(flow.nn.Module) for name, block in source._blocks.items()}
    return {"": source}


def named_modules(source: Any) -> Iterator[tuple[str, Any]]:
    for prefix, top in top_modules(source).items():
        yield from top.named_modules(prefix=prefix)


def named_tensors(source: Any) -> dict[str, Any]:
    """Parameters, buffers and plain tensor attributes. A shared one has its first name."""
    pairs = []
    if isinstance(source, flow.nn.Graph):
        for block in source._state():
            settings = block.to(GraphTensor)
            pairs.append((settings.name_prefix + settings.name, block.to(flow.Tensor)))
    for prefix, module in named_modules(source):
        held = {**module._parameters, **module._buffers, **vars(module)}
        pairs += [(f"{prefix}.{name}".lstrip("."), item) for name, item in held.items()]
    tensors: dict[str, Any] = {}
    seen: set[int] = set()
    for name, item in pairs:
        if isinstance(item, flow.Tensor) and not item.is_lazy and id(item) not in seen:
            seen.add(id(item))
            tensors.setdefault(name, item)
    return tensors


def holds_traced_tensor(source: Any) -> bool:
    """In an attribute, or at any depth of its containers, which may hold each other."""
    pending: list[Any] = [vars(module) for _, module in named_modules(source)]
    seen = set()
    while pending:
        item = pending.pop()
        if isinstance(item, flow.Tensor) and item.is_lazy:
            return True
        if isinstance(item, dict | list | tuple | deque) and id(item) not in seen:
            seen.add(id(item))
            pending += item.values() if isinstance(item, dict) else item
    return False


def is_on_cpu(source: Any) -> bool:
    return not any(tensor.is_global or tensor.is_cuda for tensor in named_tensors(source).values())


def to_array(tensor: Any) -> Array:
    """Shares the memory of a tensor that is on the CPU."""
    with flow.no_grad():
        if tensor.dtype == flow.bfloat16:
            return to_array(tensor.to(flow.float32)).astype(DTYPES["bfloat16"].numpy())
        array: Array = tensor.numpy()
    return array


def lazy_contents(blob: Blob, tensor: Any) -> Tensor:
    return Tensor(lambda: to_array(tensor), DTYPES[blob.dtype], blob.shape)
