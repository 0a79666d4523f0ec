"""Each expression gives in inlay what it gives in NumPy. The ops' own values are tested in C++."""

import inspect
import pickle

import numpy as np
import pytest

import inlay as xp

from checks import assert_same

RNG = np.random.default_rng(0)
ARRAYS = {
    "a": RNG.normal(size=(3, 4)),
    "b": RNG.normal(size=(4, 3)),
    "c": RNG.normal(size=(2, 3, 3)),
    "v": RNG.normal(size=6),
    "f": RNG.normal(size=4).astype(np.float32),
    "z": RNG.normal(size=4) + 1j * RNG.normal(size=4),
    "i": RNG.integers(-5, 5, size=(3, 4)),
    "small": np.array([100, 100, -7], dtype=np.int8),
    "u": np.array([200, 100, 3], dtype=np.uint8),
    "big": np.array([2**64 - 1, 2**63, 5], dtype=np.uint64),
    "gaps": np.array([2.0, np.nan, 1.0, 2.0, np.nan]),
    "spd": np.array([[4.0, 1.0], [1.0, 3.0]]),
}

CREATION = """
asarray([[1, 2.5], [True, 4]]); asarray([]); asarray(3); asarray([1, 2], dtype=float); asarray(range(3))
asarray([1j, 2]); asarray([v, v]); asarray([[v[0], 1], [2, v[1]]]); asarray(2**64 - 1, dtype=uint64); array(a)
zeros(3); ones([2, 3], dtype=bool); full((2,), 7); full(2, 0.5); full((2, 2), f[0]); full_like(i, 2.9)
zeros_like(f); ones_like(i, dtype=float32); empty((0, 2)); empty_like(f[:0]); arange(5); arange(1, 2, 0.25)
arange(5, 0, -2, dtype=uint16); linspace(0, 1, 5); linspace(0, 1, 4, endpoint=False); linspace(0, 2j, 3)
linspace(v[:2], 1, 3); eye(2, 4, k=1); eye(3, k=-5); tril(a, k=1); triu(a, k=-1); meshgrid(v, v[:2])
meshgrid(v, v[:2], indexing="ij"); astype(a, int32); astype(i, bool)
"""
PROMOTION = """
f + v[0]; f * 2.5; f * 1j; small + i[0, 0]; u + small; i / 2; i * 0.5; sqrt(abs(i)); where(f > 0, f, v[0])
maximum(f, v[0]); i @ b; matmul(f, b); big // 3; big + 1; big > i[0, 0]; -big; a[0] + [1, 2, 3, 4]; 2 ** abs(i)
sum(u); sum(small); sum(small, dtype=int8); prod(u); cumulative_sum(u); mean(i); var(i); sum(i > 0)
clip(small, -300, 50); clip(i, 0.5, None); clip(a); where(i, a, 0); 7 % (abs(i) + 1); divmod(a, 0.3); ~i; +a
"""
SHAPES = """
reshape(a, (2, -1)); reshape(a.T, [12], copy=True); expand_dims(a, axis=(0, -1)); squeeze(a[None, :1], axis=1)
squeeze(a[None], axis=()); permute_dims(c, (2, 0, 1)); moveaxis(c, 0, -1); matrix_transpose(c); flip(a)
flip(a, axis=()); roll(a, 1); roll(a, 1, axis=(0, 1)); roll(a, (1, 2), axis=1); concat([a, i], axis=None)
concat((a, a), axis=1); stack([v, v], axis=-1); unstack(a, axis=1); tile(v, (2, 2)); repeat(a, 2)
repeat(a, asarray([1, 0, 2]), axis=0); take(v, asarray([-1, 0])); take(a, asarray([[1], [-2]]), axis=1)
take_along_axis(a, i % 4 - 4, axis=1); broadcast_arrays(a, v[:4]); broadcast_to(v, (2, 6)); split(v, 3)
split(a, [1, 3], axis=1); transpose(c); swapaxes(c, 0, 2); ravel(a.T); diagonal(c, 1, 1, 2); concatenate([v, v])
"""
REDUCTIONS = """
sum(a, axis=()); mean(a, axis=()); max(a, axis=(), keepdims=True); any(i, axis=()); var(a, axis=()); nansum(gaps, ())
sum(c, axis=(0, -1), keepdims=True); min(a, axis=0); argmax(a); argmin(a, axis=1, keepdims=True); all(i, axis=1)
std(a, correction=0.5); var(a, axis=0, ddof=1); count_nonzero(i, axis=0, keepdims=True); cumsum(a); cumprod(a, 1)
cumulative_sum(a, axis=1, include_initial=True); cumulative_prod(v, include_initial=True); diff(a, n=2)
diff(v, prepend=0.5); median(v); median(i, axis=1); nanmedian(gaps); quantile(a, 0.3, axis=1); trace(c, 0, 1, 2)
"""
ORDER = """
sort(a); sort(big); argsort(v); nonzero(i); searchsorted(sort(v), a, side="right"); isin(i, asarray([0, 1]))
searchsorted(v, 0.0, sorter=argsort(v)); sort(unique_values(gaps)); unique_all(gaps); unique_counts(i)
unique_inverse(i); unique(i, True, True, True); unique(gaps); histogram(v, 3); histogram(i, [-5.0, 0, 5])
bincount(abs(i[0]))
"""
PRODUCTS = """
dot(c, c); dot(a, 2); dot(v, v); tensordot(a, b, axes=1); tensordot(a, b, axes=([0, 1], [1, 0])); vecdot(z, z)
tensordot(v, v, axes=((), ())); cross(b, b[::-1]); einsum("ij,jk", a, b); outer(v, f); linalg.solve(c, b[:2].T)
linalg.solve(c[:, :2, :2], spd); linalg.solve(c, v[:3]); linalg.inv(i[:, :3]); linalg.det(c); linalg.slogdet(c)
linalg.cholesky(spd, upper=True); linalg.eigvalsh(spd); linalg.svdvals(a); linalg.pinv(a, rtol=asarray(0.5))
linalg.matrix_rank(c); linalg.trace(c, offset=1); linalg.diagonal(c); linalg.vector_norm(c, axis=(0, 1), ord=3)
linalg.matrix_norm(c, ord="nuc"); linalg.matrix_norm(c, ord=-inf); linalg.norm(a, "fro"); linalg.norm(a, 1, axis=0)
abs(linalg.qr(b).R); linalg.svd(a, full_matrices=False).S; linalg.matrix_power(c, -2); fft.rfft(v, n=8, norm="ortho")
fft.ifftn(a, axes=(1,)); fft.fftfreq(5, d=0.1); fft.fftshift(a)
"""
METHODS = """
a.sum(); a.sum(0); a.mean(axis=1, keepdims=True); a.std(ddof=1); a.max(1); i.argmin(); i.prod(dtype=float); i.any()
a.reshape(2, 6); a.reshape((6, 2)); a.astype(int); c.T; c.mT; c.transpose(1, 0, 2); c.transpose(); a.T.flatten()
a.ravel(); a.copy(); a.clip(0, 1); a.round(1); a.dot(b); a.cumsum(); a.argsort(0); i.nonzero(); a[None].squeeze()
a.take([1, 2], axis=1); v.repeat(2); a.diagonal(); a.trace(); a.swapaxes(0, 1); z.real; z.imag; a.imag; z.conj()
"""
EXPRESSIONS = [
    expression.strip()
    for line in (CREATION + PROMOTION + SHAPES + REDUCTIONS + ORDER + PRODUCTS + METHODS).splitlines()
    for expression in filter(None, line.split(";"))
]


def evaluate(expression, library):
    names = {name: getattr(library, name) for name in dir(library) if not name.startswith("_")}
    return eval(expression, names | {name: library.asarray(array.copy()) for name, array in ARRAYS.items()})


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_it_is_as_in_numpy(expression):
    assert_same(evaluate(expression, xp), evaluate(expression, np), rtol=1e-6 if "f" in expression.split() else 1e-12)


def test_each_name_of_the_table_is_exported_or_given_numpys_meaning():
    table = {name for name in dir(xp._core.ops) if name.islower() and not name.startswith("_")}
    assert table - set(dir(xp)) == {"flatten", "select", "to", "view"}


@pytest.mark.parametrize("name", "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split())
def test_the_limits_of_integers(name):
    ours, theirs = xp.iinfo(getattr(xp, name)), np.iinfo(name)
    assert (ours.bits, ours.min, ours.max) == (theirs.bits, theirs.min, theirs.max)
    assert xp.asarray([ours.min, ours.max], dtype=name).tolist() == [theirs.min, theirs.max]


@pytest.mark.parametrize("name", "float16 float32 float64 complex64 complex128".split())
def test_the_limits_of_floats(name):
    ours, theirs = xp.finfo(getattr(xp, name)), np.finfo(name)
    assert ours[:5] == (theirs.bits, theirs.eps, theirs.max, theirs.min, theirs.smallest_normal)


def test_questions_about_dtypes():
    assert xp.finfo(xp.float8_e4m3fn).max == 448 and xp.finfo(xp.float8_e5m2).max == 57344
    assert xp.result_type(xp.ones(2, dtype=xp.uint16), xp.int8, 3) is xp.int32
    assert xp.result_type(xp.float32, 1j) is xp.complex64 and xp.result_type(xp.bool, 0.5) is xp.float64
    assert xp.can_cast(xp.uint8, xp.int16) and not xp.can_cast(xp.int8, xp.uint64)
    assert xp.isdtype(xp.uint32, ("real floating", "integral")) and not xp.isdtype(xp.bool, "numeric")
    assert xp.zeros(1, dtype=np.float32).dtype is xp.zeros(1, dtype=np.dtype("f4")).dtype is xp.float32
    assert list(xp.__array_namespace_info__().dtypes(kind="real floating")) == ["float32", "float64"]


def test_a_tensor_serves_as_pythons_values():
    t = xp.asarray([[1.5, 2], [3, 4]])
    assert [row.tolist() for row in reversed(t)] == [[3, 4], [1.5, 2]] and len(t) == 2 and 3 in t and 5 not in t
    assert (float(t[0, 0]), int(t[0, 0]), complex(t[0, 0]), f"{t[0, 0]:.2f}", round(t[0, 0])) == (
        1.5,
        1,
        1.5,
        "1.50",
        2,
    )
    assert "abc"[xp.asarray(1)] == "b" and repr(t[1]) == "tensor([3., 4.])" and (t == None) is False  # noqa: E711
    assert np.sum(t, axis=0).tolist() == [4.5, 6] and (t.size, t.ndim, t.nbytes) == (4, 2, 32)


def test_ops_beyond_numpy_are_functions_and_methods():
    x = xp.asarray([[1.0, 3.0, 2.0]])
    assert x.topk(2).indices.tolist() == [[1, 2]] and xp.softmax(x * 0).tolist() == [[1 / 3] * 3]
    assert x.masked_fill_(x > 2, 0).tolist() == x.tolist() == [[1, 0, 2]]
    assert xp.nn.conv1d(x[None], xp.ones((1, 1, 3)), padding="same").tolist() == [[[1, 3, 2]]]
    xp.manual_seed(1)
    first = xp.randn((3,), dtype=xp.float32)
    xp.manual_seed(1)
    assert xp.array_equal(xp.randn(3, dtype="float32"), first)


def test_an_op_is_an_ordinary_function():
    assert list(inspect.signature(xp.ones(1).topk).parameters) == ["k", "axis", "largest", "sorted"]
    assert pickle.loads(pickle.dumps(xp.fft.rfft)) is xp.fft.rfft and "power of x" in xp.exp.__doc__


def test_devices():
    x = xp.ones((2, 3), device="meta")
    assert (x @ x.T).shape == (2, 2) and x.device == xp.Device("meta") != xp.ones(1).device
    assert xp.ones(1).to_device(x.device).device == "meta"


@pytest.mark.skipif(not xp.cuda_available(), reason="no GPU")
def test_a_gpu():
    t = xp.arange(4.0, device="cuda")
    t[t > 1] = 0
    assert t.device == "cuda:0" and t.tolist() == [0, 1, 0, 0]
