// The hard places of prod, std, norm and the scans: zeros, and values near the ends of the range.
#include <inlay/functional.h>

#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("the gradient of std and norm at zero is zero") {
  CHECK_VALUES(slope([](const Tensor& x) { return x.std(); }, leaf({2, 2, 2})), {0, 0, 0});
  for (const double p : {0.5, 1.0, 2.0, 3.0, double{INFINITY}})
    CHECK_VALUES(slope([p](const Tensor& x) { return x.norm(p); }, leaf({0, 0})), {0, 0});
}

TEST_CASE("a norm or deviation that fits does not overflow or vanish on the way") {
  for (const double scale : {1e-30, 1e30}) {
    CHECK_VALUES(make({3 * scale, -4 * scale}).norm(), {5 * scale}, 1e-6);
    CHECK_VALUES(make({scale, -scale}).norm(5), {std::pow(2, 0.2) * scale}, 1e-6);
    CHECK_VALUES(make({scale, 2 * scale, 3 * scale}).std(), {scale}, 1e-6);
  }
  CHECK_VALUES(make({300, 400}, float16).norm(), {500});
  CHECK_VALUES(make({1.F, INFINITY}).norm(), {INFINITY});
  CHECK_VALUES(make({NAN, INFINITY}).norm(), {NAN});
}

TEST_CASE("the gradients of products are right at zeros, to second order") {
  for (const Tensor& x : {leaf({2, 0, 3, 4}), leaf({0, 5, 0, 4}), leaf({0, 0, 0, 1})}) {
    CHECK(gradcheck([](const Tensor& t) { return t.prod(); }, {x}, {.order = 2}).message == "");
    CHECK(gradcheck([](const Tensor& t) { return t.cumprod(0); }, {x}, {.order = 2}).message == "");
  }
  CHECK(make({100, 100, 100}, int8).prod().item<int64_t>() == 1'000'000);
}

TEST_CASE("running extremes keep NaN, and logcumsumexp keeps infinities") {
  const auto [largest, places] = make({1.F, 3.F, 3.F, NAN, 9.F}).cummax(0);
  CHECK_VALUES(largest, {1, 3, 3, NAN, NAN});
  CHECK_VALUES(places, {0, 1, 2, 3, 3});
  CHECK_VALUES(make({-INFINITY, -INFINITY, -1000.F, 1000.F, INFINITY, INFINITY}).logcumsumexp(0),
               {-INFINITY, -INFINITY, -1000, 1000, INFINITY, INFINITY});
  const auto running = [](const Tensor& x) { return x.logcumsumexp(0); };
  CHECK_VALUES(slope(running, leaf({1e8, 1e8})), {1.5, 0.5}, 1e-12);
}

TEST_CASE("long scans agree with their definitions along either axis") {
  manual_seed(1);
  const Tensor x = randn({37, 300}, on(float64));
  for (const int64_t axis : {0, 1}) {
    CHECK(allclose(x.logcumsumexp(axis), x.exp().cumsum(axis).log(), {.rtol = 1e-12, .atol = 1e-12}));
    CHECK(allclose(x.exp().cumprod(axis), x.cumsum(axis).exp(), {.rtol = 1e-10, .atol = 0}));
    const auto [least, places] = x.cummin(axis);
    CHECK(equal(x.gather(axis, places), least));
    CHECK(((least <= x).all() & (least.diff(1, axis) <= 0).all()).item<bool>());
  }
}

TEST_CASE("NaNs that are skipped get no gradient") {
  const Tensor x = leaf({1.F, NAN, 3.F});
  CHECK_VALUES(x.nanmean(), {2});
  CHECK_VALUES(slope([](const Tensor& t) { return t.nanmean(); }, x), {0.5, 0, 0.5});
  CHECK_VALUES(slope([](const Tensor& t) { return t.nansum(); }, x), {1, 0, 1});
}

TEST_CASE("binary_cross_entropy has a bounded slope that corrects a wholly wrong guess") {
  const auto loss = [](const Tensor& p) { return nn::binary_cross_entropy(p, make({1, 0, 1, 1}), {}, "sum"); };
  CHECK_VALUES(slope(loss, leaf({0., 1., 1e-40, 1.})), {-1e12, 1e12, -1e12, 0}, 1e-12);
}
