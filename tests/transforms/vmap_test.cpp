// vmap: masks, indices, buffers, random numbers, gradients and errors.
#include <inlay/layers.h>
#include <inlay/ode.h>
#include <inlay/training.h>

#include <thread>

#include "oracles.h"

using namespace inlay;
using namespace oracles;
using testing::make;

namespace {

void check_batches(const std::vector<Function>& functions, const Tensor& xs) {
  for (size_t i = 0; i < functions.size(); ++i) {
    INFO("function " << i);
    const Function& f = functions[i];
    const std::string error = testing::error_of([&] {
      Tensor found;
      CHECK(!runs_a_loop([&] { found = vmap(f)(xs); }));
      CHECK_AGREE(found, looped(f, xs));
      if (!is_floating_point(found.dtype())) return;
      const Function loss = [&](const Tensor& x) { return sin(f(x)).sum(); };
      CHECK_AGREE(vmap(grad(loss))(xs), looped(grad(loss), xs));
      const Function along = [&](const Tensor& x) { return jvp(f, x, cos(x)).tangent; };
      CHECK_AGREE(vmap(along)(xs), looped(along, xs));
    });
    CHECK(error == "");
  }
}

// Each has at least two elements above 0, and two rows that start with one.
Tensor mixed_signs() {
  manual_seed(1);
  Tensor xs = draw({6, 4, 3});
  xs[{":", "1:3", 0}].abs_();
  return xs;
}

}  // namespace

TEST_CASE("vmap: takes ops, several arguments, any axis, and no samples") {
  const Tensor xs = draw({2, 3, 4});
  CHECK_AGREE(vmap(exp)(xs), exp(xs));
  const auto both = [](const Tensor& a, const Tensor& b) { return Tensors{a.sum(0) * b[0], ones({1}, testing::on())}; };
  const Tensors found = vmap(both, {.in_axis = -1, .out_axis = 1})(xs, xs);
  CHECK_AGREE(found[0], xs.sum(0) * xs[0]);
  CHECK_VALUES(found[1].add_(1), {2, 2, 2, 2});
  CHECK(found[1].shape() == Shape{1, 4});
  const Function masked = [](Tensor x) { return x[x > 0] += x[x > 0], histc(x, 5); };
  CHECK(vmap(masked)(draw({0, 3})).shape() == Shape{0, 5});
  CHECK(vmap([](Tensor x) { return x[x > 0] *= x[x > 0], x.sum(); })(zeros({2, 3}, {.device = "meta"})).shape() ==
        Shape{2});
}

TEST_CASE("vmap: a sample with no axes promotes as it would alone") {
  const Tensor narrow = make({1.0, 2.0}), wide = draw({3});
  const Function scaled = [&](const Tensor& s) { return narrow * s; };
  CHECK_AGREE(vmap(scaled)(wide), looped(scaled, wide), 1e-6);
  CHECK_AGREE(vmap(scaled)(wide.to("cpu")), looped(scaled, wide), 1e-6);
  const Function widened = [&](const Tensor& s) { return s + wide[0]; };
  CHECK_AGREE(vmap(widened)(narrow), looped(widened, narrow));
}

TEST_CASE("vmap: a read under a batched mask feeds reductions") {
  check_batches(
      {
          [](const Tensor& x) { return log(x[x > 0]).sum() + x[x > 0].mean() + x[x > 0].prod(); },
          [](const Tensor& x) { return x[x > 0].max() + x[x > 0].amin() + x[x > 0].logsumexp(); },
          [](const Tensor& x) { return x[x > 0].var() + x[x > 0].std() + x[x > 0].norm() + x[x > 0].nanmean(); },
          [](const Tensor& x) { return x[x > 0].median() + x[x > 0].quantile(0.3) + x[x > 0].nanmedian(); },
          [](const Tensor& x) {
            return stack({x[x > 0].argmin(), x[x > 0].max(0).indices, (x[x > 0] > 1).sum()});
          },
          [](const Tensor& x) {
            return stack({(x[x > 0] > 0).all(), (x[x > 0] < 0).any()});
          },
          [](const Tensor& x) {
            return x[x[{":", 0}] > 0].mean(0, true) + x[x[{":", 0}] > 0].amax(1).sum();
          },
          [](const Tensor& x) {
            return x.t()[{":", x[{":", 0}] > 0}].sum(0).var();
          },
          [](const Tensor& x) {
            return x.masked_select(x[{":", ":1"}] > 0).sum() + dot(x[x > 0], sin(x[x > 0]));
          },
          [](const Tensor& x) {
            Tensor picked = x[x > 0];
            picked[picked > 1] *= picked[picked > 1];
            return picked[picked < 2].flatten().sum() * picked.detach().mean();
          },
          [](const Tensor& x) { return nn::mse_loss(x[x > 0], cos(x)[x > 0]); },
          [](const Tensor& x) { return (12 % (x * 3).to(int64)[x.abs() > 0.4]).sum(); },
      },
      mixed_signs());
}

TEST_CASE("vmap: masks, indices and values may each be batched or not") {
  const Tensor fixed = draw({4, 3}), mask = fixed > 0, rows = make({2, 0, 2}), w = draw({3, 3});
  const auto changed = [](const Tensor& t, const std::function<void(Tensor)>& change) {
    Tensor y = t.clone();
    change(y);
    return y;
  };
  check_batches(
      {
          [&](const Tensor& x) { return changed(fixed, [&](Tensor y) { y[x > 0] = 1; }); },
          [&](const Tensor& x) { return changed(fixed, [&](Tensor y) { y[x > 0] /= 3; }); },
          [&](const Tensor& x) { return changed(fixed, [&](Tensor y) { y[mask] = x[mask]; }); },
          [&](const Tensor& x) { return changed(x, [&](Tensor y) { y[mask] *= fixed[mask]; }); },
          [&](const Tensor& x) { return changed(x, [&](Tensor y) { y[x > 0] -= fixed[x > 0] * x[0][0]; }); },
          [&](const Tensor& x) { return changed(x, [&](Tensor y) { y[x > 0] = softmax(x[x > 0]).cumsum(0); }); },
          [&](const Tensor& x) {
            return changed(x, [&](Tensor y) { y[x > 0] = zeros_like(x[x > 0]) + x[x > 0].mean(); });
          },
          [&](const Tensor& x) { return changed(x, [&](Tensor y) { y.index_put_(x > 0, sqrt(x[x > 0]), true); }); },
          [&](const Tensor& x) { return changed(x, [&](Tensor y) { y.masked_scatter_(x > 0, x * fixed); }); },
          [&](const Tensor& x) {
            const Tensor routed = x[{":", 0}] > 0;
            return changed(x, [&](Tensor y) { y[routed] += layer_norm(relu(linear(x[routed], w)), {3}); });
          },
          [&](const Tensor& x) {
            const Tensor routed = x[{":", 0}] > 0;
            const Tensor gates = x[{":", 1}][routed].unsqueeze(1) + x[routed][{":", 2, None}];
            return changed(x, [&](Tensor y) { y[routed] = gates * x[routed].t()["::-1"].t(); });
          },
          [&](const Tensor& x) {
            return fixed[x.argmax(0)] + x[rows] + x[{x.argmin(0), rows}];
          },
          [&](const Tensor& x) {
            return fixed[{":", x.argmax(1)}] * x[{":", x.argmax() % 3}];
          },
          [&](const Tensor& x) { return changed(fixed, [&](Tensor y) {
                                   y[{":", x.argmax(1)}] = x[{":", 1}];
                                 }); },
          [&](const Tensor& x) { return changed(fixed, [&](Tensor y) {
                                   y[{":", x.argmax(1)}] = fixed[{":", 1}];
                                 }); },
          [&](const Tensor& x) { return changed(fixed, [&](Tensor y) { y[rows] += x[0]; }); },
          [&](const Tensor& x) { return changed(x, [&](Tensor y) { y.index_put_(x.argmax(0), x[1], true); }); },
          // These masks select as many in every sample.
          [&](const Tensor& x) { return x[x >= x.flatten().topk(3).values[2]].sort().values; },
          [&](const Tensor& x) { return changed(x, [&](Tensor y) { y[x == x.amax(0)] = fixed[0]; }); },
          [&](const Tensor& x) {
            return x[{x[{":", 0}] == x[{":", 0}].max(), rows}];
          },
      },
      mixed_signs());
}

TEST_CASE("vmap: a buffer gains the batch axis, with its views and its history") {
  const Tensor w = testing::leaf({1.0, 2.0, 3.0}), xs = draw({4, 2});
  const Function f = [&](const Tensor& x) {
    const Tensor buffer = exp(w), tail = buffer["1:"], before = buffer[make({2})];
    buffer[":2"] *= x;
    return tail + before;
  };
  CHECK_AGREE(vmap(f)(xs), looped(f, xs));
  CHECK_AGREE(grad(vmap(f)(xs).sum(), w), grad(looped(f, xs).sum(), w));

  const Function in_complex = [](const Tensor& x) {
    const Tensor z = ones({2}, testing::on(complex128));
    imag(z).copy_(x);
    return real(z * z);
  };
  check_batches({in_complex}, xs);
}

TEST_CASE("vmap: a write to an argument reaches it, unless something fails") {
  const Tensor xs = make({{1.0, -1.0}, {-2.0, 2.0}});
  CHECK_ERROR(vmap([](Tensor x) { return x[x < 0] = 0, x * x.item(); })(xs), "item");
  CHECK_ERROR(vmap([](const Tensor& x) { return x.detach().zero_(); })(xs), "vmap", "detach", "lost");
  CHECK_VALUES(xs, {1, -1, -2, 2});
  vmap([](Tensor x) { return x[x < 0] = 0, x; }, {.in_axis = 1})(xs);
  CHECK_VALUES(xs, {1, 0, 0, 2});
}

TEST_CASE("vmap: random ops draw anew for each sample") {
  const Tensor xs = ones({3, 2, 50}, testing::on());
  const std::vector<Function> draws = {
      [](const Tensor&) { return rand({50}, testing::on()); },
      [](const Tensor& x) { return randn_like(x); },
      [&](const Tensor&) { return dropout(xs[0][0]); },
      [](const Tensor&) { return randperm(50, {.device = testing::device()}); },
      [&](const Tensor&) { return multinomial(xs[0][0], 20); },
      [](const Tensor& x) { return multinomial(x, 20, true); },
  };
  for (const Function& f : draws) {
    const Tensor found = vmap(vmap(f))(xs).flatten(0, 1);
    CHECK(unique(found, 0).values.size(0) == 6);
  }
  // The gradient sees the draw that the value saw.
  const Function loss = [](const Tensor& x) { return dropout(x).pow(2).sum(); };
  CHECK_VALUES(unique(vmap(grad(loss))(xs)).values, {0, 8});
}

TEST_CASE("vmap: each sample has its own gradient, however that is asked for") {
  const Tensor xs = draw({4, 3}), w = draw({3}).requires_grad_(), y = sin(w * w);
  const auto loss = [](const Tensor& weight, const Tensor& x) { return sin(weight * x).sum(); };
  const std::vector<Function> ways = {
      [&](const Tensor& x) { return grad(loss)(w, x); },
      [&](const Tensor& x) { return grad(loss(w, x), w); },
      [&](const Tensor& x) { return grad({y}, {w}, {x}, {.retain_graph = true})[0]; },
      [&](const Tensor& x) {
        const Tensor own = w.detach().requires_grad_();
        loss(own, x).backward();
        loss(own, x).backward();
        return own.grad();
      },
      [&](const Tensor& x) {
        const Tensor own = x.detach().requires_grad_();
        return stack(grad(loss(w, own), {own, w}));
      },
      [&](const Tensor& x) { return jacobian([&](const Tensor& t) { return outer(t * x, t); }, w); },
      [&](const Tensor& x) { return hessian([&](const Tensor& t) { return loss(t, x * t); }, x); },
  };
  for (size_t i = 0; i < ways.size(); ++i) {
    INFO(i);
    CHECK_AGREE(vmap(ways[i])(xs), looped(ways[i], xs));
    CHECK_AGREE(vmap(vmap(ways[i]))(xs.reshape({2, 2, 3})).flatten(0, 1), looped(ways[i], xs));
  }
  CHECK_ERROR(vmap([&](const Tensor& x) { return loss(w, x).backward(), x; })(xs), "vmap", "grad(f)");
  CHECK(!w.grad().defined());
  const auto by_part = [&](const Function& part) {
    return vmap([&](const Tensor& x) {
      const Tensor picked = part(x * w);
      return grad(picked.sum(), picked);
    })(xs);
  };
  CHECK_ERROR(by_part([](const Tensor& t) { return t[0]; }), "vmap", "view", "clone()");
  CHECK_ERROR(by_part([](const Tensor& t) { return t[t > 0]; }), "vmap", "batched mask");
}

TEST_CASE("vmap: runs a module, and the gradients of its parameters are those of a loop") {
  const nn::Linear layer(3, 2);
  const Tensor xs = randn({5, 3});
  const Function f = [&](const Tensor& x) { return tanh(layer(x)); };
  CHECK_AGREE(grad(vmap(f)(xs).sum(), layer.weight), grad(looped(f, xs).sum(), layer.weight), 1e-5);
}

TEST_CASE("vmap: odeint takes the same steps for all samples, and has tangents") {
  const Tensor rates = make({0.5, 1.0, 3.0}, float64), times = make({0.0, 1.0}, float64);
  const Function decayed = [&](const Tensor& rate) {
    const auto slope = [&](const Tensor& /*t*/, const Tensor& y) { return -rate * y; };
    return odeint(slope, ones({}, testing::on(float64)), times, {.rtol = 1e-9, .atol = 1e-9})[1];
  };
  CHECK_AGREE(vmap(decayed)(rates), exp(-rates), 1e-7);
  CHECK_AGREE(vmap(grad(decayed))(rates), -exp(-rates), 1e-7);
  CHECK_AGREE(jvp(decayed, rates[1], rates[1]).tangent, -exp(-rates[1]), 1e-7);
}

TEST_CASE("vmap: works within the other modes, and on several threads") {
  const Tensor xs = draw({4, 3}), w = draw({3}).requires_grad_();
  const Function f = [&](const Tensor& x) {
    Tensor y = nn::softplus(x * w);
    y[x > 0] += sqrt(x[x > 0]);
    return y;
  };
  const Function loss = [&](const Tensor& x) { return f(x).prod(); };
  const Function all = [&](const Tensor& x) {
    return f(x) + grad(loss)(x) + jvp(f, x, x).tangent + hessian(loss, x)[0];
  };
  const Tensor expected = looped(all, xs);
  {
    const NoGrad no_grad;
    CHECK_AGREE(vmap(all)(xs), expected);
    CHECK(!vmap(all)(xs).requires_grad());
  }
  {
    const DetectAnomaly guard;
    CHECK_AGREE(vmap(all)(xs), expected);
    CHECK_ERROR(vmap([](const Tensor& x) { return log(x - 9); })(xs), "log", "NaN");
  }
  const Function again = [&](const Tensor& t) { return nn::recompute(Function(vmap(f)), t); };
  CHECK_AGREE(jacobian(again, xs), jacobian([&](const Tensor& t) { return looped(f, t); }, xs));

  Tensor from_thread;
  std::thread other([&] { from_thread = vmap(all)(xs); });
  const Tensor from_here = vmap(all)(xs);
  other.join();
  CHECK_AGREE(stack({from_thread, from_here}), stack({expected, expected}));
  CHECK(to_string(xs) == [&] {
    std::string text;
    vmap([&](const Tensor& x) { return text = to_string(x), x; })(xs);
    return text;
  }());
}

TEST_CASE("vmap: what has no meaning is an error, and changes nothing") {
  const Tensor xs = make({{1.0, -1.0}, {1.0, 1.0}}), outside = make({0.0, 0.0}), variance = make({1.0, 1.0});
  CHECK_ERROR(vmap([](const Tensor& x) { return x[x > 0]; })(xs), "vmap", "1 in one and 2", "where()", "vmap_test.cpp");
  CHECK_ERROR(vmap([](const Tensor& x) { return x * x[x > 0].numel(); })(xs), "vmap", "one shape");
  CHECK_ERROR(vmap([](const Tensor& x) { return x[x > 0] + x[x > -2]; })(xs), "vmap", "one shape");
  CHECK_ERROR(vmap([](const Tensor& x) { return x[x > 0]["1:"].sum(); })(xs), "vmap", "one shape");
  CHECK_ERROR(vmap([](const Tensor& x) { return nonzero(x > 0); })(xs), "nonzero", "vmap", "[1, 1]", "[2, 1]");
  CHECK_ERROR(vmap([](const Tensor& x) { return x[x < 0].max(); })(xs), "vmap", "sample 1 selects nothing");
  CHECK_ERROR(vmap([](const Tensor& x) { return x * x[0].item(); })(xs), "vmap", "item", "where()");
  CHECK_ERROR(vmap([](const Tensor& x) { return x.data<const float>(), x; })(xs), "data", "vmap");
  CHECK_ERROR(vmap([](const Tensor& a, const Tensor& b) { return a + b; })(xs, draw({3, 2})), "vmap", "2 samples",
              "has 3");
  CHECK_ERROR(vmap(exp)(make(1.0)), "vmap", "no axis");
  CHECK_ERROR(vmap(exp, {.in_axis = 2})(xs), "vmap", "axis 2");
  CHECK_ERROR(vmap([](const Tensor& x) { return x.sum(1); })(xs), "sum", "axis 1");
  CHECK_ERROR(vmap([](const Tensor& x) { return x + draw({3}); })(xs), "[2]", "[3]");
  CHECK_ERROR(vmap([](const Tensor& x) { return x[(x * 2).to(int64)]; })(xs), "index 2");

  const std::vector<Function> writes = {
      [&](const Tensor& x) { return outside += x, x; },
      [&](const Tensor& x) { return outside[x > 0] = 1, x; },
      [&](const Tensor& x) { return outside[x.argmax()] = 1, x; },
      [&](const Tensor& x) { return outside.detach()[0] = x[0], x; },
      [&](const Tensor& x) { return outside.copy_(rand({2})), x; },
      [&](const Tensor& x) {
        return nn::batch_norm(stack({x, -x}), outside, variance, {.training = true});
      },
      [&](const Tensor& x) { return vmap([&](const Tensor& one) { return x.add_(one); })(x); },
  };
  for (const Function& f : writes) CHECK_ERROR(vmap(f)(xs), "vmap", "outside its function");
  CHECK_VALUES(cat({outside, variance, xs.flatten()}), {0, 0, 1, 1, 1, -1, 1, 1});
  CHECK_ERROR(vmap([](const Tensor& x) { return x[x > 0].add_(1); })(xs), "lost");

  Tensor escaped;
  vmap([&](const Tensor& x) { return escaped = x * 2; })(xs);
  CHECK_ERROR(escaped + 1, "escaped", "vmap");
  CHECK_ERROR(escaped[0].item(), "escaped");
  CHECK_ERROR(outside += escaped, "escaped");
  CHECK_ERROR(vmap([&](const Tensor& x) { return x + escaped; })(xs), "escaped");
}
