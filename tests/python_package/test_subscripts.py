"""Subscripts and compound assignment, beside NumPy's."""

import operator
import random

import numpy as np
import pytest

import inlay as xp

from checks import assert_same


def random_key(rng, shape):
    """In Python's lists and NumPy's arrays."""

    def index_for(size):
        bound = [None, *range(-size - 1, size + 2)]
        return rng.choice(
            [
                rng.randrange(-size, size),
                np.int32(rng.randrange(size)),
                slice(rng.choice(bound), rng.choice(bound), rng.choice([None, 1, 2, -1, -(10**30)])),
                [rng.randrange(-size, size) for _ in range(2)],
                np.array([[rng.randrange(size)], [rng.randrange(size)]]),
                np.arange(size) == rng.randrange(size),
            ]
        )

    items = [index_for(size) for size in shape[: rng.randrange(len(shape) + 1)]]
    for extra in rng.sample([None, None, True], rng.randrange(2)):
        items.insert(rng.randrange(len(items) + 1), extra)
    return (*items, *[...] * rng.randrange(2))


@pytest.mark.parametrize("seed", range(4))
def test_random_keys(seed):
    rng = random.Random(seed)
    for _ in range(300):
        theirs = np.arange(60.0).reshape(3, 4, 5)
        ours = xp.array(theirs)
        key = random_key(rng, theirs.shape)
        own_key = tuple(xp.array(item) if isinstance(item, np.ndarray) and seed % 2 else item for item in key)
        assert_same(ours[own_key], theirs[key])
        value = rng.choice([0.5, np.arange(theirs[key].size).reshape(theirs[key].shape)])
        change = rng.choice([lambda _, new: new, operator.iadd, operator.imul, operator.isub])
        theirs[key] = change(theirs[key], value)
        ours[own_key] = change(ours[own_key], value)
        assert_same(ours, theirs)


@pytest.mark.parametrize("size", [8, 5000])
@pytest.mark.parametrize("key", ["t > 3", "m", "1::2", "[0, 2, 2]", "3", "..."])
@pytest.mark.parametrize("symbol", "+ - * // % ** & | ^ << >>".split())
def test_compound_assignment(symbol, key, size):
    results = []
    for library in (xp, np):
        t = library.arange(size) % 7
        exec(f"t[{key}] {symbol}= 2; t[{key}] {symbol}= t[{key}] % 3 + 1", {"t": t, "m": t % 2 == 0})
        results.append(t)
    assert_same(*results)


def test_one_element_is_a_copy_and_other_basic_keys_are_views():
    t = xp.asarray([1.0, 2.0, 3.0])
    t[0], t[1] = t[1], t[0]
    element, view = t[2], t[2, ...]
    element += 10
    view += 1
    assert t.tolist() == [2, 1, 4] and t[[]].shape == (0,)


def test_an_integer_of_numpys_gives_a_view_and_its_bool_is_no_integer():
    t = xp.zeros((2, 2))
    for place in np.arange(2):
        row = t[place]
        row += place
        t[place][0] = 5
    assert t.tolist() == [[5, 0], [5, 1]] and t[np.True_].shape == (1, 2, 2)


def test_the_parts_of_complex_numbers_can_be_assigned():
    z = xp.asarray([1 + 2j])
    z.real += 1
    z.imag = 7
    assert z.tolist() == [2 + 7j]


@pytest.mark.parametrize("size", [1, 5000])
@pytest.mark.parametrize("target", ["t", "t[t > 0]", "t[0, ...]"])
@pytest.mark.parametrize("change", ["*= xp.asarray(1e50)", "-= xp.asarray(1e-30)"])
def test_compound_assignment_computes_in_the_dtype_of_a_0d_value(change, target, size):
    ours, theirs = (library.full(size, 1e-30, dtype=library.float32) for library in (xp, np))
    exec(f"{target} {change}", {"t": ours, "xp": xp})
    exec(f"{target} {change}", {"t": theirs, "xp": np})
    assert ours.tolist() == theirs.tolist()


def test_the_result_of_argmax_serves_as_an_integer():
    m = xp.asarray([[1, 2], [3, 4]])
    row = m[m[:, 0].argmax()]
    row[...] = 0
    assert m.tolist() == [[1, 2], [0, 0]] and xp.vmap(lambda i: m[i])(xp.asarray([1, 0])).tolist() == [[0, 0], [1, 2]]


def test_a_named_read_is_a_copy_under_compound_assignment():
    t = xp.arange(5000.0)
    picked = alias = t[t < 2]
    picked += 1
    part = picked[:1]
    picked *= 2
    assert alias is picked and picked.tolist() == [2, 4] and part.tolist() == [2] and t[:2].tolist() == [0, 1]


@pytest.mark.parametrize("size", [4, 5000])
def test_an_updated_read_that_goes_elsewhere_has_its_values(size):
    class Relay:
        def __getitem__(self, key):
            return t[key]

        def __setitem__(self, key, value):
            self.kept = value

    def spoils():
        t[...] = 9
        return 2

    t, relay = xp.arange(float(size)), Relay()
    relay[t < 2] += 10
    t[0] = 5
    assert relay.kept.tolist() == [10, 11] and t[:3].tolist() == [5, 1, 2]
    t[t == 5] *= spoils()
    assert t[:3].tolist() == [10, 9, 9]
    rows = xp.zeros((2, size))
    rows[xp.asarray([False, True])] -= 1
    assert rows.sum(1).tolist() == [0, -size]


def test_compound_assignment_keeps_the_dtype_and_the_shape():
    t = xp.arange(5000)
    with pytest.raises(TypeError):
        t[t > 3] += 0.5
    with pytest.raises(ValueError):
        t[t == 3] += xp.arange(2)
    single = xp.ones(5000, dtype=xp.float32)
    single[t > 3] += xp.ones(5000)[t > 3]
    assert t.tolist() == list(range(5000)) and single.dtype is xp.float32 and float(single.sum()) == 9996


def test_a_write_that_would_be_lost_is_refused():
    t = xp.zeros(3)
    with pytest.raises(ValueError, match="lost"):
        t[t == 0][0] = 1
    t[1:][0] = 1
    assert t.tolist() == [0, 1, 0]
