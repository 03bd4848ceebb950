"""What `convert` takes from OneFlow, what it calls things, and what it leaves alone."""

import collections
import inspect
import os

import numpy as np
import oneflow as flow
import pytest
from oneflow import nn

from converter import ConversionError, SourceError, UnsupportedOpsError, convert
from converter.frontends.oneflow import live
from tests.oneflow_live.models import Inference, called, tagger, tagger_inputs
from tests.oneflow_live.rows.row import Function, seeded
from tests.support.data import normal
from tests.support.runtime import assert_same, op_types, run

X = normal(2, 3)


def names(infos):
    return [info.name for info in infos]


def eager(module, *arrays):
    returned = module(*map(flow.tensor, arrays))
    results = returned.values() if isinstance(returned, dict) else [returned]
    return [tensor.numpy() for tensor in results]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("kind", ["module", "called graph", "new graph"])
def test_every_kind_of_source_converts(kind, dynamic):
    module, example = tagger(), tagger_inputs(2)
    if kind == "called graph":
        result = convert(called(module, *example), dynamic_batch=dynamic)
    else:
        source = module if kind == "module" else Inference(module)
        result = convert(source, example_inputs=example, dynamic_batch=dynamic)
    assert names(result.inputs) == (
        ["image", "ids"] if kind == "module" else ["input_0", "input_1"]
    )
    assert [(y.name, y.shape) for y in result.outputs] == [
        ("scores", ("batch" if dynamic else 2, 3)),
        ("average", (3,)),
    ]
    for batch in (1, 7) if dynamic else (2,):
        assert_same(run(result.model, tagger_inputs(batch)), eager(module, *tagger_inputs(batch)))


def test_layers_arrive_fused():
    found = op_types(convert(tagger(), example_inputs=tagger_inputs(2), dynamic_batch=True).model)
    assert {"Conv", "LayerNormalization", "ReduceMean"} <= set(found)
    assert not {"BatchNormalization", "ReduceSum", "Sqrt"} & set(found)


def test_the_model_is_the_same_on_every_run():
    first, second = (convert(called(tagger(), *tagger_inputs(2))).model for _ in range(2))
    assert first.SerializeToString() == second.SerializeToString()
    assert "model.stem.0/conv2d" in [node.name for node in first.graph.node]


class Nested(nn.Module):
    def forward(self, x, extras, state=None, unused=None):
        total = x + extras["shift"] + state[0] * state[1]
        return total, None, {"same": x, "pair": [total, total]}


class NestedGraph(Inference):
    def build(self, x, extras, state=None, unused=None):
        return self.model(x, extras, state, unused)


@pytest.mark.parametrize("is_graph", [False, True])
def test_nested_arguments_and_results(is_graph):
    x = flow.tensor(X)
    keywords = {"state": (x + 1, x + 2), "unused": None}
    if is_graph:
        graph = NestedGraph(Nested())
        graph(x, {"shift": x * 2}, **keywords)
        result = convert(graph, dynamic_batch=True)
    else:
        example = {"x": x, "extras": {"shift": x}, **keywords}
        result = convert(Nested(), example_inputs=example, dynamic_batch=True)
    assert names(result.inputs) == ["x", "shift", "state_0", "state_1"]
    assert names(result.outputs) == [
        "output_0",
        "output_2_same",
        "output_2_pair_0",
        "output_2_pair_1",
    ]
    a, b, c, d = (normal(4, 3, seed=seed) for seed in range(4))
    assert_same(run(result.model, [a, b, c, d]), [a + b + c * d, a, a + b + c * d, a + b + c * d])


def test_a_module_takes_plain_arguments_and_returns_named_tuples():
    pair = collections.namedtuple("Pair", "low high")
    result = convert(Function(lambda x, n: pair(x - n, x + n)), example_inputs=(X, 3))
    assert names(result.outputs) == ["low", "high"]
    assert_same(run(result.model, [X]), [X - 3, X + 3])


def test_hooks_and_shared_weights():
    layer = nn.utils.weight_norm(nn.Linear(3, 3))
    layer.register_forward_hook(lambda module, inputs, output: output * 2)
    module = seeded(nn.Sequential(layer, nn.Tanh(), layer))
    assert_same(run(convert(module, example_inputs=X).model, [X]), eager(module, X))


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(0.5))
        self.calls = []

    def forward(self, x):
        self.calls.append(x)
        self.last = x
        return self.layers(x)


def test_a_module_is_converted_in_eval_mode_and_left_as_it_was():
    module = seeded(Counting()).train()
    before = {name: tensor.numpy().copy() for name, tensor in module.state_dict().items()}
    result = convert(module, example_inputs=X, dynamic_batch=True)
    assert all(layer.training for layer in module.modules())
    assert module.calls == [] and not hasattr(module, "last")
    assert_same([tensor.numpy() for tensor in module.state_dict().values()], list(before.values()))
    assert_same(run(result.model, [X]), eager(module.eval(), X))


def test_a_graph_still_runs_afterwards_and_can_be_converted_again():
    graph = called(tagger(), *tagger_inputs(2))
    before = eager(graph, *tagger_inputs(2))
    for _ in range(2):
        convert(graph, dynamic_batch=True, verify=True)
    assert_same(eager(graph, *tagger_inputs(2)), before, 0)


def test_verify_names_the_first_layer_that_differs():
    module, wrong = tagger(), {"relu": lambda g, x: g.op.Tanh(x)}
    with pytest.raises(ConversionError, match=r"first source node .* 'stem.2/relu'"):
        convert(module, example_inputs=tagger_inputs(2), handlers=wrong, verify=True)
    assert not any(layer._forward_hooks for layer in module.modules())


def test_a_graph_in_training_mode():
    norm = seeded(nn.BatchNorm1d(3)).train()
    graph, x = called(norm, normal(4, 3)), normal(4, 3, seed=1)
    result, mean = convert(graph), norm.running_mean.numpy().copy()
    assert "training mode" in result.warnings[0]
    assert_same(run(result.model, [x]), live.run(graph, [x]))
    assert_same([norm.running_mean.numpy()], [mean], 0)
    with pytest.raises(UnsupportedOpsError, match=r"call eval\(\)"):
        convert(called(nn.Dropout(0.5), X))


def test_ops_that_oneflow_fused_an_addition_into():
    square = normal(3, 3)
    weight = flow.tensor(square)
    graph, x = Inference(Function(lambda x: x @ weight + x)), normal(2, 3)
    graph.config.allow_fuse_add_to_output(True)
    graph(flow.tensor(x))
    assert any("_add_to_output" in op.user_conf.input for op in graph._full_job_proto.net.op)
    assert_same(run(convert(graph).model, [x]), [x @ square + x])
    x = normal(7, 3)
    assert_same(run(convert(graph, dynamic_batch=True).model, [x]), [x @ square + x])


class Scoring(nn.Module):
    LINE = inspect.currentframe().f_lineno + 3

    def forward(self, x):
        return flow.roc_auc_score((x > 0).float(), x)


@pytest.mark.parametrize("is_graph", [False, True])
def test_an_unsupported_op_is_reported_with_its_line(is_graph):
    source = called(Scoring(), X) if is_graph else Scoring()
    with pytest.raises(
        UnsupportedOpsError, match=rf"roc_auc_score.*test_live_sources.py:{Scoring.LINE}"
    ):
        convert(source, example_inputs=None if is_graph else X)


@pytest.mark.parametrize(
    ("source", "example", "message"),
    [
        (Function(lambda x: os.abort()), X, "SIGABRT"),
        (Function(lambda x: flow.floor_divide(x, x[0])), X, "SIGABRT: Check failed"),
        (Function(lambda x: x.numpy()), X, r"`.*x\.numpy\(\).*` at .*test_live_sources.py:\d+"),
        (Function(lambda x: (x, 3)), X, "returns a int"),
        (Function(lambda x: None), X, "returns no tensor"),
        (nn.Linear(3, 3), None, "needs example_inputs"),
        (nn.Linear(3, 3), {"y": X, "z": X}, "cannot trace"),
        (nn.Linear(3, 3), X.astype(np.int16), "is int16"),
        (Nested(), X, "do not fit forward"),
        (Inference(nn.Linear(3, 3)), None, "call the graph once"),
        (flow.tensor(X), None, "cannot convert a Tensor"),
    ],
)
def test_what_cannot_be_traced_is_an_error(source, example, message):
    with pytest.raises(SourceError, match=message):
        convert(source, example_inputs=example)


def test_weights_past_2_gib(tmp_path):
    table = nn.Embedding(1, 1024)
    rows = (1 << 19) + 8
    table.weight = nn.Parameter(flow.zeros(rows, 1024), requires_grad=False)
    table.weight[-1] = 7.0
    ids = np.int64([0, rows - 1])
    convert(table, tmp_path / "model.onnx", example_inputs=ids)
    assert (tmp_path / "model.onnx.data").stat().st_size > 2**31
    assert_same(run(tmp_path / "model.onnx", [ids]), eager(table, ids))
    (tmp_path / "model.onnx.data").unlink()
