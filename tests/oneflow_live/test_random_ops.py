"""Random ops keep OneFlow's distributions, and each draws numbers of its own."""

import numpy as np
import oneflow as flow
import pytest

from converter import convert
from converter.frontends.oneflow import live
from tests.oneflow_live.rows.row import Function
from tests.support.runtime import run

WEIGHTS = np.float32([[0.1, 0, 0.6, 0.3]])
ROWS = WEIGHTS.repeat(20000, 0)


def converted(function):
    return convert(Function(function), example_inputs=ROWS[:2], dynamic_batch=True).model


@pytest.mark.parametrize(
    "function",
    [
        lambda x: flow.randn(*x.shape),
        lambda x: flow.normal(1.0, 0.5, size=tuple(x.shape)),
        lambda x: flow.rand(*x.shape, dtype=flow.float64),
        lambda x: flow.empty(*x.shape).uniform_(-1, 2),
        lambda x: flow.randint(-1, 2, tuple(x.shape)),
        flow.bernoulli,
        lambda x: flow.bernoulli(x, 0.2),
        lambda x: flow.multinomial(x, 2),
        lambda x: flow.multinomial(x, 5, replacement=True),
    ],
)
def test_each_column_has_oneflows_mean_and_deviation(function):
    (actual,), (expected,) = (
        run(converted(function), [ROWS]),
        live.run(Function(function), [ROWS], ROWS),
    )
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    for statistic in (np.mean, np.std):  # Six standard errors of the difference.
        np.testing.assert_allclose(statistic(actual, 0), statistic(expected, 0), atol=0.07)


def test_a_permutation_of_the_batch():
    (order,) = run(converted(lambda x: flow.randperm(x.shape[0])), [ROWS])
    assert (np.sort(order) == np.arange(len(ROWS))).all()
    assert abs(np.corrcoef(order, np.sort(order))[0, 1]) < 0.05


@pytest.mark.parametrize("draw", [flow.rand, flow.randn])
def test_two_draws_are_independent(draw):
    first, second = run(converted(lambda x: (draw(x.shape[0]), draw(x.shape[0]))), [ROWS])
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05
