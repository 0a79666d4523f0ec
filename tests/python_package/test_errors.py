"""Misuse raises what NumPy raises, and never ends the interpreter."""

import random

import numpy as np
import pytest

import inlay as xp

MISUSES = """
t[5]; t[0, 0, 0]; t[0.5]; t["a"]; t[10**30]; t[::0]; t[t > 0, 0]; t[[0, 9]]; t[t]; t[xp.asarray([True])]
t[t == 0] = xp.ones(3); t[0] = [1, 2]; del t[0]; t + xp.ones(5); t @ t; t.reshape(4); t.sum(axis=2); bool(t); float(t)
t & t; ~t; t + "a"; t + None; t < None; i += 0.5; i[0] = 1j; -(t > 0); i ** -1; len(t[0, 0]); iter(t[0, 0]); hash(t)
xp.asarray([[1], [1, 2]]); xp.zeros(-1); xp.zeros(2.5); xp.zeros(1, dtype="f99"); xp.zeros(2**50); xp.max(t[:0])
xp.concat([]); xp.stack([t, i]); xp.expand_dims(t, axis=4); xp.squeeze(t, axis=0); xp.linalg.inv(t[:, :2])
xp.broadcast_to(t, (3,)); xp.take(i, xp.asarray([7])); xp.sum(); xp.exp(t, t, t); t << 1; xp.floor(t * 1j)
"""


def error_from(statement, library):
    with pytest.raises(Exception) as caught:
        exec(statement, {"xp": library, "t": library.zeros((2, 3)), "i": library.arange(3)})
    return caught.value


@pytest.mark.parametrize("statement", [one.strip() for line in MISUSES.strip().splitlines() for one in line.split(";")])
def test_the_class_is_numpys(statement):
    ours, theirs = error_from(statement, xp), error_from(statement, np)
    classes = [kind for kind in (IndexError, ValueError, TypeError, MemoryError) if isinstance(theirs, kind)]
    assert classes and all(isinstance(ours, kind) for kind in classes), (ours, theirs)


def test_a_message_has_the_values_and_no_line_of_cpp():
    with pytest.raises(IndexError, match=r"^subscript: .*5.*2$"):
        xp.zeros(2)[5]


@pytest.mark.parametrize(
    ("statement", "remedy"),
    [
        ("w += 1", r"under no_grad\(\)"),
        ("y = (w * w).sum(); y.backward(); y.backward()", "retain_graph=True"),
        ("w.item()", "use tolist$"),
        ("w + xp.ones(2, device='meta')", r"with to_device\(\)"),
        ("xp.mean(w, dtype=int)", r"astype\(float32\)"),
        ("xp.ones(2, dtype=xp.bfloat16).numpy()", r"no dtype bfloat16.*astype\(\)"),
        ("xp.concat([w, None])", "is None$"),
    ],
)
def test_a_remedy_is_spelled_in_python(statement, remedy):
    with pytest.raises((ValueError, TypeError), match=remedy):
        exec(statement, {"xp": xp, "w": xp.ones(2, requires_grad=True)})


def test_objects_with_protocols_of_their_own():
    class Two:
        def __index__(self):
            return 2

    class NoArray:
        def __array__(self):
            return 3

    assert xp.zeros(Two()).shape == (2,) and int(xp.arange(3)[Two()]) == 2
    with pytest.raises(TypeError, match="not int"):
        xp.asarray(NoArray())


def test_lists_that_have_no_end():
    circle = []
    circle.append(circle)
    huge = [0]
    for _ in range(6):
        huge = [huge] * 1000
    with pytest.raises(ValueError, match="16"):
        xp.asarray(circle)
    with pytest.raises(ValueError, match="16"):
        xp.asarray([xp.ones(1), circle])
    with pytest.raises(MemoryError):
        xp.asarray(huge)


def test_the_native_types_cannot_be_left_half_made():
    for make in (xp.Tensor, lambda: object.__new__(xp.Tensor), xp.DType, lambda: type("Mine", (xp.Tensor,), {})):
        with pytest.raises(TypeError):
            make()


def odd_arguments():
    tensors = [xp.ones((2, 2)), xp.arange(3), xp.zeros(0), xp.asarray(1j), xp.asarray([True, False])]
    tensors += [xp.ones(2, device="meta"), xp.ones((1, 1, 2, 2), requires_grad=True), xp.ones(2, dtype=xp.uint64)]
    others = [None, 0, 1, -1, 2, 2**63 - 1, -(2**63), 10**400, 0.5, float("nan"), True, "", "mean", (), (0, 1), [None]]
    return tensors * 2 + others + [[tensors[0]] * 2, ..., xp.float32, np.ones(2), object(), lambda *given: given]


@pytest.mark.parametrize("owner", [xp, xp.linalg, xp.fft, xp.nn, xp.special, xp.Tensor], ids=lambda one: one.__name__)
def test_any_arguments_give_a_result_or_an_ordinary_error(owner):
    rng = random.Random(0)
    has_effects = ("save_", "load_", "set_", "__class", "__init", "__setattr", "__delattr", "__getattr", "__reduce_ex")
    names = getattr(owner, "__all__", dir(owner))
    functions = [getattr(owner, name) for name in names if not name.startswith(has_effects)]
    results = errors = 0
    for function in filter(callable, functions):
        arguments = odd_arguments()
        for _ in range(60):
            first = [rng.choice(arguments[:8])] if owner is xp.Tensor else []
            try:
                function(*first, *rng.choices(arguments, k=rng.randrange(4)))
                results += 1
            except (IndexError, ValueError, TypeError, MemoryError, BufferError, OverflowError, AttributeError):
                errors += 1
    assert results > 0 and errors > 0
