#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("interp: ends, jumps, and values that are not finite") {
  const Tensor xp = make({0., 1., 1., 3.}), fp = make({1., 2., 5., 7.});
  CHECK_VALUES(interp(make({-1., 0., 1., 3., 4.}), xp, fp, {.left = -9, .right = 9}), {-9, 1, 5, 7, 9});
  CHECK_VALUES(interp(make({-INFINITY, INFINITY}), xp, fp), {1, 7});
  CHECK(interp(make(NAN), xp, fp).isnan().item<bool>());
  CHECK_VALUES(interp(0.5, xp, fp), {1.5});
  CHECK_VALUES(interp(make({-1., 0., 1.}), xp[":1"], fp[":1"]), {1, 1, 1});
  const Tensor flawed = make({1., NAN, 2., INFINITY});
  CHECK_VALUES(interp(make({0., 2.}), arange(4, on()), flawed), {1, 2});
  CHECK(interp(make(2.75), arange(4, on()), flawed).item() == INFINITY);
  CHECK_VALUES(interp(make(0.5), xp[":2"], make({-3e38, 3e38})), {0});
  CHECK_VALUES(slope([&](const Tensor& x) { return interp(x, xp, fp); }, make({-INFINITY, 0.5, 2., 9.})), {0, 1, 1, 0});
  CHECK_VALUES(interp(make({0.5}), xp, fp * std::complex(0., 1.)).imag(), {1.5});
  CHECK_ERROR(interp(xp, xp[":0"], fp[":0"]), "interp", "at least 1");
  CHECK_ERROR(interp(xp, flawed, fp), "element 1", "not finite");
}

TEST_CASE("interp and trapezoid: integers, and few samples") {
  const int64_t late = 1'700'000'000;
  CHECK_VALUES(interp(make({late + 1}), make({late, late + 4}), make({0, 8})), {2});
  CHECK_VALUES(trapezoid(make({1, 2}), make({late, late + 1})), {1.5});
  CHECK(trapezoid(make({1, 2})).dtype() == float32);
  CHECK_VALUES(trapezoid(make({NAN})), {0});
  CHECK_VALUES(trapezoid(make({{1., 2.}, {3., 5.}}), make({0., 2.}), 0), {4, 7});
  CHECK_VALUES(trapezoid(make({1., 2.}), make({{0., 2.}, {1., 0.}})), {3, -1.5});
  CHECK_VALUES(trapezoid(make({3e38, 3e38}), 0.5), {1.5e38}, 1e-6);
}
