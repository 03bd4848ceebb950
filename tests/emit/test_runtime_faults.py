"""Forms that keep clear of faults in the oldest supported ONNX Runtime."""

import numpy as np
import pytest

from tests.support.graphs import build, legalized
from tests.support.runtime import assert_same, run


@pytest.mark.parametrize("opset", [11, 13, 18])
@pytest.mark.parametrize("value", [None, 0.0])
def test_zeros_before_a_max_pool_take_part_in_it(opset, value):
    def function(g, x):
        return g.op.MaxPool(g.op.Pad(x, [0, 0, 1, 0, 0, 1], value), kernel_shape=[2])

    x = np.float32([[[-1, -2, -3]]])
    model = legalized(build(function, [x], opset=opset))
    assert_same(run(model, [x]), [np.float32([[[0, -1, -2, 0]]])])
