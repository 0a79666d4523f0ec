// Tangents where a slope is infinite: a zero that is masked out absorbs it, and one that arithmetic made does not.
#include <inlay/fusion.h>
#include <inlay/training.h>

#include <random>

#include "oracles.h"

using namespace inlay;
using namespace oracles;

namespace {

Tensor in_double(const Literal& values) { return testing::make(values, float64); }

Tensor tangent_at(const Function& f, const Tensor& x) { return jvp(f, x, ones_like(x)).tangent; }

bool has_no_finite(const Tensor& t) { return !t.isfinite().any().item<bool>(); }

Tensor jacobian_by_columns(const Function& f, const Tensor& x) {
  const Tensor units = eye(x.numel(), {x.dtype(), x.device()});
  return looped([&](const Tensor& dx) { return jvp(f, x, dx.reshape(x.shape())).tangent.flatten(); }, units).t();
}

Tensor jacobian_by_batch(const Function& f, const Tensor& x) {
  const Tensor units = eye(x.numel(), {x.dtype(), x.device()});
  return vmap([&](const Tensor& dx) { return jvp(f, x, dx.reshape(x.shape())).tangent.flatten(); })(units).t();
}

// With every result lazy, and then with none.
void lazily_and_not(const std::function<void()>& check) {
  const int64_t usual = fusion_threshold();
  for (const int64_t threshold : {int64_t{1}, usual}) {
    INFO("fusion threshold " << threshold);
    set_fusion_threshold(threshold);
    CHECK(testing::error_of(check) == "");
  }
}

// Ways to move, mask and combine the elements of a [2, 2] tensor, which keep a 0 at 0, and a positive number positive.
Tensor rearranged(std::mt19937_64& random, const Tensor& a, const Tensor& b) {
  const Tensor mask = testing::make({{true, false}, {random() % 2 == 0, random() % 2 == 0}}, bool_);
  Tensor out = a.clone();
  switch (random() % 20) {
    case 0: return a.t() + b;
    case 1: return where(mask, a, b);
    case 2: return where(mask, a, 0);
    case 3: return a * mask;
    case 4: return a.cumsum(1);
    case 5: return a.sum(0).expand({2, 2});
    case 6: return a.mm(mask.to(float64));
    case 7: return cat({a["1:"], zeros({1, 2}, testing::on(float64))});
    case 8: return a[testing::make({1, 1})];
    case 9: return a.tril();
    case 10: return a.flip(1) * exp(b);
    case 11: return sin(a) / (2 + b);
    case 12: out[0] = b[{":", 1}]; break;
    case 13: out[mask] = 0; break;
    case 14: out[mask] *= 0; break;
    case 15: out[mask] += b[mask]; break;
    case 16: out["::-1"] += out; break;
    case 17: out.index_put_({testing::make({0, 0})}, b, true); break;
    case 18: out[mask] = tanh(b[mask]); break;
    default: out = zeros_like(a), out[{1, 0}] = b[{0, 1}];
  }
  return out;
}

// It takes a root of what it has squared or cubed. That keeps the slopes finite as x comes down to 0, but at 0 they are
// zero times infinity.
Tensor singular_program(uint64_t seed, const Tensor& x) {
  std::mt19937_64 random(seed);
  const bool cubes = random() % 2 == 0;
  Tensor a = rearranged(random, x, x);
  a = cubes ? a * a * a : a.square();
  const Tensor b = rearranged(random, a, a);
  const Tensor c = rearranged(random, b, a);
  Tensor root = cubes ? pow(c, 1 / 3.) : sqrt(c);
  if (random() % 3 == 0) root = pow(c, in_double(cubes ? 1 / 3. : 0.5));
  return rearranged(random, root, x);
}

}  // namespace

TEST_CASE("jvp: a zero that arithmetic made does not hide an infinite slope") {
  const CustomFunction own_root(
      "root", [](const Tensors& in) { return sqrt(in[0]); },
      [](const Tensor& g, const Tensors&, const Tensor& out) { return Tensors{g / (2 * out)}; });
  const std::vector<Function> singular = {[](const Tensor& t) { return sqrt(t); },
                                          [](const Tensor& t) { return pow(t, 1 / 3.); },
                                          [](const Tensor& t) { return pow(t, full_like(t, 0.25)); },
                                          [](const Tensor& t) { return acos(1 - t); },
                                          [](const Tensor& t) { return acosh(1 + t); },
                                          [](const Tensor& t) { return exp(log(t)); },
                                          [](const Tensor& t) { return 1 / rsqrt(t); },
                                          [](const Tensor& t) { return atan(1 / t); },
                                          [](const Tensor& t) { return sigmoid(logit(t)); },
                                          [](const Tensor& t) { return sqrt(t.to(complex128)).real(); },
                                          [](const Tensor& t) { return sqrt(t.to(float32)); },
                                          [](const Tensor& t) { return t.clone().sqrt_(); },
                                          [&](const Tensor& t) { return own_root(t); }};
  const std::vector<Function> flat = {[](const Tensor& t) { return t * t * t; },
                                      [](const Tensor& t) { return t - t; },
                                      [](const Tensor& t) { return 1 - cos(t); },
                                      [](const Tensor& t) { return t.dot(t); },
                                      [](const Tensor& t) { return t.var(); },
                                      [](const Tensor& t) { return t.prod(); },
                                      [](const Tensor& t) { return t.cumprod(0)[1]; },
                                      [](const Tensor& t) { return (t * t).sort().values; },
                                      [](const Tensor& t) { return (t * t).amax(); },
                                      [](const Tensor& t) { return softmax(t) - 0.5; },
                                      [](const Tensor& t) { return linalg::det(diag(t)); },
                                      [](const Tensor& t) {
                                        return nn::conv1d(t[None], t[{None, None}]);
                                      }};
  lazily_and_not([&] {
    for (size_t i = 0; i < singular.size(); ++i) {
      for (size_t j = 0; j < flat.size(); ++j) {
        INFO("singular " << i << " of flat " << j);
        CHECK(has_no_finite(tangent_at([&](const Tensor& t) { return singular[i](flat[j](t)); }, in_double({0., 0.}))));
      }
    }
  });
}

TEST_CASE("jvp: a zero that is masked out absorbs an infinite slope") {
  const Tensor x = in_double({0.0, 4.0}), second = x > 1;
  const std::vector<Function> masking = {[&](const Tensor& t) { return where(second, t, 0); },
                                         [&](const Tensor& t) { return t.masked_fill(~second, 0); },
                                         [&](const Tensor& t) { return t * second; },
                                         [&](const Tensor& t) { return t.mm(diag(second.to(float64))); },
                                         [&](const Tensor& t) { return relu(2 * t - 4); },
                                         [&](const Tensor& t) { return clamp(2 * t - 4, 0, 9); },
                                         [&](const Tensor& t) { return maximum(2 * t - 4, 0); },
                                         [&](const Tensor& t) { return fmax(2 * t - 4, 0); },
                                         [&](const Tensor& t) { return t.triu(1); },
                                         [&](const Tensor& t) {
                                           return cat({zeros_like(t[{":", ":1"}]), t[{":", "1:"}]}, 1);
                                         },
                                         [&](Tensor t) {
                                           return t[{0, 0}] = 0, t;
                                         },
                                         [&](Tensor t) { return t[t < 1] *= 0, t; }};
  lazily_and_not([&] {
    for (size_t i = 0; i < masking.size(); ++i) {
      INFO("mask " << i);
      const Tensor tangent = tangent_at([&](const Tensor& t) { return sqrt(sin(masking[i](t)).square()); }, x[None]);
      CHECK(tangent[{0, 0}].item() == 0);
      CHECK(tangent[{0, 1}].isfinite().item<bool>());
    }
    CHECK_VALUES(jvp(sqrt, x, in_double({0.0, 1.0})).tangent, {0, 0.25});
    CHECK_VALUES(tangent_at([](const Tensor& t) { return sqrt(t * 0) + sqrt(floor(t)); }, x), {0, 0});
    CHECK_VALUES(tangent_at([](const Tensor& t) { return sqrt(t[t > 9].sum()); }, x), {0});
  });
}

TEST_CASE("jvp: a write changes what is live in its own tensor alone") {
  lazily_and_not([] {
    const auto both = [](const Tensor& t) {
      const Tensor square = t * t;
      const Tensor copy = square.clone();
      Tensor mask = t == 0;
      const Tensor chosen = where(mask, square, 0);
      mask.zero_();
      copy[0] = 0;
      copy[1] = square[0];
      return sqrt(cat({square, copy, chosen}));
    };
    CHECK_VALUES(jvp(both, in_double({0.0, 0.0}), in_double({1.0, 0.0})).tangent.isfinite(), {0, 1, 1, 0, 0, 1});
    const auto of_parts = [](const Tensor& t) {
      const Tensor z = zeros({2}, testing::on(complex128));
      z.imag()[0] = t * t;
      return sqrt(z.imag()[0]);
    };
    CHECK(has_no_finite(tangent_at(of_parts, in_double(0.0))));
  });
}

TEST_CASE("jvp: second derivatives are right or not finite, in every nesting") {
  const Tensor zero = in_double({0.0});
  const std::vector<Function> parabolas = {[](const Tensor& t) { return sqrt(t.pow(4)).sum(); },
                                           [](const Tensor& t) { return (t * t).norm(); },
                                           [](const Tensor& t) { return hypot(t * t, 0).sum(); },
                                           [](const Tensor& t) {
                                             return cat({t * t, -t * t}).std();
                                           },
                                           [](const Tensor& t) { return abs((t * t).to(complex128)).sum(); },
                                           [](const Tensor& t) { return cdist((t * t)[None], 0 * t[None]).sum(); }};
  for (size_t i = 0; i < parabolas.size(); ++i) {
    INFO("function " << i);
    const Function slope = [&](const Tensor& t) { return tangent_at(parabolas[i], t); };
    CHECK(has_no_finite(tangent_at(slope, zero)));
    CHECK(has_no_finite(grad(slope)(zero)));
    CHECK(has_no_finite(tangent_at(grad(parabolas[i]), zero)));
  }
  const Function masked = [](const Tensor& t) { return sqrt(relu(t - 1)).sum() + (t * t).sum(); };
  const Function slope = [&](const Tensor& t) { return tangent_at(masked, t); };
  CHECK_VALUES(tangent_at(slope, zero), {2});
  CHECK_VALUES(grad(slope)(zero), {2});
  CHECK_VALUES(tangent_at(grad(masked), zero), {2});

  // A weight of 0 masks out the tangent, but not its derivative by that weight.
  const Function by_weight = [&](const Tensor& w) {
    return tangent_at([&](const Tensor& t) { return sqrt(4 + t * w) + log(1 + t.dot(w)); }, zero).sum();
  };
  CHECK_VALUES(grad(by_weight)(zero), {1.25});
  CHECK_VALUES(tangent_at(by_weight, zero), {1.25});
}

TEST_CASE("jvp: a gradient that is masked out has no tangent, and one that arithmetic made 0 has") {
  const Tensor x = in_double({-1.0, 0.0, 2.0});
  const Function loss = [](const Tensor& t) { return t[t >= 0].pow(4).sum() / 4; };
  const Function root = [&](const Tensor& t) { return pow(grad(loss)(t), 1 / 3.); };
  const Tensor tangent = tangent_at(root, x);
  CHECK_VALUES(tangent["::2"], {0, 1}, 1e-12);
  CHECK(has_no_finite(tangent[1]));
  CHECK_AGREE(tangent_at(vmap(root), stack({x, x})), stack({tangent, tangent}));
  CHECK_AGREE(vmap([&](const Tensor& t) { return tangent_at(root, t); })(stack({x, x})), stack({tangent, tangent}));
}

TEST_CASE("jvp of random programs at singular points: finite wherever backward is, and right if finite") {
  int not_finite = 0;
  lazily_and_not([&] {
    for (int seed = 0; seed < 120; ++seed) {
      INFO("seed " << seed);
      const Function f = [&](const Tensor& x) { return singular_program(seed, x); };
      const Tensor x = in_double({{0.0, seed % 2 * 0.5}, {seed % 3 * 0.25, 0.0}});
      const Tensor forward = jacobian_by_columns(f, x);
      const Tensor backward = jacobian_by_rows(f, x);
      const Tensor is_finite = forward.isfinite();
      not_finite += (~is_finite).sum().item<int>();
      CHECK_AGREE(jacobian_by_batch(f, x), forward);
      // A backward pass follows only whole rows of zeros through a product, so it may have more NaNs.
      CHECK(!(backward.isfinite() & ~is_finite).any().item<bool>());
      for (int column = 0; column < 4; ++column) {
        const double step = 1e-15;
        Tensor moved = x.clone();
        moved.flatten()[column] += x.flatten()[column].item() == 0 ? step : 1e-7;
        const Tensor slopes = (f(moved) - f(x)).flatten() / (moved - x).sum();
        const Tensor keeps_digits = (f(x).flatten() == 0) | (x.flatten()[column] != 0);
        const Tensor is_checked = is_finite[{":", column}] & keeps_digits;
        CHECK_AGREE(forward[{":", column}][is_checked], slopes[is_checked], 1e-4);
      }
      const Tensor in_both = is_finite & backward.isfinite();
      CHECK_AGREE(forward[in_both], backward[in_both]);
    }
  });
  CHECK(not_finite > 200);
}

TEST_CASE("jvp: masks of what is live do not grow with the steps") {
  const Tensor start = draw({20000});
  const Tensor direction = (start > 0).to(float64);
  const auto simulate = [](Tensor x) {
    for (int step = 0; step < 200; ++step) x = where(x > 0.5, sin(x), relu(x) + 0.1 * x.flip(0));
    return sqrt(x * x);
  };
  CHECK(testing::extra_bytes([&] { jvp(simulate, start, direction).tangent.sum(); }) < 30 * start.numel() * 8);
}
