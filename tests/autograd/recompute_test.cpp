// What nn::recompute does about the tensors that its function captures.
#include <inlay/all.h>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("recompute sees a captured tensor as it was, whatever has been written to it") {
  const Tensor x = leaf({0.0, 1.0});
  const Tensor w = make({3.0, 4.0}, float64);
  const Tensor read = w[make({1, 0})];
  const Tensor y = nn::recompute([&](const Tensor& t) { return t * w + t * read; }, x);
  w.fill_(5);
  read.zero_();
  y.sum().backward();
  CHECK_VALUES(x.grad(), {7, 7});
}

TEST_CASE("recompute does not repeat a write to what it captures") {
  const Tensor x = leaf(2.0);
  const Tensor calls = make(1.0, float64);
  const auto f = [&](const Tensor& t) {
    calls.add_(1);
    return nn::recompute([&](const Tensor& u) { return u * u * calls; }, t);
  };
  const Tensor y = nn::recompute(f, nn::recompute(f, x));
  y.backward();
  CHECK_VALUES(calls, {3});
  CHECK_VALUES(x.grad(), {3 * 2 * 8 * 2 * 2 * 2});
}

TEST_CASE("recompute refuses a captured tensor that has been replaced, even if the result is the same") {
  const Tensor x = leaf({0.0});
  Tensor w = make({3.0}, float64);
  const Tensor y = nn::recompute([&](const Tensor& t) { return t * w; }, x);
  w = make({5.0}, float64);
  CHECK_ERROR(y.sum().backward(), "replaced");
}

TEST_CASE("a Trace or NoFusion around the backward pass does not upset recompute") {
  const Tensor data = randn({300'000}, on(float64)), w = leaf({1.0});
  const auto f = [&](const Tensor& t) { return t * data[data > 0].mean(); };
  const Tensor loss = nn::recompute(f, w).sum();
  const Trace trace;
  const NoFusion guard;
  loss.backward();
  CHECK(allclose(w.grad(), data[data > 0].mean()));
}
