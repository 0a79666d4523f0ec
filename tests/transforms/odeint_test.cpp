#include "oracle.h"

using namespace inlay;
using namespace testing;

namespace {

Tensor moments(const Literal& times) { return make(times, float64); }
Tensor decaying(const Tensor& /*t*/, const Tensor& y) { return -y; }

}  // namespace

TEST_CASE("odeint: as SciPy, to the tolerance that is asked") {
  const auto van_der_pol = [](Tensor t, Tensor y) {
    return stack({y[1], 2 * (1 - y[0] * y[0]) * y[1] - y[0] + sin(t)});
  };
  const Tensor want = oracle("solvers")["van der pol"], times = moments({0, 1, 10});
  for (const double tolerance : {1e-4, 1e-10})
    CHECK(relative_error(odeint(van_der_pol, want[0], times, {tolerance, tolerance}), want) < 20 * tolerance);
  CHECK(relative_error(odeint(van_der_pol, want[0].to(float32), times), want) < 1e-5);
}

TEST_CASE("odeint: any order of times, and any state") {
  const Tensor one = moments(1);
  CHECK_VALUES(odeint(decaying, one, moments({2, 1, 1, 0})), {1, std::exp(1), std::exp(1), std::exp(2)}, 1e-6);
  CHECK_VALUES(odeint(decaying, one, moments({5})), {1});
  CHECK_VALUES(odeint(decaying, one, moments({1e9, 1e9 + 1})), {1, std::exp(-1)}, 1e-6);
  CHECK(odeint(decaying, one, moments({5})[":0"]).shape() == Shape{0});
  CHECK(odeint(decaying, zeros({0, 2}, on()), moments({0, 1})).shape() == Shape{2, 0, 2});
  CHECK(odeint(decaying, zeros({3}, {.device = "meta"}), make({0, 1})).shape() == Shape{2, 3});
  const auto turning = [](Tensor, Tensor z) { return z * std::complex(0., 1.); };
  CHECK_VALUES(odeint(turning, one.to(complex128), make({0, 1})).imag(), {0, std::sin(1)}, 1e-6);

  const Tensor buffer = zeros_like(one);
  const auto in_place = [&](Tensor, Tensor y) { return buffer.copy_(y.neg_()); };
  CHECK_VALUES(odeint(in_place, one, make({0, 1})), {1, std::exp(-1)}, 1e-6);
  const auto pulse = [](Tensor t, Tensor) { return exp(-square(100 * (t - 7))); };
  CHECK_VALUES(odeint(pulse, one, make({0, 10}), {.max_step = 0.05}), {1, 1 + std::sqrt(std::acos(-1)) / 100}, 1e-6);
}

TEST_CASE("odeint: gradients reach y0 and what the function captures, at both orders") {
  const auto solve = [](Tensor y0, Tensor rate) {
    return odeint([&](Tensor t, Tensor y) { return -rate * sin(y) + t; }, y0, moments({0, 0.5, 1}), {1e-9, 1e-9});
  };
  CHECK(gradcheck(solve, {leaf({1, 2}), leaf(0.7)}, {.order = 2}).message == "");

  // At rest, where the solution alone would allow steps of any length.
  const Tensor push = leaf(0);
  const Tensor end = odeint([&](Tensor, Tensor y) { return push - 3 * y; }, moments(0), moments({0, 10}))[1];
  CHECK_VALUES(grad(end, push), {1.0 / 3}, 1e-6);
}

TEST_CASE("odeint: a long solution is recomputed, in little memory, and has the same gradients") {
  const Tensor rate = leaf(0.7), y0 = ones({8192}, on(float64)).requires_grad_();
  std::vector<Tensor> found[2];
  int64_t bytes[2] = {};
  for (const bool recompute : {false, true}) {
    bytes[recompute] = extra_bytes([&] {
      const auto f = [&](Tensor t, Tensor y) { return t.item() < 0.5 ? sin(y) : -rate * y * y; };
      const Tensor path = odeint(f, y0, moments({0, 0.7, 2}), {.max_step = 0.008, .recompute = recompute});
      found[recompute] = grad(path.sum(), {rate, y0});
    });
  }
  for (const int input : {0, 1}) CHECK(relative_error(found[1][input], found[0][input]) < 1e-12);
  CHECK(bytes[1] < bytes[0] / 8);

  const Tensor end = odeint([=](Tensor, Tensor y) { return -rate * y; }, y0, moments({0, 2}), {1e-10, 1e-10})[{1, 0}];
  CHECK_VALUES(grad(grad(end, rate, {.create_graph = true}), rate), {4 * std::exp(-1.4)}, 1e-7);
}

TEST_CASE("odeint: what is refused") {
  const Tensor one = moments({1}), times = moments({0, 2});
  CHECK_ERROR(odeint([](Tensor, Tensor y) { return y * y; }, one / 1.25, times), "odeint", "shrank", "t = 1.2");
  CHECK_ERROR(odeint([](Tensor, Tensor y) { return y * NAN; }, one, times), "shrank", "t = 0;");
  CHECK_ERROR(odeint([](Tensor, Tensor y) { return -1e9 * y; }, one, times, {.max_steps = 50}), "50 steps", "stiff");
  CHECK_ERROR(odeint([](Tensor, Tensor y) { return y.sum(); }, one, times), "[1]", "[]");
  CHECK_ERROR(odeint(decaying, one, moments({0, 2, 1})), "1 follows 2");
  CHECK_ERROR(odeint(decaying, one, moments({0, NAN})), "time 1");
  CHECK_ERROR(odeint(decaying, one, leaf({0, 1})), "no gradient");
  CHECK_ERROR(odeint(decaying, one.to(float16), times), "float16", "to(float32)");
  CHECK_ERROR(odeint(decaying, one, times, {0, 0}), "rtol");
}
