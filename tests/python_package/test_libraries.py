"""Libraries that are written against the standard run on tensors, and keep their gradients."""

import numpy as np
import pytest
import scipy.cluster.vq
import scipy.fft
import scipy.integrate
import scipy.signal
import scipy.special
import scipy.stats
import sklearn
from einops import array_api as einops
from sklearn import decomposition, discriminant_analysis, linear_model, metrics, mixture, preprocessing

import inlay as xp

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 3))
Y = RNG.normal(size=12)
LABELS = np.arange(12) % 2


def like(x, values):
    return x.__array_namespace__().asarray(values)


DIFFERENTIABLE = {
    "zscore": lambda x: scipy.stats.zscore(x, axis=0),
    "skew": scipy.stats.skew,
    "kurtosis": scipy.stats.kurtosis,
    "gmean": lambda x: scipy.stats.gmean(abs(x)),
    "entropy": lambda x: scipy.stats.entropy(abs(x)),
    "circmean": scipy.stats.circmean,
    "logsumexp": lambda x: scipy.special.logsumexp(x, axis=1),
    "softmax": lambda x: scipy.special.softmax(x, axis=1),
    "ndtr": scipy.special.ndtr,
    "rfft": lambda x: abs(scipy.fft.rfft(x, axis=0)),
    "trapezoid": scipy.integrate.trapezoid,
    "whiten": scipy.cluster.vq.whiten,
    "PCA": lambda x: decomposition.PCA(2, svd_solver="full").fit_transform(x),
    "Ridge": lambda x: linear_model.Ridge(solver="svd").fit(x, like(x, Y)).predict(x),
    "MinMaxScaler": lambda x: preprocessing.MinMaxScaler().fit_transform(x),
    "rbf_kernel": lambda x: metrics.pairwise.rbf_kernel(x, x * 2),
    "rearrange": lambda x: einops.rearrange(x, "(a b) c -> c b a", a=3),
    "reduce": lambda x: einops.reduce(x, "(a b) c -> a c", "max", a=3),
    "repeat": lambda x: einops.repeat(x, "a c -> a n c", n=2),
    "pack": lambda x: einops.pack([x, x[:, 0]], "a *")[0],
}
OTHERS = {
    "ttest": lambda x: scipy.stats.ttest_ind(x[:, 0], x[:, 1]).pvalue,
    "pearsonr": lambda x: scipy.stats.pearsonr(x[:, 0], x[:, 1]).statistic,
    "describe": lambda x: scipy.stats.describe(x).variance,
    "rankdata": lambda x: scipy.stats.rankdata(x[:, 0]),
    "LDA": lambda x: discriminant_analysis.LinearDiscriminantAnalysis().fit(x, like(x, LABELS)).predict_proba(x),
    "GaussianMixture": lambda x: mixture.GaussianMixture(2, init_params="random", random_state=0).fit(x).means_,
    "savgol_filter": lambda x: scipy.signal.savgol_filter(x[:, 0], 5, 2),
    "r2_score": lambda x: metrics.r2_score(x[:, :2], x[:, 1:], multioutput="raw_values"),
}


@pytest.fixture(autouse=True)
def dispatch():
    with sklearn.config_context(array_api_dispatch=True):
        yield


@pytest.mark.parametrize("name", DIFFERENTIABLE | OTHERS)
def test_the_values_are_those_on_numpy(name):
    function = (DIFFERENTIABLE | OTHERS)[name]
    ours = function(xp.array(X))
    assert isinstance(ours, xp.Tensor)
    np.testing.assert_allclose(ours, function(X.copy()), rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_the_gradients_are_true(name):
    result = xp.gradcheck(DIFFERENTIABLE[name], xp.array(X), fast=True)
    assert result, result.message


def test_a_scaler_that_asks_for_signatures():
    single, weights = X.astype(np.float32), abs(Y).astype(np.float32)
    ours = preprocessing.StandardScaler().fit(xp.array(single), sample_weight=xp.array(weights))
    np.testing.assert_allclose(ours.var_, preprocessing.StandardScaler().fit(single, sample_weight=weights).var_, 1e-6)


def test_a_fit_that_leaves_for_numpy_is_refused():
    with pytest.raises(BufferError, match="detach"):
        linear_model.LogisticRegression().fit(xp.array(X, requires_grad=True), xp.array(LABELS))


EDGES = [0.0, -1.0, 1.0, np.inf, -np.inf, np.nan]
POINTS = {
    "ndtri": [*EDGES, *np.logspace(-300, -0.01, 200), *(1 - np.logspace(-15, -1, 20))],
    "log_ndtr": [*EDGES, *np.linspace(-40, 30, 281), -1e8],
}


@pytest.mark.parametrize("name", "entr erf erfc erfinv expit gammaln log_ndtr logit ndtr ndtri".split())
def test_special_functions(name):
    x = np.array(POINTS.get(name, [*EDGES[:4], np.nan, *np.linspace(-9.99, 10, 200)]))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(getattr(xp.special, name)(xp.array(x)), getattr(scipy.special, name)(x), rtol=1e-12)
    result = xp.gradcheck(getattr(xp.special, name), xp.asarray([0.01, 0.3, 0.5, 0.9]), order=2)
    assert result, result.message


def test_special_functions_of_several_arguments():
    x, y = np.meshgrid([0.0, 2.0], [-2, -1, 0, 0.5, np.inf, np.nan])
    for name in ("xlogy", "xlog1py"):
        np.testing.assert_allclose(getattr(xp.special, name)(x, y), getattr(scipy.special, name)(x, y), rtol=1e-14)
    np.testing.assert_allclose(xp.special.softmax(X), scipy.special.softmax(X), rtol=1e-14)
    orders = np.array([[0], [2], [-1]])
    np.testing.assert_allclose(xp.special.polygamma(orders, abs(Y)), scipy.special.polygamma(orders, abs(Y)))
