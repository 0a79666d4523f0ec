"""Autograd and the transforms, from Python."""

import threading

import pytest

import inlay as xp


def leaky(x):
    y = x * 1
    y[x < 0] *= 0.5
    return xp.sum(y * y)


@pytest.mark.parametrize("size", [4, 4096])
def test_backward_through_writes(size):
    x = xp.asarray(xp.arange(size) % 4.0, requires_grad=True)
    v = xp.asarray(0.5, requires_grad=True)
    y = 2 * x
    y[y > 5] = v
    y[y > 3] *= v
    y[::4] += x[1::4]
    y.sum().backward()
    assert x.grad[:4].tolist() == [2, 3, 1, 0] and float(v.grad) == 5 * size / 4
    x.grad = None
    assert x.grad is None and x.is_leaf and not y.is_leaf


def test_a_value_with_a_gradient_is_added_under_a_mask():
    t, w = xp.arange(4096.0), xp.ones(4096, requires_grad=True)
    t[t < 2] += 3 * w[t < 2]
    assert xp.grad(t.sum(), w)[:3].tolist() == [3, 3, 0]


def test_creation_keeps_the_gradient():
    x = xp.asarray(2.0, requires_grad=True)
    made = [xp.asarray([x, 1.0]), xp.full(3, x), xp.linspace(0, x, 3), xp.asarray(x, dtype=xp.float32), x.copy()]
    assert [float(xp.grad(one.sum(), x)) for one in made] == [1, 3, 1.5, 1, 1]
    with pytest.raises(TypeError, match="detach"):
        xp.var(xp.ones(3), correction=x)


def test_asarray_does_not_change_its_argument():
    x = xp.ones(2)
    assert xp.asarray(x, requires_grad=True).requires_grad and not x.requires_grad


def test_grad_of_tensors():
    x, unused = xp.asarray(3.0, requires_grad=True), xp.ones(1, requires_grad=True)
    slope, nothing = xp.grad(x**3, [x, unused], create_graph=True, allow_unused=True)
    assert (float(slope), nothing, float(xp.grad(slope, x))) == (27, None, 18)
    assert float(xp.grad(x * xp.ones(2), x, xp.asarray([1.0, 2.0]))) == 3


def test_no_grad_is_a_context_and_a_decorator_for_one_thread():
    w = xp.ones(2, requires_grad=True)
    with pytest.raises(ValueError):
        w -= 1
    seen = []
    with xp.no_grad():
        w -= 1
        other = threading.Thread(target=lambda: seen.append(xp.is_grad_enabled()))
        other.start()
        other.join()
        with xp.enable_grad():
            assert (w * 2).requires_grad
    assert not xp.no_grad()(lambda: w * 2)().requires_grad
    assert seen == [True] and xp.is_grad_enabled() and w.tolist() == [0, 0] and w.is_leaf


def test_gradcheck():
    def fill(a, b):
        a[a > 0.5] = b
        return a * a

    assert xp.gradcheck(fill, [xp.asarray([0.0, 1.0]), xp.asarray(2.0)], order=2, forward=True)
    result = xp.gradcheck(lambda x: x * x.detach(), xp.ones(2))
    assert not result and "input 0" in result.message


def test_the_transforms_nest():
    rows = xp.asarray([[1.0, -2.0], [-4.0, 3.0]])
    assert xp.vmap(xp.grad(leaky))(rows).tolist() == [[2, -1], [-2, 6]]
    assert xp.vmap(xp.grad(leaky), in_axis=1, out_axis=1)(rows).tolist() == [[2, -1], [-2, 6]]
    assert [float(x) for x in xp.jvp(leaky, rows[0], xp.ones(2))] == [2, 1]
    assert xp.jvp(xp.grad(leaky), rows[0], xp.ones(2)).tangent.tolist() == [2, 0.5]
    assert xp.hessian(leaky, rows[0]).tolist() == [[2, 0], [0, 0.5]]
    assert xp.jacobian(lambda x: x[::-1] * 3, rows[0]).tolist() == [[0, 3], [3, 0]]


def test_several_arguments_and_results():
    def both(a, b):
        return a * b, a + b

    x, y = xp.asarray([1.0, 2.0]), xp.asarray([3.0, 4.0])
    assert [t.tolist() for t in xp.jvp(both, (x, y), (xp.ones(2), None)).tangent] == [[3, 4], [1, 1]]
    assert [t.tolist() for t in xp.vmap(both, in_axis=(0, None))(x, 10)] == [[10, 20], [11, 12]]
    assert xp.grad(lambda w, data, scale: scale * w @ data)(x, y, scale=2).tolist() == [6, 8]


def test_an_exception_passes_through_a_transform_and_leaves_nothing_behind():
    escaped = []

    def fails(x):
        escaped.append(x)
        raise KeyError("mine")

    for run in (xp.vmap(fails), xp.grad(fails), lambda x: xp.jvp(fails, x, x), lambda x: xp.gradcheck(fails, x)):
        with pytest.raises(KeyError, match="mine"):
            run(xp.ones(2))
    with pytest.raises(ValueError, match="vmap"):
        escaped[0] + 1
    with pytest.raises(ValueError, match="vmap"):
        xp.vmap(lambda x: x * float(x))(xp.ones(2))
    assert xp.vmap(xp.exp)(xp.zeros(2)).tolist() == [1, 1]


def test_threads_share_a_leaf():
    w = xp.ones(100_000, requires_grad=True)
    threads = [threading.Thread(target=lambda: xp.sum(w * 2).backward()) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert xp.all(w.grad == 16)
