// What is masked out gives no gradient, and a zero that arithmetic made hides nothing.
#include <inlay/all.h>

#include <cmath>

#include "op_table.h"

using namespace inlay;
using namespace testing;

namespace {

using Function = std::function<Tensor(const Tensor&)>;

bool is_loud(const Tensor& gradient) { return !std::isfinite(gradient.flatten()[0].item<double>()); }

// Each is 0, infinite or NaN at 0 where its derivative is infinite, and is smooth at 0.5.
const std::vector<Function>& steep_at_zero() {
  static const std::vector<Function> functions = {
      [](const Tensor& x) { return sqrt(x); },
      [](const Tensor& x) { return rsqrt(x); },
      [](const Tensor& x) { return log(x); },
      [](const Tensor& x) { return x.log2() + x.log10(); },
      [](const Tensor& x) { return log1p(x - 1); },
      [](const Tensor& x) { return 1 / x; },
      [](const Tensor& x) { return ones_like(x).div_(x); },
      [](const Tensor& x) { return pow(x, 0.3); },
      [](const Tensor& x) { return pow(x, full_like(x, -2)); },
      [](const Tensor& x) { return (1 - x).asin(); },
      [](const Tensor& x) { return (x - 1).acos(); },
      [](const Tensor& x) { return (1 + x).acosh(); },
      [](const Tensor& x) { return (1 - x).atanh(); },
      [](const Tensor& x) { return (1 - x).erfinv(); },
      [](const Tensor& x) { return x.logit(); },
      [](const Tensor& x) { return x.lgamma(); },
      [](const Tensor& x) {
        return linalg::slogdet(x.view({-1, 1, 1})).logabsdet;
      },
      [](const Tensor& x) { return x.digamma(); },
      [](const Tensor& x) { return nn::recompute([](const Tensor& t) { return sqrt(t); }, x); },
      [](const Tensor& x) {
        Tensor y = ones({3}, {x.dtype(), x.device()});
        y["1:"] /= x;
        return y["1:"];
      }};
  return functions;
}

}  // namespace

TEST_CASE("a computed zero never hides an infinite derivative, and a mask always does") {
  const Tensor x = leaf({0.0, 0.5}), kept = make({false, true}), zero = leaf(0.0);
  for (const Function& f : steep_at_zero()) {
    const Tensor beside = slope(f, x)[1];
    CHECK(is_loud(slope([&](const Tensor& t) { return f(t) * zero; }, x)));
    CHECK(is_loud(slope([&](const Tensor& t) { return f(t).sum() * zero; }, x)));
    const Function masks[] = {[&](const Tensor& y) { return y[kept]; },
                              [&](const Tensor& y) { return y["1:"]; },
                              [&](const Tensor& y) { return y[make({1})]; },
                              [&](const Tensor& y) { return y * kept; },
                              [&](const Tensor& y) { return where(kept, y, 0); },
                              [&](const Tensor& y) { return y.dot(kept.to(float64)); },
                              [&](const Tensor& y) { return y.flip(0).cumsum(0)[0]; },
                              [&](const Tensor& y) { return y.clone().masked_fill_(~kept, 3); },
                              [&](const Tensor& y) {
                                Tensor z = y.clone();
                                z[~kept] *= 0;
                                return z;
                              }};
    for (const Function& mask : masks)
      CHECK(equal(slope([&](const Tensor& t) { return mask(f(t)); }, x), stack({zero, beside})));
  }
}

TEST_CASE("only the live zeros at singular points become NaN") {
  const Tensor x = leaf({0.0, 0.0, 0.0, 4.0});
  const Tensor slopes = slope(
      [](const Tensor& t) {
        const Tensor s = sqrt(t);
        return cos(s[0]) + s[2] + pow(s[3] - 2, 2);
      },
      x);
  CHECK(is_loud(slopes));
  CHECK(values(slopes["1:"]) == Values{0, INFINITY, 0});
  CHECK(is_loud(slope([](const Tensor& t) { return masked_softmax(log(t), make({false, false}))[0]; }, leaf({0, 1}))));
  CHECK(is_loud(
      slope([](const Tensor& t) { return cos(nn::recompute([](const Tensor& u) { return sqrt(u); }, t)); }, x)));
  CHECK(is_loud(
      slope([](const Tensor& t) { return nn::recompute([](const Tensor& u) { return cos(u); }, sqrt(t)); }, x)));
  CHECK_VALUES(jacobian([](Tensor t) { return sqrt(t); }, make({0.0, 4.0})), {INFINITY, 0, 0, 0.25});
}

TEST_CASE("a zero with no history also masks an infinite gradient") {
  CHECK_VALUES(slope([](const Tensor& t) { return sqrt(t * make({0.0, 1.0})); }, leaf({3, 4})), {0, 0.25});
}

TEST_CASE("a probe is seen by no hook and no custom function") {
  int calls = 0;
  const CustomFunction same(
      "same", [](const Tensors& in) { return in[0].clone(); },
      [&](const Tensor& g, const Tensors& /*in*/, const Tensor& /*out*/) {
        ++calls;
        return Tensors{g};
      });
  const Tensor x = leaf({0.0, 4.0}), y = same(sqrt(x));
  y.register_hook([&](const Tensor& /*g*/) { ++calls; });
  cos(y).sum().backward();
  CHECK(calls == 2);
  CHECK(is_loud(x.grad()));
}

TEST_CASE("every gradient rule lets a probe through") {
  for (const OpCase& row : op_table()) {
    INFO(row.name);
    const Tensor x = leaf(0.0);
    Tensors inputs;
    for (const Literal& given : row.inputs) {
      const Tensor t = make(given);
      inputs.push_back(is_floating_point(t.dtype()) ? t.to(float64) + sqrt(x) : t);
    }
    const Tensor y = row.run(inputs);
    if (!y.requires_grad()) continue;
    // The gradient is zero all the way, so it is NaN just if the probe has found the op to depend on its inputs.
    const Tensor weights = zeros_like(real(y)).requires_grad_();
    const GradOptions keep = {.retain_graph = true, .materialize_grads = true};
    const bool depends = grad((real(y) * rand_like(weights)).sum(), {x}, keep)[0].item<double>() != 0;
    const bool is_found = is_loud(grad((real(y) * weights).sum(), {x}, keep)[0]);
    CHECK((is_found || !depends));
  }
}

TEST_CASE("a row that is masked out does not reach a product's weights") {
  const Tensor data = make({{NAN, 1.0}, {3.0, 4.0}}, float64), kept = make({false, true}), w = leaf({{1.0, 2.0}});
  const Function losses[] = {[&](const Tensor& v) { return linear(data, v)[kept]; },
                             [&](const Tensor& v) {
                               return matmul(v, data.t())[{":", kept}];
                             },
                             [&](const Tensor& v) { return matmul(data.unsqueeze(1), v.t())[kept]; },
                             [&](const Tensor& v) { return einsum("nk,ok->no", data, v)[kept]; }};
  for (const Function& loss : losses) {
    CHECK_VALUES(slope(loss, w), {3, 4});
    CHECK_VALUES(hessian([&](Tensor v) { return pow(loss(v), 2).sum(); }, w), {18, 24, 24, 32});
  }
  CHECK(is_loud(slope([&](const Tensor& v) { return linear(data, v); }, w)));
  // Nor does it at the next order, where its gradient is infinite.
  const Tensor x = leaf({{0.0, 0.0}, {4.0, 4.0}});
  const Tensor first = grad(linear(sqrt(x), w)[kept].sum(), {x}, {.create_graph = true})[0];
  const Tensors second = grad(first.sum(), {w, x});
  CHECK_VALUES(second[0], {0.25, 0.25});
  CHECK_VALUES(second[1], {0, 0, -1.0 / 32, -1.0 / 16});
  const Tensor of_weights = grad(pow(linear(sqrt(x), w)[kept], 2).sum(), {w}, {.create_graph = true})[0];
  CHECK_VALUES(grad(of_weights.sum(), {x})[0], {0, 0, 5, 7});
}

TEST_CASE("second derivatives are right or not finite") {
  CHECK_VALUES(hessian([](Tensor x) { return where(x > 0, x * log(x), x * x).sum(); }, leaf({0.0, 2.0})),
               {2, 0, 0, 0.5});
  const Tensor forbidden = make({{0.0, 0.0}, {-INFINITY, -INFINITY}}, float64);
  CHECK_VALUES(hessian([&](Tensor w) { return (w + forbidden).logsumexp(1).logsumexp(); }, leaf({0, 0})),
               {0.25, -0.25, -0.25, 0.25}, 1e-12);
  const Function lengths[] = {[](const Tensor& x) { return sqrt((x * x).sum(-1)); },
                              [](const Tensor& x) {
                                return x[{Ellipsis, 0}].hypot(x[{Ellipsis, 1}]);
                              },
                              [](const Tensor& x) {
                                return abs(x[{Ellipsis, 0}] + x[{Ellipsis, 1}] * std::complex(0.0, 1.0));
                              }};
  for (const Function& length : lengths) {
    CHECK(is_loud(hessian([&](Tensor x) { return pow(length(x), 2); }, leaf({0, 0}))));
    const Tensor of_second = hessian([&](Tensor x) { return pow(length(x), 2)[1]; }, leaf({{0, 0}, {1, 0}}));
    CHECK_VALUES(of_second.reshape({4, 4}), {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2}, 1e-12);
  }
}

TEST_CASE("a norm at the origin has a gradient of 0, and no finite second derivative") {
  std::vector<Function> sizes = {[](const Tensor& x) { return x.std(-1); },
                                 [](const Tensor& x) { return cdist(x, zeros_like(x[":1"])).squeeze(1); }};
  for (const double p : Values{2, 3, 1.5, 1, 0.5, -2, INFINITY})
    sizes.emplace_back([p](const Tensor& x) { return x.norm(p, -1); });
  const Tensor x = leaf({{0, 0}, {1, 2}});
  for (const Function& size : sizes) {
    CHECK_VALUES(slope(size, x)[0], {0, 0});
    CHECK(is_loud(slope([&](const Tensor& t) { return pow(size(sqrt(t)), 2); }, x)));
    for (const double power : {1, 2}) {
      CHECK(is_loud(hessian([&](Tensor t) { return pow(size(t), power).sum(); }, x)));
      const Tensor masked = hessian([&](Tensor t) { return pow(size(t), power)[1]; }, x);
      const Tensor alone = hessian([&](Tensor t) { return pow(size(t), power).sum(); }, x["1:"]);
      CHECK(allclose(masked[{"1:", ":", "1:"}], alone));
      CHECK(masked.count_nonzero().item<int>() == alone.count_nonzero().item<int>());
    }
  }
  const Tensor many = arange(40.0, on(float64)).sin().reshape({20, 2});
  CHECK(is_loud(hessian([&](Tensor t) { return pow(cdist(t, many), 2).sum(); }, many)));
}

TEST_CASE("second derivatives of norms and directions are right where an element or a row is zero") {
  CHECK_VALUES(hessian([](Tensor x) { return pow(x.norm(3), 3); }, leaf({0, 2})), {0, 0, 0, 12}, 1e-12);
  CHECK(is_loud(hessian([](Tensor x) { return x.norm(1.5); }, leaf({0, 2}))));
  const Tensor other = make({{0.0, 1.0}}, float64), zero = leaf({{0, 0}});
  const auto of_squares = [&](const Function& f) {
    return hessian([&](Tensor x) { return pow(f(x), 2).sum(); }, zero);
  };
  CHECK_VALUES(of_squares([](const Tensor& x) { return nn::rms_norm(x, {2}, {}, 0.25); }), {8, 0, 0, 8}, 1e-12);
  CHECK_VALUES(of_squares([](const Tensor& x) { return nn::normalize(x, 2, 1, 0.5); }), {8, 0, 0, 8}, 1e-12);
  CHECK_VALUES(of_squares([&](const Tensor& x) { return nn::cosine_similarity(x, other, 1, 0.5); }), {0, 0, 0, 8},
               1e-12);
}

TEST_CASE("a NaN that reaches only masked results reaches no gradient of a layer") {
  using Layer = std::function<Tensor(const Tensor& x, const Tensor& w)>;
  const auto attend = [](const Tensor& x, const Tensor& w, bool is_causal) {
    return nn::scaled_dot_product_attention(x.transpose(), w.flatten(1), w.flatten(1).cos(), {}, 0, is_causal)
        .transpose();
  };
  const auto by_rows = [](const Layer& layer) -> Layer {
    return [=](const Tensor& x, const Tensor& w) { return layer(x.transpose(), w[{":", 0, 0}]).transpose(); };
  };
  // Each takes [2, 4, 12] and [4, 2, 2]. The first along the last axis of x reaches at most the first two results.
  const Layer layers[] = {
      [](const Tensor& x, const Tensor& w) { return nn::conv1d(x, w, {}, 1, 1, 1, 2); },
      [](const Tensor& x, const Tensor& w) { return nn::conv_transpose1d(x, w, {}, 2, 0, 0, 2); },
      [](const Tensor& x, const Tensor& w) { return nn::conv2d(x.unsqueeze(1), w.unsqueeze(1)); },
      [&](const Tensor& x, const Tensor& w) { return attend(x, w, false); },
      [&](const Tensor& x, const Tensor& w) { return attend(x, w, true); },
      [&](const Tensor& x, const Tensor& w) {
        return attend(x[{Ellipsis, ":4"}], w, false);
      },
      by_rows([](const Tensor& x, const Tensor& w) { return layer_norm(x, {4}, w, w); }),
      by_rows([](const Tensor& x, const Tensor& w) { return nn::rms_norm(x, {4}, w); }),
      by_rows([](const Tensor& x, const Tensor& w) { return nn::group_norm(x.flatten(0, 1), 1, w).view(x.shape()); }),
      by_rows([](const Tensor& x, const Tensor& w) {
        return embedding(arange(24, on(int64)).view({2, 12}), x.flatten(0, 1)) * w;
      })};
  for (const DType dtype : {float32, float64}) {
    const Tensor clean = arange(96.0, on(dtype)).sin().view({2, 4, 12});
    for (const Layer& layer : layers) {
      INFO(dtype << ", layer " << &layer - layers);
      const auto derivatives = [&](double first) {
        const Tensor x = clean.clone(), w = arange(16.0, on(dtype)).cos().view({4, 2, 2}).clone().requires_grad_();
        x[{Ellipsis, 0}] = first;
        const Tensor loss = pow(layer(x.requires_grad_(), w)[{Ellipsis, "2:"}], 2).sum();
        const Tensors plain = grad(loss, {x, w}, {.retain_graph = true});
        const Tensors recorded = grad(loss, {x, w}, {.create_graph = true});
        const Tensors second = grad(recorded[0].sum() + recorded[1].sum(), {x, w});
        return cat({plain[0].flatten(), plain[1].flatten(), second[0].flatten(), second[1].flatten()});
      };
      for (const double flaw : {NAN, INFINITY})
        CHECK(allclose(derivatives(flaw), derivatives(1), {.rtol = 1e-3, .atol = 1e-3}));
    }
  }
}

TEST_CASE("a convolution hides the NaNs of masked channels, and no others") {
  const Tensor x = leaf({{{1, 2}, {3, 4}}});
  const Tensor w = make({{{NAN}, {NAN}}, {{5.0}, {6.0}}}, float64);
  const Function second_channels[] = {
      [&](const Tensor& t) { return nn::conv1d(t, w)[0][1]; },
      [&](const Tensor& t) { return nn::conv_transpose1d(t, w.transpose(0, 1))[0][1]; }};
  for (const Function& f : second_channels) CHECK_VALUES(slope(f, x), {5, 5, 6, 6});
  CHECK(is_loud(slope([&](const Tensor& t) { return nn::conv1d(t, w); }, x)));
  CHECK(is_loud(slope([&](const Tensor& t) { return nn::conv1d(w, t)[0]; }, leaf({{{1}, {2}}}))));
}

TEST_CASE("a matrix or a right side that is masked out gives no gradient") {
  const Tensor sound = make({{2.0, 1.0}, {0.5, 3.0}}, float64);
  const auto check = [&](const std::function<Tensor(const Tensor& batch, const Tensor& w)>& f, double flaw) {
    const auto derivatives = [&](const Tensor& first) {
      const Tensor batch = stack({first, sound});
      const Function loss = [&](const Tensor& w) { return pow(f(batch, w)[1], 3).sum(); };
      return cat({slope(loss, sound).flatten(), hessian([&](Tensor w) { return loss(w); }, sound).flatten()});
    };
    CHECK(allclose(derivatives(full_like(sound, flaw)), derivatives(sound)));
  };
  check([](const Tensor& x, const Tensor& w) { return linalg::inv(x * w); }, NAN);
  check([](const Tensor& x, const Tensor& w) { return linalg::solve(x * w, w.unsqueeze(0)); }, NAN);
  check([](const Tensor& x, const Tensor& w) { return linalg::solve(w, x); }, NAN);
  check([](const Tensor& x, const Tensor& w) { return linalg::solve_triangular(w, x, true); }, INFINITY);
  check([](const Tensor& x, const Tensor& w) { return linalg::lstsq(w, x).solution; }, NAN);
  check([](const Tensor& x, const Tensor& w) { return (x * w).cumprod(-1); }, NAN);
  for (const double flaw : {NAN, 0.0F}) {
    check([](const Tensor& x, const Tensor& w) { return linalg::qr(x * w).q; }, flaw);
    check([](const Tensor& x, const Tensor& w) { return linalg::slogdet(x * w).logabsdet; }, flaw);
  }
  // One that is used has no wrong gradient, though all that reaches it is 0.
  CHECK(is_loud(hessian([](Tensor x) { return pow(linalg::qr(x).r, 2).sum(); }, leaf({{0, 0}, {0, 0}}))));
}
