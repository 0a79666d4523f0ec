// jvp, grad(f), jacobian and hessian, and functions that users define.
#include <inlay/training.h>

#include "oracles.h"

using namespace inlay;
using namespace oracles;
using testing::make;

namespace {

Tensor doubles(const Literal& values) { return make(values, float64); }

const CustomFunction& polar() {
  static const CustomFunction function(
      "polar",
      [](const Tensors& in) {
        return Tensors{in[0] * cos(in[1]), in[0] > 0, in[0] * sin(in[1])};
      },
      [](const Tensors& g, const Tensors& in, const Tensors& out) {
        return Tensors{g[0] * cos(in[1]) + g[2] * sin(in[1]), g[2] * out[0] - g[0] * out[2]};
      });
  return function;
}

// Its backward function is written for memory, so nothing can differentiate or batch it.
Tensor opaque_cube(const Tensor& x) {
  static const CustomFunction function(
      "cube", [](const Tensors& in) { return in[0].pow(3); },
      [](const Tensor& g, const Tensors& in, const Tensor& /*out*/) {
        std::vector<double> gradient = g.to_vector<double>();
        const std::vector<double> at = in[0].to_vector<double>();
        for (size_t i = 0; i < at.size(); ++i) gradient[i] *= 3 * at[i] * at[i];
        return Tensors{tensor(gradient).reshape(g.shape()).to(g.device())};
      });
  return function(x);
}

void check_under_all(const Function& f, const Function& plain) {
  const Tensor xs = draw({3, 4}), x = xs[0], dx = draw({4});
  const auto loss_of = [](const Function& g) { return [g](const Tensor& t) { return sin(g(t)).sum(); }; };
  CHECK(gradcheck(f, {x}, {.order = 2, .forward = true}).message == "");
  CHECK_AGREE(vmap(f)(xs), looped(plain, xs));
  CHECK_AGREE(vmap(grad(loss_of(f)))(xs), looped(grad(loss_of(plain)), xs));
  CHECK_AGREE(jvp(grad(loss_of(f)), x, dx).tangent, jvp(grad(loss_of(plain)), x, dx).tangent);
  CHECK_AGREE(hessian(loss_of(f), x), hessian(loss_of(plain), x));
  CHECK(gradcheck(vmap(f), {xs}, {.forward = true}).message == "");
}

}  // namespace

TEST_CASE("jvp: takes ops, several inputs and several results") {
  const auto [y, dy] = jvp(exp, doubles({0.0}), make({2.0}));
  CHECK_VALUES(y, {1});
  CHECK_VALUES(dy, {2});
  const auto both = [](const Tensor& a, const Tensor& b) { return Tensors{a * b, a > b, b}; };
  const auto [values, tangents] = jvp(both, {make(2.0), make(3.0)}, {make(1.0), Tensor()});
  CHECK_VALUES(stack({values[0], tangents[0], values[2], tangents[2]}), {6, 3, 3, 0});
  CHECK(tangents[1].dtype() == bool_);
}

TEST_CASE("jvp: leaves its arguments as they were, and shares no memory with them") {
  const Tensor x = make({1.0, -1.0}), dx = make({2.0, 3.0});
  CHECK_VALUES(jvp([](Tensor t) { return t[t < 0] = 0, t; }, x, dx).tangent, {2, 0});
  const auto [y, dy] = jvp([](const Tensor& t) { return t; }, x, dx);
  y.zero_(), dy.zero_();
  jvp([](const Tensor& t) { return t + 1; }, x, dx).tangent.zero_();
  CHECK_VALUES(jvp([](const Tensor& t) { return t.detach().zero_(), t; }, x, dx).value, {0, 0});
  CHECK_VALUES(cat({x, dx}), {1, -1, 2, 3});
}

TEST_CASE("jvp: a write through a detach() changes the value of its source, and not the tangent") {
  const Function f = [](const Tensor& x) {
    const Tensor y = x * x;
    Tensor alias = y.detach();
    alias += y;
    alias[0] = x[1];
    return cat({y, alias});
  };
  const Tensor x = doubles({1.0, 3.0}), dx = doubles({1.0, 0.5});
  const Function slope = [&](const Tensor& t) { return jvp(f, t, dx).tangent; };
  const Function value = [&](const Tensor& t) { return jvp(f, t, dx).value; };
  CHECK_VALUES(value(x), {3, 18, 3, 18});
  CHECK_AGREE(slope(x), tangent_by_backward(f, x, dx));
  CHECK_AGREE(jvp(value, x, dx).tangent, slope(x));
  const Tensor xs = stack({x, x + 1});
  CHECK_AGREE(vmap(value)(xs), looped(f, xs));
  CHECK_AGREE(vmap(slope)(xs), looped(slope, xs));

  const Function into_constant = [](const Tensor& t) {
    const Tensor constant = (t > 2).to(float64);
    Tensor alias = constant.detach();
    constant.add_(t);
    return alias;
  };
  CHECK_AGREE(vmap([&](const Tensor& t) { return jvp(into_constant, t, dx).value; })(xs), looped(into_constant, xs));
}

TEST_CASE("jvp: the rules that save passes agree with backward") {
  const Tensor labels = make({2, -100, 0, 1});
  const Tensor weights = doubles({1.0, 0.0, 2.0});
  const std::vector<Function> functions = {
      [&](const Tensor& t) {
        return cross_entropy(t[{":4", 0, ":3"}], labels, {.weight = weights, .label_smoothing = 0.1});
      },
      [&](const Tensor& t) {
        return cross_entropy(t[{":4", 0, ":3"}], labels, {.weight = t[{0, 1, ":3"}].exp()});
      },
      [](const Tensor& t) { return t.amax(0); },
      [](const Tensor& t) {
        return t.amin({0, 2}, true);
      },
      [](const Tensor& t) {
        return cat({t, t}).amax(0);
      },
      [](const Tensor& t) {
        return lerp(t[0], t[{1, 0}], t[{2, 0, 0}]);
      },
      [](const Tensor& t) {
        return nn::pad(t[0], {2, -1, 0, 1}, {.value = 7});
      }};
  const Tensor x = draw({20, 2, 3}), dxs = draw({2, 20, 2, 3});
  for (size_t i = 0; i < functions.size(); ++i) {
    INFO("function " << i);
    const Function along = [&](const Tensor& dx) { return jvp(functions[i], x, dx).tangent; };
    CHECK_AGREE(along(dxs[0]), tangent_by_backward(functions[i], x, dxs[0]));
    CHECK_AGREE(vmap(along)(dxs), looped(along, dxs));
  }
}

TEST_CASE("jvp: an ignored row and a border give no tangent") {
  const Tensor labels = make({1, -100});
  const Function loss = [&](const Tensor& t) { return cross_entropy(t, labels); };
  const Tensor x = doubles({{0.0, 0.0}, {1.0, 2.0}});
  CHECK_VALUES(jvp(loss, x, doubles({{1.0, 0.0}, {NAN, INFINITY}})).tangent, {0.5});
  const Function root_of_change = [&](const Tensor& t) { return sqrt(loss(t) - loss(x)); };
  CHECK_VALUES(jvp(root_of_change, x, doubles({{0.0, 0.0}, {1.0, 0.0}})).tangent, {0});
  const Function root = [](const Tensor& t) { return sqrt(nn::pad(t * t, {1, 0})); };
  CHECK_VALUES(jvp(root, doubles({0.0, 0.0, 2.0}), doubles({0.0, 1.0, 1.0})).tangent.isfinite(), {1, 1, 0, 1});
}

TEST_CASE("jvp: what is masked out gives no tangent") {
  const Tensor x = doubles({-1.0, 0.0, 4.0}), ones = ones_like(x);
  CHECK_VALUES(jvp([](const Tensor& t) { return where(t > 0, sqrt(t), 2 * t); }, x, ones).tangent, {2, 2, 0.25});
  CHECK_VALUES(jvp([](const Tensor& t) { return sqrt(relu(t)); }, x, ones).tangent, {0, 0, 0.25});
  CHECK_VALUES(jvp([](const Tensor& t) { return log(t)[t > 0].sum(); }, x, ones).tangent, {0.25});
  CHECK_VALUES(jvp([&](const Tensor& t) { return sqrt(t) * (x > 0); }, x, ones).tangent, {0, 0, 0.25});
  CHECK_VALUES(jvp([](const Tensor& t) { return t * t.detach(); }, x, ones).tangent, {-1, 0, 4});
  CHECK(!jvp([](const Tensor& t) { return cos(sqrt(t)); }, x, ones).tangent[1].isfinite().item<bool>());
}

TEST_CASE("jvp: an infinite tangent is dropped only by what masks it out") {
  const Tensor x = doubles({0.0, 4.0}), ones = ones_like(x);
  const auto after_root = [&](const Function& f) {
    return jvp([&](const Tensor& t) { return f(sqrt(t)); }, x, ones).tangent;
  };
  CHECK_VALUES(after_root([](const Tensor& t) { return t.amax(); }), {0.25});
  CHECK_VALUES(after_root([](const Tensor& t) { return t.max(0).values; }), {0.25});
  CHECK_VALUES(after_root([](const Tensor& t) { return t.clamp_min(1); }), {0, 0.25});
  CHECK_VALUES(after_root([](const Tensor& t) { return t.maximum(full_like(t, 1)); }), {0, 0.25});
  CHECK_VALUES(after_root([](const Tensor& t) { return relu(t - 1); }), {0, 0.25});
  CHECK_VALUES(after_root([](Tensor t) { return t[t == 0] *= 0, t; }), {0, 0.25});
  CHECK_VALUES(after_root([](const Tensor& t) { return t.norm(); }).isfinite(), {0});
  CHECK_VALUES(after_root([](const Tensor& t) { return t * t; }).isfinite(), {0, 1});
}

TEST_CASE("jvp: a function may read its values, and update a norm's statistics") {
  const auto branch = [](const Tensor& t) { return t.item() > 0 ? t * t : -t; };
  CHECK_VALUES(jvp(branch, make(3.0), make(1.0)).tangent, {6});
  const Tensor mean = doubles({0.0}), variance = doubles({1.0}), x = doubles({{1.0}, {3.0}});
  jvp([&](const Tensor& t) { return nn::batch_norm(t, mean, variance, {.training = true}); }, x, ones_like(x));
  CHECK_VALUES(cat({mean, variance}), {0.2, 1.1}, 1e-12);
}

TEST_CASE("jvp: memory does not grow with the steps, by rule or by fallback") {
  const Tensor start = draw({20000});
  const auto simulate = [](Tensor x) {
    for (int step = 0; step < 60; ++step) {
      x = nn::softplus(x) - x.logsumexp() * 0.01;
      x[x > 1.5] *= 0.5;
    }
    return x;
  };
  CHECK(testing::extra_bytes([&] { jvp(simulate, start, start); }) < 30 * start.numel() * 8);
  CHECK(!jvp(simulate, start[":3"], start[":3"]).tangent.requires_grad());
}

TEST_CASE("jvp: errors say what is wrong, and change nothing") {
  const Tensor x = make({1.0, 2.0}), outside = make({0.0, 0.0});
  const auto same = [](const Tensor& t) { return t; };
  CHECK_ERROR(jvp(same, x, make(1.0)), "jvp", "[2]", "[]", "jvp_test.cpp");
  CHECK_ERROR(jvp(same, make({1, 2}), make({1, 2})), "jvp", "int64");
  CHECK_ERROR(jvp(same, {x}, {x, x}), "jvp", "2 tangents for 1 inputs");
  CHECK_ERROR(jvp([](const Tensor&) { return Tensor(); }, x, x), "jvp", "undefined");
  CHECK_ERROR(jvp([&](const Tensor& t) { return outside.add_(t); }, x, x), "jvp", "outside its function");
  CHECK_VALUES(outside, {0, 0});
  Tensor escaped;
  jvp([&](const Tensor& t) { return escaped = t * 2; }, x, x);
  CHECK_ERROR(escaped + 1, "escaped", "jvp");
  CHECK_ERROR(jvp([&](const Tensor& t) { return t + escaped; }, x, x), "escaped");
}

TEST_CASE("jvp: an inner tangent is not taken for an outer one") {
  const Tensor one = doubles(1.0);
  const auto outer = [&](const Tensor& a) { return a * jvp([&](const Tensor& b) { return a + b; }, one, one).tangent; };
  CHECK_VALUES(jvp(outer, one, one).tangent, {1});
  const auto slope_of = [&](const Function& f) -> Function {
    return [=](const Tensor& t) { return jvp(f, t, one).tangent; };
  };
  const Function quartic = [](const Tensor& t) { return t * t * t * t; };
  CHECK_VALUES(slope_of(slope_of(slope_of(quartic)))(doubles(2.0)), {48});
  CHECK_VALUES(grad(slope_of(grad(quartic)))(doubles(2.0)), {48});
}

TEST_CASE("jvp: backward runs through it, and within it") {
  const Tensor w = testing::leaf({1.0, 2.0}), x = doubles({3.0, 4.0});
  jvp([&](const Tensor& t) { return (w * t * t).sum(); }, x, ones_like(x)).tangent.backward();
  CHECK_VALUES(w.grad(), {6, 8});

  // Two steps of descent on p^2 / 2 from 1 give (1 - rate)^2.
  const auto descend = [](const Tensor& rate) {
    Tensor p = testing::leaf(1.0);
    for (int step = 0; step < 2; ++step) {
      p.zero_grad();
      (p * p / 2).backward();
      const NoGrad no_grad;
      p -= rate * p.grad();
    }
    return p;
  };
  CHECK_VALUES(jvp(descend, doubles(0.25), doubles(1.0)).tangent, {-1.5});

  // The gradient by y = exp(t) of y^2 is 2 exp(t).
  const auto by_result = [&](const Tensor& t) {
    const Tensor y = exp(t + w[0] * 0);
    return grad(y * y, y);
  };
  CHECK_VALUES(jvp(by_result, doubles(0.0), doubles(1.0)).tangent, {2});
}

TEST_CASE("grad of a function: passes on other arguments, and keeps a graph only for what has one") {
  const auto loss = [](Tensor t, double power, const Tensor& w) { return t[t < 0] = 0, (w * t.pow(power)).sum(); };
  const Tensor x = doubles({-1.0, 3.0}), w = testing::leaf(2.0);
  const Tensor plain = grad(loss)(x, 2, w.detach());
  CHECK_VALUES(plain, {0, 12});
  CHECK(!plain.requires_grad());
  CHECK_VALUES(x, {-1, 3});
  CHECK_VALUES(grad(grad(loss)(x, 2, w).sum(), w), {6});
  CHECK(!w.grad().defined());
  {
    const NoGrad no_grad;
    CHECK(!grad(loss)(x, 2, w).requires_grad());
  }
  CHECK_VALUES(grad([&](const Tensor&) { return w.detach(); })(x), {0, 0});
  CHECK_ERROR(grad([](const Tensor& t) { return t; })(x), "grad", "one element", "[2]", "jvp_test.cpp");
  CHECK_ERROR(grad([](const Tensor& t) { return t; })(make(1)), "grad", "int64");
}

TEST_CASE("jacobian: calls its function once, and takes as many passes as the shorter side needs") {
  const Tensor t = linspace(0, 1, 5000, testing::on(float64));
  int calls = 0;
  const Function curve = [&](const Tensor& q) { return ++calls, q[0] * exp(-q[1] * t); };
  const Trace trace;
  const Tensor found = jacobian(curve, doubles({2.0, 3.0}));
  CHECK(trace.events().size() < 100);
  CHECK(calls == 1);
  CHECK_AGREE(found, stack({exp(-3 * t), -2 * t * exp(-3 * t)}, 1));
  CHECK(gradcheck([&](const Tensor& q) { return jacobian(curve, q, {.create_graph = true})[":4"]; }, {draw({2})}));
}

TEST_CASE("jacobian: nests in the transforms with no option") {
  const Function slopes = [](const Tensor& x) { return jacobian([](const Tensor& t) { return t.pow(3); }, x).trace(); };
  const Tensor x = doubles({1.0, 2.0});
  CHECK_VALUES(grad(slopes)(x), {6, 12});
  CHECK_VALUES(jvp(slopes, x, x).tangent, {30});
  CHECK_VALUES(hessian(slopes, x), {6, 0, 0, 6});
  CHECK(!slopes(x.clone().requires_grad_()).requires_grad());
}

TEST_CASE("jacobian: its batches need bounded memory") {
  const Tensor x = draw({400}), wide = draw({1000, 1});
  const Function f = [&](const Tensor& t) { return sin(wide * t).sum(0)[":100"]; };
  Tensor found;
  CHECK(testing::extra_bytes([&] { found = jacobian(f, x); }) < 10 * 400 * 1000 * 8);
  CHECK_AGREE(found.diagonal(), (wide * cos(wide * x)).sum(0)[":100"]);
}

TEST_CASE("jacobian: a tall one is right or not finite, whatever its graph holds") {
  const Tensor spread = doubles({1.0, 2.0, 3.0, 4.0, 5.0});
  CHECK_VALUES(jacobian([&](const Tensor& t) { return opaque_cube(t * spread) + t; }, doubles(1.0)),
               {4, 25, 82, 193, 376});
  const Tensor at_pole = jacobian([&](const Tensor& t) { return sqrt(t * t + spread - 1); }, doubles(0.0));
  CHECK_VALUES(at_pole.isfinite(), {0, 1, 1, 1, 1});
}

TEST_CASE("custom functions and recompute work under every transform, with several results") {
  const Function plain = [](const Tensor& t) { return t * cos(t * t) + 2 * t * sin(t * t); };
  check_under_all(
      [](const Tensor& t) {
        const Tensors out = polar().apply({t, t * t});
        return out[0] + 2 * out[2];
      },
      plain);
  check_under_all([](const Tensor& t) { return polar().apply({t, t})[2]; }, [](const Tensor& t) { return t * sin(t); });
  check_under_all([&](const Tensor& t) { return nn::recompute(plain, t); }, plain);
  check_under_all(
      [](const Tensor& t) {
        const auto parts = [](const Tensors& in) {
          return Tensors{in[0] * cos(in[1]), in[0] > 0, (in[0] * sin(in[1])).reshape({2, 2}) * std::complex(0.0, 2.0)};
        };
        const Tensors out = nn::recompute(parts, {t, t * t});
        CHECK(out[1].dtype() == bool_);
        return out[0] + imag(out[2]).flatten();
      },
      plain);
  CHECK_ERROR(polar()({make(1.0), make(1.0)}), "polar", "3 results", "apply");
}

TEST_CASE("custom functions whose backward function is written for memory have tangents too") {
  const Tensor x = doubles({1.0, 2.0}), dxs = draw({3, 2});
  const CustomFunction partly(
      "partly", [](const Tensors& in) { return in[0] * in[0]; },
      [](const Tensor& g, const Tensors& in, const Tensor&) { return Tensors{g * in[0] + g.detach() * in[0]}; });
  CHECK_AGREE(jvp(partly, x, dxs[0]).tangent, 2 * x * dxs[0]);
  CHECK_AGREE(vmap([&](const Tensor& dx) { return jvp(opaque_cube, x, dx).tangent; })(dxs), 3 * x * x * dxs);
  CHECK_AGREE(vmap(grad([](const Tensor& t) { return opaque_cube(t).sum(); }))(dxs), 3 * dxs * dxs);
  CHECK_ERROR(jvp(opaque_cube, draw({20000}), draw({20000})), "cube", "jvp", "16384", "[20000]");
}

TEST_CASE("jacobian: hooks and backward functions that keep their gradients get plain ones") {
  Tensors seen;
  const Tensor total = doubles({0.0, 0.0});
  const CustomFunction counting(
      "counting", [](const Tensors& in) { return in[0] * 2; },
      [&](const Tensor& g, const Tensors&, const Tensor&) { return total += g, Tensors{g * 2}; });
  const Function hooked = [&](const Tensor& t) {
    t.register_hook([&](const Tensor& g) { seen.push_back(g); });
    return t * 3;
  };
  CHECK_VALUES(jacobian(hooked, total), {3, 0, 0, 3});
  CHECK_VALUES(stack(seen), {3, 0, 0, 3});
  CHECK_VALUES(jacobian(counting, ones_like(total)), {2, 0, 0, 2});
  CHECK_VALUES(total, {1, 1});
}

TEST_CASE("jvp: vectors that have no derivative do not spoil the other results of a factorisation") {
  const Tensor tied = diag(doubles({1.0, 1.0, 3.0})), change = ones_like(tied), tall = draw({4, 2});
  const Tensors of_eigh = jvp(
                              [](const Tensor& a) {
                                const auto [values, vectors] = linalg::eigh(a);
                                return Tensors{values, vectors * vectors[{2, 2}]};
                              },
                              tied, change)
                              .tangent;
  CHECK_VALUES(of_eigh[0], {1, 1, 1});
  CHECK_VALUES(of_eigh[1][{":", 2}], {0.5, 0.5, 0});
  CHECK(of_eigh[1][{":", ":2"}].isnan().all().item<bool>());

  const Function rebuilt = [](const Tensor& a) {
    const auto [u, s, vh] = linalg::svd(a);
    return matmul(u[{":", ":2"}] * s, vh[":2"]);
  };
  for (const Tensor& a : {tall, tall.t(), tall + draw({4, 2}) * std::complex(0.0, 1.0)})
    CHECK_AGREE(jvp(rebuilt, a, cos(a)).tangent, cos(a));
  CHECK(gradcheck([](const Tensor& a) { return linalg::qr(a).r; }, {tall}, {.forward = true}).message == "");
  const auto complete = [](const Tensor& a) { return linalg::qr(a, "complete").r; };
  CHECK_ERROR(jvp(complete, tall, tall), "qr", "\"reduced\"");
}

TEST_CASE("jvp: an argument keeps its values when the function writes the caller's tensors") {
  for (const int64_t count : {3, 5000}) {
    const Tensor x = full({count}, 3.0);
    const Tensor dx = full({count}, 2.0);
    const Function f = [&](const Tensor& t) {
      const Tensor part = t["1:"];
      dx.fill_(7);
      x.zero_();
      return part * part;
    };
    const auto [value, tangent] = jvp(f, x, dx);
    CHECK_AGREE(value, full({count - 1}, 9.0));
    CHECK_AGREE(tangent, full({count - 1}, 12.0));
    CHECK_AGREE(x + dx, full({count}, 7.0));
  }
}

TEST_CASE("gradcheck: finds a tangent that is wrong") {
  const Function f = [](const Tensor& t) {
    const Tensor zero = [&] {
      const NoGrad no_grad;  // which stops gradients, but not tangents
      return t - t.item();
    }();
    return t + zero;
  };
  CHECK(gradcheck(f, {make(1.0)}));
  for (const bool fast : {false, true}) {
    const std::string message = gradcheck(f, {make(1.0)}, {.fast = fast, .forward = true}).message;
    CHECK(testing::missing(message, {"forward mode", "input 0", "2 by jvp"}) == "");
  }
}
